#pragma once

#include <cstdint>
#include <string_view>

#include "stillwell/core/archive.hpp"

// Lossless conversion of stored bytes to JSON. from_json.hpp is the inverse. Bytes that do not
// match the schema throw `StoreError`.

namespace stillwell::detail::json {

void write_text(Buffer& out, std::string_view text);
void write_value(Buffer& out, const Value& value);
void write_state(Buffer& out, const Value& schema, ByteReader& in);
/// Skips over a state or a field, and returns its bytes.
std::string_view take_state(const Value& schema, ByteReader& in);

/// Both return the number of rows written. `write_rows` consumes all of `in`: length-prefixed rows.
std::uint64_t write_buffer(Buffer& out, ByteReader& in);
std::uint64_t write_rows(Buffer& out, ByteReader& in);

}  // namespace stillwell::detail::json
