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

std::string check_cluster(const Client& client, const Address& address,
                          const Positions::Map& stored, const std::string& position) {
  char* const id = rd_kafka_clusterid(client.get(), 0);
  std::string cluster = id != nullptr ? id : "";
  rd_kafka_mem_free(client.get(), id);
  const auto known = stored.find(position);
  if (cluster.empty() || known == stored.end() || known->second == Value{cluster}) return cluster;
  throw UsageError(fmt::format(
      "{} is in another cluster than the one that the store has offsets for. To resume, set the "
      "offsets in _offsets, and delete its row of kind 'cluster'",
      address.name()));
}

void check_range(const Address& address, std::int32_t partition, std::int64_t next,
                 const std::pair<std::int64_t, std::int64_t>& extent) {
  const auto [first, end] = extent;
  if (next >= first && next <= end) return;
  const std::string what =
      next < first
          ? fmt::format("offsets {} to {} were deleted before they were read", next, first - 1)
          : fmt::format("the stored offset {} is past the end, {}. Was it recreated?", next, end);
  throw InputError(fmt::format(
      "{}, partition {}: {}\nTo resume from its first message, run this with `stillwell state "
      "sql`: UPDATE _offsets SET position = {} WHERE kind = 'kafka' AND name = '{}/{}'",
      address.name(), partition, what, first, address.topic, partition));
}

bool TopicVerifier::verify(std::int32_t partition, const LastMessage& last) {
  if (last.offset < 0) return false;
  if (!reader_) {
    reader_ = std::make_unique<Client>(*address_, Client::range_reader("read_uncommitted"));
  }
  Comparison result{};
  retry({address_->timeout}, {"input", address_->name()},
        [&] { result = compare(*reader_, *address_, partition, last); });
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
