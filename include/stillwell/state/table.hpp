#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "stillwell/core/value.hpp"

namespace stillwell {

/// A cell is null or a `Value` of the matching type. Bytes and JSON are strings. An unsigned number
/// past 2^63 is a string of digits.
enum class ColumnType : std::uint8_t { Integer, Unsigned, Real, Flag, Text, Time, Bytes, Json };

struct TableColumn {
  std::string name;
  ColumnType type = ColumnType::Text;
};

/// A table of states, or the result of a query.
struct StateTable {
  std::vector<TableColumn> columns{};
  /// In row-major order.
  std::vector<Value> cells{};

  [[nodiscard]] std::size_t rows() const {
    return columns.empty() ? 0 : cells.size() / columns.size();
  }
  [[nodiscard]] std::span<const Value> row(std::size_t index) const {
    return std::span{cells}.subspan(index * columns.size(), columns.size());
  }
};

}  // namespace stillwell
