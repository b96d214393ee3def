#include "state/filter.hpp"

namespace stillwell::detail {

Filter::Filter(const Plan& plan, const Shapes& shapes)
    : plan_(&plan),
      scratch_(plan.filter.operands.size()),
      terms_(scratch_.size()),
      kept_(plan, shapes, plan.steps.size(), plan.steps.size(), FlowBuffer::Records::Borrowed) {}

const Flow* Filter::apply(const Flow& flow) {
  if (!plan_->where || flow.size == 0) return nullptr;
  evaluate(*plan_->where, flow);
  rows_.clear();
  for (std::uint32_t row = 0; row < flow.size; ++row) {
    if (!is_missing(results_[row]) && results_[row] != 0) rows_.push_back(row);
  }
  if (rows_.size() == flow.size) return nullptr;
  kept_.clear();
  kept_.append(flow, rows_);
  kept_.view(view_);
  return &view_;
}

void Filter::evaluate(const Expression& where, const Flow& flow) {
  for (std::size_t i = 0; i < terms_.size(); ++i) {
    const Expression::Term& term = where.terms()[i];
    const std::size_t lane = plan_->filter.operands[i];
    const Column& column = flow.lanes[lane];
    if (!term.text && column.type() == OutputType::Number) {
      terms_[i] = std::get<std::span<const double>>(column.cells).data();
      continue;
    }
    // An input column that is read as a scalar has its texts in the next lane.
    const Column* const texts = lane < plan_->read_lanes ? &flow.lanes[lane + 1] : nullptr;
    scratch_[i].resize(flow.size);
    for (std::size_t row = 0; row < flow.size; ++row) {
      const bool is_text = texts != nullptr && texts->cell(row) != Cell{std::string_view{}};
      scratch_[i][row] = term.of(is_text ? texts->cell(row) : column.cell(row));
    }
    terms_[i] = scratch_[i].data();
  }
  results_.resize(flow.size);
  where.evaluate(terms_, flow.size, results_.data());
}

}  // namespace stillwell::detail
