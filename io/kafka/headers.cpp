#include "io/kafka/headers.hpp"

#include "io/avro/binary.hpp"

namespace stillwell::detail::kafka {

void append_headers(Buffer& out, const rd_kafka_message_t& message) {
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&message, &headers) != kOk) return;
  const char* name = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  for (std::size_t i = 0; rd_kafka_header_get_all(headers, i, &name, &value, &size) == kOk; ++i) {
    avro::append_bytes(out, name);
    if (value == nullptr) {
      avro::append_long(out, -1);
    } else {
      avro::append_bytes(out, bytes_of(value, size));
    }
  }
}

Headers parse_headers(std::string_view bytes) try {
  Headers headers{bytes.empty() ? nullptr : rd_kafka_headers_new(1)};
  for (ByteReader in{bytes}; !in.done();) {
    const std::string_view name = in.take(static_cast<std::uint64_t>(avro::take_long(in)));
    const std::int64_t size = avro::take_long(in);
    const std::string_view value =
        size < 0 ? std::string_view{} : in.take(static_cast<std::uint64_t>(size));
    rd_kafka_header_add(headers.get(), name.data(), std::ssize(name), value.data(),
                        std::ssize(value));
  }
  return headers;
} catch (const StoreError&) {
  return nullptr;
}

std::optional<std::string_view> last_header(const rd_kafka_message_t& message,
                                            const std::string& name) {
  rd_kafka_headers_t* headers = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  if (rd_kafka_message_headers(&message, &headers) != kOk ||
      rd_kafka_header_get_last(headers, name.c_str(), &value, &size) != kOk || value == nullptr) {
    return std::nullopt;
  }
  return bytes_of(value, size);
}

}  // namespace stillwell::detail::kafka
