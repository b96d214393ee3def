#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/column.hpp"

namespace stillwell::detail::json {

/// One field of a JSON object.
struct ObjectField {
  std::string name;
  std::string text;
  CellKind kind = CellKind::Null;

  /// It points into `text`.
  [[nodiscard]] Cell cell() const;
};

/// The fields of a row that the JSON Lines parser has accepted, with the cells that it would give.
std::vector<ObjectField> fields_of_row(std::string_view row);

}  // namespace stillwell::detail::json
