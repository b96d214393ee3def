#pragma once

#include <map>
#include <string>

#include "io/kafka/client.hpp"
#include "io/messages/decoder.hpp"

namespace stillwell::detail::kafka {

/// Parses a topic's messages into rows, with the key and the time as columns if the URL asks.
class Decoder : public MessageDecoder {
 public:
  /// The address must outlive the decoder.
  explicit Decoder(const Address& address);

  /// Buffers a message. A non-empty `fault` makes the message a bad row.
  void add(const rd_kafka_message_t& message, std::string fault = {});

 private:
  const Address* address_;
  std::map<std::int32_t, Origin> partition_origins_;
  std::vector<std::optional<std::string_view>> attribute_values_;
};

}  // namespace stillwell::detail::kafka
