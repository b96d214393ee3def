#pragma once

#include <map>
#include <memory>
#include <string>

#include "io/avro/input.hpp"
#include "io/kafka/client.hpp"
#include "io/messages/decoder.hpp"

namespace stillwell::detail::kafka {

/// Parses a topic's messages into rows, with the key, the time and headers as columns if the URL
/// asks for them.
class Decoder {
 public:
  /// The address must outlive the decoder. `avro` is null for a topic of JSON.
  Decoder(const Address& address, std::shared_ptr<avro::AvroInput> avro, bool passes_headers);

  void clear();
  /// Buffers a message. A non-empty `fault` makes the message a bad row. It waits for a schema
  /// registry that is away.
  void add(const rd_kafka_message_t& message, std::string fault = {});
  [[nodiscard]] std::size_t size() const { return json_.size(); }
  [[nodiscard]] bool is_full() const;
  /// A message's key as a text. Throws `InputError` for an Avro key that cannot be decoded.
  [[nodiscard]] std::string key_of(const rd_kafka_message_t& message) const;

  /// As in `MessageDecoder`.
  void prepare(const ReadContext& context, std::string advice) {
    json_.prepare(context, std::move(advice));
  }
  /// Whether the buffered messages settle the columns. Those of Avro come from its schemas.
  [[nodiscard]] bool has_sample() { return avro_ ? size() > 0 : json_.has_sample(); }
  [[nodiscard]] bool has_enough() const { return json_.has_enough() || is_full(); }
  /// As in `MessageDecoder`. The columns do not include `kHeadersColumn`, which follows them in the
  /// rows if headers are passed on.
  const std::vector<std::string>& start(std::vector<std::string> known, const ReadContext& context);
  [[nodiscard]] std::size_t index_of(const std::string& column) const {
    return json_.index_of(column);
  }
  Rows& decode();
  [[nodiscard]] std::vector<std::string> warnings() const { return json_.warnings(); }

 private:
  [[nodiscard]] std::string_view json_of(std::string_view value) const;
  void read_attributes(const rd_kafka_message_t& message);

  const Address* address_;
  std::shared_ptr<avro::AvroInput> avro_;
  bool passes_headers_;
  MessageDecoder json_;
  std::map<std::int32_t, Origin> partition_origins_;
  /// The current message's attributes, and their texts.
  std::vector<std::optional<std::string_view>> attributes_;
  std::vector<std::string> texts_;

  std::vector<std::string_view> headers_;
  Arena header_bytes_;
  Buffer scratch_;
};

}  // namespace stillwell::detail::kafka
