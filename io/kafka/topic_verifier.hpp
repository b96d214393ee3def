#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "core/data/checksum.hpp"
#include "io/kafka/client.hpp"
#include "stillwell/core/value.hpp"
#include "stillwell/state/positions.hpp"

namespace stillwell::detail::kafka {

/// The last message read from a partition. A recreated topic has the same name and offsets as the
/// original, so only the messages tell the two apart.
struct LastMessage {
  std::int64_t offset = -1;
  std::int64_t fingerprint = 0;

  static LastMessage of(const rd_kafka_message_t& message) {
    auto hash = static_cast<std::uint64_t>(rd_kafka_message_timestamp(&message, nullptr));
    hash = hash_bytes(bytes_of(message.key, message.key_len), hash);
    hash = hash_bytes(bytes_of(message.payload, message.len), hash);
    return {message.offset, static_cast<std::int64_t>(hash >> 1)};
  }

  /// The stored form. Valid only while the partition's position is `next`, so an edit voids it.
  [[nodiscard]] Value value(std::int64_t next) const {
    return Value::object({{"offset", offset}, {"fingerprint", fingerprint}, {"next", next}});
  }
  static LastMessage from(const Value& value, std::int64_t next) {
    if (value["next"] != Value{next}) return {};
    return {value["offset"].as_integer(), value["fingerprint"].as_integer()};
  }

  bool operator==(const LastMessage&) const = default;
};

using LastMessages = std::map<std::int32_t, LastMessage>;

/// Returns the id of the client's cluster, or "" if it has none. Throws `UsageError` if the
/// position named `position` has another id.
std::string check_cluster(const Client& client, const Address& address,
                          const Positions::Map& stored, const std::string& position);

/// Throws `InputError` unless the offset `next` is within the partition's extent.
void check_range(const Address& address, std::int32_t partition, std::int64_t next,
                 const std::pair<std::int64_t, std::int64_t>& extent);

/// Detects a recreated topic by reading its last consumed messages again.
class TopicVerifier {
 public:
  /// The address must outlive the verifier.
  explicit TopicVerifier(const Address& address) : address_(&address) {}

  /// Throws `UsageError` unless the partition still has the message. Returns false if there is
  /// nothing to compare, because no message was read or retention or compaction may have removed
  /// it.
  bool verify(std::int32_t partition, const LastMessage& last);
  /// Stops at the first message that matches, since that identifies the whole topic.
  void verify_any(const LastMessages& messages);

 private:
  const Address* address_;
  /// Connects on first use.
  std::unique_ptr<Client> reader_;
};

}  // namespace stillwell::detail::kafka
