#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/column.hpp"

namespace stillwell::detail::json {

struct ObjectField {
  std::string name;
  std::string text;
  CellKind kind = CellKind::Null;

  /// The result points into `text`.
  [[nodiscard]] Cell cell() const;
};

/// Splits a row that the JSON Lines parser has accepted into the cells that the parser would give.
std::vector<ObjectField> fields_of_row(std::string_view row);

}  // namespace stillwell::detail::json
