#pragma once

#include <cstdint>
#include <vector>

#include "io/columnar/arrow/support.hpp"
#include "stillwell/core/column.hpp"

namespace stillwell::detail::columnar {

struct CellRules {
  /// Whether NaN is a value, as in a typed input's column, and not a missing one.
  bool keeps_nan = false;
  /// Whether an empty text is a missing value, as in CSV.
  bool is_untyped = false;
  /// For the job's time column: each row's time as the job has read it.
  const Time* times = nullptr;
  /// Whether that column has no zone, and holds the times of the job's own zone.
  bool is_local = false;
};

/// The inverse of `ArrayCells`, which also converts cells of other types where nothing is lost.
/// `plain` is `plain_type(type)`, and is the type of the result. If any cells do not fit, it
/// appends their rows to `misfits`, and returns null.
ArrayPtr build_array(const Column& column, const arrow::DataType& type, const TypePtr& plain,
                     const CellRules& rules, std::vector<std::uint32_t>& misfits);

}  // namespace stillwell::detail::columnar
