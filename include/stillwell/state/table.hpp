#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "stillwell/core/value.hpp"

namespace stillwell {

/// A cell is null or the like `Value`. Bytes and JSON are strings, and so are the digits of an
/// unsigned number past 2^63.
enum class ColumnType : std::uint8_t { Integer, Unsigned, Real, Flag, Text, Time, Bytes, Json };

struct TableColumn {
  std::string name;
  ColumnType type = ColumnType::Text;
};

/// Rows of states, or of a query's answer.
struct StateTable {
  std::vector<TableColumn> columns{};
  /// Row after row.
  std::vector<Value> cells{};

  [[nodiscard]] std::size_t rows() const {
    return columns.empty() ? 0 : cells.size() / columns.size();
  }
  [[nodiscard]] std::span<const Value> row(std::size_t index) const {
    return std::span{cells}.subspan(index * columns.size(), columns.size());
  }
};

}  // namespace stillwell
