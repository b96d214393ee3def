#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "state/job/time_parser.hpp"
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

class CopyFormat {
 public:
  /// The layout must outlive this object.
  explicit CopyFormat(const Layout& layout) : layout_(&layout), times_({}, layout.timezone, {}) {}

  /// Appends one cell of an output. If the column cannot hold it, returns the reason instead, which
  /// continues a sentence about the cell.
  std::string append(Buffer& out, const TableColumn& target, const Output& output,
                     std::size_t column, std::size_t row) const;

 private:
  /// Returns nullopt if the cell does not fit the type.
  [[nodiscard]] std::optional<Cell> convert(std::string_view type, const Output& output,
                                            std::size_t column, std::size_t row) const;
  std::string append_string(Buffer& out, const TableColumn& target, std::string_view text) const;

  const Layout* layout_;
  TimeParser times_;
};

}  // namespace stillwell::detail::postgres
