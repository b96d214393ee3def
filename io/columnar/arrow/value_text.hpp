#pragma once

#include "io/columnar/arrow/support.hpp"
#include "stillwell/core/column.hpp"

namespace stillwell::detail::columnar {

/// Calls `visit` with the array as its own class if it has strings or bytes, or returns false.
template <class Visit>
bool visit_bytes(const arrow::Array& array, const Visit& visit) {
  const arrow::Type::type id = array.type_id();
  if (arrow::is_binary_like(id)) {
    visit(as<arrow::BinaryArray>(array));
  } else if (arrow::is_large_binary_like(id)) {
    visit(as<arrow::LargeBinaryArray>(array));
  } else if (arrow::is_binary_view_like(id)) {
    visit(as<arrow::BinaryViewArray>(array));
  } else if (id == arrow::Type::FIXED_SIZE_BINARY) {
    visit(as<arrow::FixedSizeBinaryArray>(array));
  } else {
    return false;
  }
  return true;
}

inline bool has_strings(arrow::Type::type id) {
  return arrow::is_string(id) || id == arrow::Type::STRING_VIEW;
}

[[noreturn]] inline void refuse_index() { throw IoError("an index is outside its dictionary", 0); }

/// A value of an array of floats of any width.
double float_at(const arrow::Array& array, std::int64_t i);

/// Appends the exact text of any value, and returns what kind of text that is.
CellKind spell(Buffer& out, const arrow::Array& array, std::int64_t i);

}  // namespace stillwell::detail::columnar
