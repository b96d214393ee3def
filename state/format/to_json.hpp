#pragma once

#include <cstdint>
#include <string_view>

#include "stillwell/core/archive.hpp"

// Stored bytes as JSON that keeps every bit. from_json.hpp is the way back. Bytes that do not fit
// throw `StoreError`.

namespace stillwell::detail::json {

void write_text(Buffer& out, std::string_view text);
void write_value(Buffer& out, const Value& value);
void write_state(Buffer& out, const Value& schema, ByteReader& in);
/// Only reads past a state or a field, and returns its bytes.
std::string_view take_state(const Value& schema, ByteReader& in);

/// Each returns its number of rows.
std::uint64_t write_buffer(Buffer& out, ByteReader& in);
/// The rest of `in` is rows, each after its length.
std::uint64_t write_rows(Buffer& out, ByteReader& in);

}  // namespace stillwell::detail::json
