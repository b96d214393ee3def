#include "state/rows/filter.hpp"

namespace stillwell::detail {

Filter::Filter(const Plan& plan, const std::optional<Plan::Condition>& where,
               const RowSchemas& schemas)
    : kept_(plan, schemas, plan.stages.size(), plan.stages.size(),
            OwnedRowBatch::Records::Borrowed) {
  if (where) where_.emplace(plan, *where);
}

const RowBatch* Filter::apply(const RowBatch* batch) {
  if (!where_ || batch->size == 0) return batch;
  const double* const results = where_->evaluate(*batch);
  rows_.clear();
  for (std::uint32_t row = 0; row < batch->size; ++row) {
    if (ConditionTest::is_true(results[row])) rows_.push_back(row);
  }
  if (rows_.size() == batch->size) return batch;
  kept_.clear();
  kept_.append(*batch, rows_);
  kept_.view(view_);
  return &view_;
}

}  // namespace stillwell::detail
