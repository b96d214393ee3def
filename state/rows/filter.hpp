#pragma once

#include <cstdint>
#include <vector>

#include "state/rows/operands.hpp"

namespace stillwell::detail {

/// Applies the `where` of a job or of an output to rows that have passed all stages.
class Filter {
 public:
  /// The arguments must outlive this object.
  Filter(const Plan& plan, const std::optional<Plan::Condition>& where, const RowSchemas& schemas);

  /// Returns the matching rows, valid until the next call or until `batch` changes.
  const RowBatch* apply(const RowBatch* batch);

  /// If the last `apply` dropped any row, the rows that it kept.
  [[nodiscard]] RowList kept_rows() const { return rows_; }

 private:
  std::optional<ConditionTest> where_;
  std::vector<std::uint32_t> rows_;
  OwnedRowBatch kept_;
  RowBatch view_;
};

}  // namespace stillwell::detail
