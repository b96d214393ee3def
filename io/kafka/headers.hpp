#pragma once

#include <string_view>

#include "io/kafka/client.hpp"
#include "stillwell/core/buffer.hpp"

// Headers travel as Kafka's records have them, so that their size is the size on the broker: for
// each, a name and a value, each after its length as a zigzag varint. A null value's length is -1.

namespace stillwell::detail::kafka {

using Headers = Owned<rd_kafka_headers_t, rd_kafka_headers_destroy>;

void append_headers(Buffer& out, const rd_kafka_message_t& message);
/// The inverse of `append_headers`. Returns null for no headers, and for bytes that are not
/// headers.
Headers parse_headers(std::string_view bytes);
/// The value of the last header of that name, unless there is none or its value is null.
std::optional<std::string_view> last_header(const rd_kafka_message_t& message,
                                            const std::string& name);

}  // namespace stillwell::detail::kafka
