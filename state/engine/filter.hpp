#pragma once

#include <cstdint>
#include <vector>

#include "state/engine/row_batch.hpp"

namespace stillwell::detail {

/// Applies a job's `where` to rows that have passed all stages.
class Filter {
 public:
  Filter(const Plan& plan, const RowSchemas& schemas, std::uint64_t& rows_filtered);

  /// Returns the matching rows, valid until the next call or until `batch` changes.
  const RowBatch* apply(const RowBatch* batch);

 private:
  void evaluate(const Expression& where, const RowBatch& batch);

  const Plan* plan_;
  std::uint64_t* rows_filtered_;
  std::vector<std::vector<double>> scratch_;
  std::vector<const double*> terms_;
  std::vector<double> results_;
  std::vector<std::uint32_t> rows_;
  OwnedRowBatch kept_;
  RowBatch view_;
};

}  // namespace stillwell::detail
