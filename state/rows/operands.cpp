#include "state/rows/operands.hpp"

namespace stillwell::detail {

Operands::Operands(const Plan& plan, const Plan::Call& call)
    : operands_(&call.operands),
      zone_(plan.time_parser.zone()),
      kinds_(call.stage.op.signature().input_kinds),
      takes_scalars_(call.stage.op.signature().input == InputKind::Scalar),
      columns_(operands_->size()),
      gathered_(operands_->size()),
      converted_(operands_->size()) {}

Operands::Operands(const Plan& plan, const Plan::Condition& condition)
    : operands_(&condition.operands),
      zone_(plan.time_parser.zone()),
      kinds_(condition.expression.kinds()),
      columns_(operands_->size()),
      gathered_(operands_->size()),
      converted_(operands_->size()) {}

Column Operands::column(const RowBatch& batch, std::size_t operand) const {
  const std::size_t index = (*operands_)[operand];
  return index == Plan::kEventTime ? Column{std::span{batch.times, batch.size}}
                                   : batch.columns[index];
}

BatchInput Operands::convert(BatchInput input) {
  input.zone = zone_;
  if (kinds_.empty() && takes_scalars_) {
    input.scalars = read_scalars(columns_.front(), scalars_, digits_);
    return input;
  }
  Problems none;  // The binder has checked the input columns.
  numbers_.clear();
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (!kinds_.empty() && kinds_[i] != InputKind::Number) continue;
    numbers_.push_back(read_numbers(columns_[i], {}, converted_[i], none));
    columns_[i] = {std::span{numbers_.back(), input.rows}};
  }
  if (kinds_.empty()) {
    input.numbers = numbers_;
  } else {
    input.columns = columns_;
  }
  return input;
}

BatchInput Operands::read(const RowBatch& batch) {
  for (std::size_t i = 0; i < columns_.size(); ++i) columns_[i] = column(batch, i);
  return convert({.rows = batch.size, .slots = batch.slots, .times = batch.times});
}

BatchInput Operands::read(const RowBatch& batch, RowList rows, const Slot* slots) {
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    gathered_[i].clear();
    gathered_[i].append(column(batch, i), rows);
    columns_[i] = gathered_[i].view();
  }
  times_.clear();
  if (const Time* const all = batch.times) {
    for (const std::uint32_t row : rows) times_.push_back(all[row]);
  }
  return convert(
      {.rows = rows.size(), .slots = slots, .times = times_.empty() ? nullptr : times_.data()});
}

BatchInput Operands::read_selected(const RowBatch& batch) {
  if (batch.selected == nullptr) return read(batch);
  std::vector<std::uint32_t> rows;
  batch.list_selected(rows);
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    OwnedColumn cells;
    cells.append(column(batch, i), rows);
    spread(cells, {batch.selected, batch.size}, gathered_[i]);
    columns_[i] = gathered_[i].view();
  }
  return convert({.rows = batch.size, .slots = batch.slots, .times = batch.times});
}

const double* ConditionTest::evaluate(const RowBatch& batch) {
  results_.resize(batch.size);
  if (batch.size == 0) return results_.data();
  const BatchInput input = operands_.read(batch);
  expression_->evaluate(input.columns, batch.size, input.zone, results_.data());
  return results_.data();
}

void spread(OwnedColumn& cells, std::span<const std::uint8_t> selected, OwnedColumn& out) {
  const auto missing = static_cast<std::uint32_t>(cells.size());
  cells.push({});
  std::vector<std::uint32_t> rows;
  rows.reserve(selected.size());
  for (std::uint32_t next = 0; const std::uint8_t is_selected : selected) {
    rows.push_back(is_selected != 0 ? next++ : missing);
  }
  out.clear();
  out.append(cells.view(), rows);
}

}  // namespace stillwell::detail
