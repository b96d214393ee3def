#include "io/kafka/topic_verifier.hpp"

#include <optional>

#include <fmt/format.h>

namespace stillwell::detail::kafka {
namespace {

enum class Comparison : std::uint8_t { Same, Different, Removed };

Comparison compare(const Client& reader, const Address& address, std::int32_t partition,
                   const LastMessage& last) {
  using enum Comparison;
  const auto [first, end] = reader.extent(address.topic, partition);
  if (last.offset < first) return Removed;
  if (last.offset >= end) return Different;
  std::optional<LastMessage> found;
  reader.read_range(address.topic, partition, last.offset, last.offset + 1, address.timeout,
                    [&](const rd_kafka_message_t& message) { found = LastMessage::of(message); });
  if (found) return *found == last ? Same : Different;
  return reader.topic_setting(address.topic, "cleanup.policy") == "delete" ? Different : Removed;
}

}  // namespace

bool TopicVerifier::verify(std::int32_t partition, const LastMessage& last) {
  if (last.offset < 0) return false;
  if (!reader_) {
    reader_ = std::make_unique<Client>(*address_, Client::range_reader("read_uncommitted"));
  }
  Comparison result{};
  retry(address_->timeout, [&] { result = compare(*reader_, *address_, partition, last); });
  if (result != Comparison::Different) return result == Comparison::Same;
  throw UsageError(fmt::format(
      "{}, partition {}: offset {} does not have the message that was read there, so the topic "
      "was deleted and made again.\nTo resume from the first message of each partition, run this "
      "with `stillwell state sql`: UPDATE _offsets SET position = 0 WHERE kind = 'kafka' AND "
      "name GLOB '{}/*'",
      address_->name(), partition, last.offset, address_->topic));
}

void TopicVerifier::verify_any(const LastMessages& messages) {
  for (const auto& [partition, last] : messages) {
    if (verify(partition, last)) return;
  }
}

}  // namespace stillwell::detail::kafka
