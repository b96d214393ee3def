#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "stillwell/state/sink.hpp"

// Rows in the text format of PostgreSQL's COPY. A row is committed before the server sees it, so
// whatever the server would refuse must be found here if it can be.

namespace stillwell::detail::postgres {

struct TableColumn {
  std::string name;
  /// As in `pg_type.typname`, such as `float8`.
  std::string type;
  bool is_required = false;
  /// The most characters, or 0 for any number.
  std::int64_t longest = 0;
};

/// The type of a new column for such cells.
std::string type_for(OutputType type);

/// Appends one cell of an output. If the column cannot hold it, returns the reason instead, which
/// continues a sentence about the cell.
std::string append_copy_cell(Buffer& out, const TableColumn& target, const Layout& layout,
                             const Output& output, std::size_t column, std::size_t row);

}  // namespace stillwell::detail::postgres
