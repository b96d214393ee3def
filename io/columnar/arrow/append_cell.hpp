#pragma once

#include "io/columnar/arrow/support.hpp"
#include "stillwell/core/cell.hpp"

namespace stillwell::detail::columnar {

/// Whether a cell is NaN, or spells it as a merge or a nested value does.
bool is_nan(const Cell& cell);

/// Appends a cell as a value of `type` to a builder of `plain_type(type)`. Returns false if that
/// would lose some of the cell, and the builder is then fit only for testing further cells.
bool append_cell(arrow::ArrayBuilder& builder, const arrow::DataType& type, const Cell& cell);

}  // namespace stillwell::detail::columnar
