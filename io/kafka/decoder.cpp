#include "io/kafka/decoder.hpp"

#include <fmt/format.h>

namespace stillwell::detail::kafka {
namespace {

std::vector<MessageDecoder::Attribute> attributes_of(const Address& address) {
  std::vector<MessageDecoder::Attribute> all;
  if (!address.key_column.empty()) all.push_back({address.key_column, "key"});
  if (!address.time_column.empty()) {
    all.push_back({address.time_column, "time", MessageDecoder::Attribute::Clash::Refuse});
  }
  return all;
}

}  // namespace

Decoder::Decoder(const Address& address)
    : MessageDecoder(address.name(), attributes_of(address)), address_(&address) {}

void Decoder::add(const rd_kafka_message_t& message, std::string fault) {
  const std::string_view key = bytes_of(message.key, message.key_len);
  attribute_values_.clear();
  if (!address_->key_column.empty()) {
    if (message.key == nullptr && fault.empty()) fault = "the message has no key";
    attribute_values_.emplace_back(key);
  }
  std::string time;
  if (!address_->time_column.empty()) {
    constexpr auto kLatest = std::chrono::duration_cast<std::chrono::milliseconds>(Duration::max());
    const std::chrono::milliseconds since{rd_kafka_message_timestamp(&message, nullptr)};
    if (since.count() >= 0 && since <= kLatest) time = format_time(Time{since});
    if (time.empty() && fault.empty()) fault = "the message has no usable time";
    attribute_values_.emplace_back(time);
  }
  Origin& origin = partition_origins_[message.partition];
  if (origin.name.empty()) {
    origin = {.name = fmt::format("{}/{}", address_->name(), message.partition),
              .has_own_fields = true};
  }
  MessageDecoder::add({bytes_of(message.payload, message.len), &origin, message.offset, key,
                       attribute_values_, std::move(fault)});
}

}  // namespace stillwell::detail::kafka
