#include "io/kafka/decoder.hpp"

#include <fmt/format.h>

#include "io/avro/binary.hpp"
#include "io/kafka/headers.hpp"
#include "state/format/escapes.hpp"

namespace stillwell::detail::kafka {
namespace {

std::vector<MessageDecoder::Attribute> attributes_of(const Address& address) {
  std::vector<MessageDecoder::Attribute> all;
  if (!address.key_column.empty()) all.push_back({address.key_column, "key"});
  if (!address.time_column.empty()) {
    all.push_back({address.time_column, "time", MessageDecoder::Attribute::Clash::Refuse});
  }
  for (const auto& [column, name] : address.header_columns)
    all.push_back({column, "header " + name});
  return all;
}

}  // namespace

Decoder::Decoder(const Address& address, std::shared_ptr<avro::AvroInput> avro, bool passes_headers)
    : address_(&address),
      avro_(std::move(avro)),
      passes_headers_(passes_headers),
      json_(address.name(), attributes_of(address)),
      attributes_(attributes_of(address).size()),
      texts_(attributes_.size()) {}

void Decoder::clear() {
  json_.clear();
  headers_.clear();
  header_bytes_.clear();
}

bool Decoder::is_full() const {
  return json_.is_full() || header_bytes_.size() >= std::size_t{4} << 20;
}

void Decoder::add(const rd_kafka_message_t& message, std::string fault) {
  std::string_view payload = bytes_of(message.payload, message.len);
  std::string undecoded;
  try {
    payload = json_of(payload);
  } catch (const InputError& error) {
    if (fault.empty()) fault = error.what();
    payload = undecoded = "$bytes:" + json::to_hex(payload);  // The rejects then have every byte.
  }
  try {
    read_attributes(message);
  } catch (const InputError& error) {
    if (fault.empty()) fault = error.what();
  }
  if (passes_headers_) {
    scratch_.clear();
    append_headers(scratch_, message);
    headers_.push_back(scratch_.size() == 0 ? "" : header_bytes_.keep(scratch_.view()));
  }
  Origin& origin = partition_origins_[message.partition];
  if (origin.name.empty()) {
    origin = {.name = fmt::format("{}/{}", address_->name(), message.partition),
              .has_own_fields = true};
  }
  json_.add({payload, &origin, message.offset, bytes_of(message.key, message.key_len), attributes_,
             std::move(fault)});
}

std::string_view Decoder::json_of(std::string_view value) const {
  if (avro_) return avro_->row(value);
  if (!avro::is_framed(value)) return value;
  throw InputError(
      "the message is not JSON, and looks like Avro in Confluent's framing. To read Avro, add "
      "registry=URL, the address of its schema registry, to the Kafka URL");
}

std::string Decoder::key_of(const rd_kafka_message_t& message) const {
  const std::string_view key = bytes_of(message.key, message.key_len);
  if (!avro_ || !avro::is_framed(key)) return std::string{key};
  // A part of a key does not decide the partition, and a tombstone is for the whole key.
  const bool needs_whole = address_->partition || address_->deletes_keys;
  return avro_->key(key, needs_whole ? "" : address_->key_column);
}

void Decoder::read_attributes(const rd_kafka_message_t& message) {
  std::ranges::fill(attributes_, std::nullopt);
  std::size_t next = 0;
  const auto set = [&](std::string text) { attributes_[next] = texts_[next] = std::move(text); };
  if (!address_->key_column.empty()) {
    if (message.key == nullptr) throw InputError("the message has no key");
    set(key_of(message));
    ++next;
  }
  if (!address_->time_column.empty()) {
    constexpr auto kLatest = std::chrono::duration_cast<std::chrono::milliseconds>(Duration::max());
    const std::chrono::milliseconds since{rd_kafka_message_timestamp(&message, nullptr)};
    if (since.count() < 0 || since > kLatest) throw InputError("the message has no usable time");
    set(format_time(Time{since}));
    ++next;
  }
  for (const auto& [column, name] : address_->header_columns) {
    if (const auto value = last_header(message, name)) set(json::escape_bytes(*value));
    ++next;
  }
}

const std::vector<std::string>& Decoder::start(std::vector<std::string> known,
                                               const ReadContext& context) {
  if (known.empty() && avro_) known = avro_->fields();
  const bool samples = known.empty();
  return json_.start(std::move(known), samples, context);
}

Rows& Decoder::decode() {
  Rows& rows = json_.decode();
  if (passes_headers_) rows.cells.add(std::string{kHeadersColumn}, headers_);
  return rows;
}

}  // namespace stillwell::detail::kafka
