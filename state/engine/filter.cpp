#include "state/engine/filter.hpp"

namespace stillwell::detail {

Filter::Filter(const Plan& plan, const RowSchemas& schemas, std::uint64_t& rows_filtered)
    : plan_(&plan),
      rows_filtered_(&rows_filtered),
      scratch_(plan.filter.operands.size()),
      terms_(scratch_.size()),
      kept_(plan, schemas, plan.stages.size(), plan.stages.size(),
            OwnedRowBatch::Records::Borrowed) {}

const RowBatch* Filter::apply(const RowBatch* batch) {
  if (!plan_->where || batch->size == 0) return batch;
  evaluate(*plan_->where, *batch);
  rows_.clear();
  for (std::uint32_t row = 0; row < batch->size; ++row) {
    if (!is_missing(results_[row]) && results_[row] != 0) rows_.push_back(row);
  }
  if (rows_.size() == batch->size) return batch;
  *rows_filtered_ += batch->size - rows_.size();
  kept_.clear();
  kept_.append(*batch, rows_);
  kept_.view(view_);
  return &view_;
}

void Filter::evaluate(const Expression& where, const RowBatch& batch) {
  for (std::size_t i = 0; i < terms_.size(); ++i) {
    const Expression::Term& term = where.terms()[i];
    const std::size_t column_index = plan_->filter.operands[i];
    const Column& column = batch.columns[column_index];
    if (!term.text && column.type() == OutputType::Number) {
      terms_[i] = std::get<std::span<const double>>(column.cells).data();
      continue;
    }
    // An input column that is read as a scalar has its texts in the next column.
    const Column* const texts =
        column_index < plan_->input_columns ? &batch.columns[column_index + 1] : nullptr;
    scratch_[i].resize(batch.size);
    for (std::size_t row = 0; row < batch.size; ++row) {
      const bool is_text = texts != nullptr && texts->cell(row) != Cell{std::string_view{}};
      scratch_[i][row] = term.of(is_text ? texts->cell(row) : column.cell(row));
    }
    terms_[i] = scratch_[i].data();
  }
  results_.resize(batch.size);
  where.evaluate(terms_, batch.size, results_.data());
}

}  // namespace stillwell::detail
