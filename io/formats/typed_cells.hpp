#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stillwell/state/sink.hpp"

// Cells for a destination whose columns have fixed types, such as a table or a Parquet file.

namespace stillwell::detail {

/// The names of a layout's columns, followed by those of the added ones.
std::vector<std::string> column_names(const Layout& layout);

/// One of an output's columns, counting `cells` and then `added`.
inline const Column& column_at(const Output& output, std::size_t index) {
  return index < output.cells.size() ? output.cells[index]
                                     : output.added[index - output.cells.size()];
}

/// The declared type of a column, if it has one.
std::optional<OutputType> declared_type(const Layout& layout, std::size_t column);

/// The type that one cell suggests. With `is_untyped`, a text may spell a number or a flag.
OutputType type_of_cell(const Cell& cell, bool is_untyped);

/// A type for each column: the declared one, or else that of its cell in the output's first row.
/// Only one row is used, so that the types do not depend on the size of a batch. An integer gives
/// `Number` unless a double cannot hold it, because a later row may have a fraction.
std::vector<OutputType> infer_types(const Layout& layout, const Output& first);

/// Returns a cell as a value of `type` or as null, or nullopt if that would lose its content. For
/// `Text`, any cell is returned as it is. Use `append_text` on it.
std::optional<Cell> convert_cell(const Cell& cell, OutputType type);

/// Like `convert_cell`, but the job's time column gives the time as the job has read it.
std::optional<Cell> typed_cell(const Layout& layout, const Output& output, std::size_t column,
                               std::size_t row, OutputType type);

/// Passes a row, as a JSON object, to `Output::refuse`, because a cell does not fit its column.
/// `objection` continues a sentence, as in `is not a number`.
void refuse_cell(const Layout& layout, const Output& output, std::size_t column, std::size_t row,
                 std::string_view objection);

}  // namespace stillwell::detail
