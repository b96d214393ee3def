#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "state/rows/row_batch.hpp"

namespace stillwell::detail {

/// Some rows of a batch. A row may be listed more than once.
using RowList = std::span<const std::uint32_t>;

/// Gives an operator or an expression its columns of a batch, in the types that it takes. Each
/// result is valid until the next call.
class Operands {
 public:
  /// The arguments must outlive this object.
  Operands(const Plan& plan, const Plan::Call& call);
  Operands(const Plan& plan, const Plan::Condition& condition);

  /// All rows, with the batch's slots.
  BatchInput read(const RowBatch& batch);
  /// Only `rows`, with a slot for each.
  BatchInput read(const RowBatch& batch, RowList rows, const Slot* slots);
  /// All rows, but those that are not `RowBatch::selected` have missing values.
  BatchInput read_selected(const RowBatch& batch);

 private:
  [[nodiscard]] Column column(const RowBatch& batch, std::size_t operand) const;
  BatchInput convert(BatchInput input);

  const std::vector<std::size_t>* operands_;
  const Zone* zone_;
  /// Empty if the operator takes `numbers` or `scalars`.
  std::vector<InputKind> kinds_;
  bool takes_scalars_ = false;

  std::vector<Column> columns_;
  std::vector<OwnedColumn> gathered_;
  std::vector<Time> times_;
  std::vector<const double*> numbers_;
  std::vector<std::vector<double>> converted_;
  std::vector<Scalar> scalars_;
  Buffer digits_;
};

/// Evaluates a `where`, a `when` or a `during`.
class ConditionTest {
 public:
  /// The arguments must outlive this object.
  ConditionTest(const Plan& plan, const Plan::Condition& condition)
      : expression_(&condition.expression), operands_(plan, condition) {}

  /// A number for each row, valid until the next call.
  const double* evaluate(const RowBatch& batch);
  static bool is_true(double result) { return !is_missing(result) && result != 0; }

 private:
  const Expression* expression_;
  Operands operands_;
  std::vector<double> results_;
};

/// Replaces `out` with one cell for each of `selected`: the next cell of `cells` where it is set,
/// and otherwise a missing value. This adds a cell to `cells`.
void spread(OwnedColumn& cells, std::span<const std::uint8_t> selected, OwnedColumn& out);

}  // namespace stillwell::detail
