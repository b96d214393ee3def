#include "stillwell/operators/expr.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace stillwell {
namespace {

void check_formula_gives_numbers(OutputType type) {
  if (type <= OutputType::Flag) return;
  throw UsageError("expr: a formula that gives texts or times can only be a pipeline's stage");
}

class ExprEvaluator final : public detail::StateArray {
 public:
  explicit ExprEvaluator(detail::Expression expression)
      : expression_(std::move(expression)), type_(expression_.output().type) {}

  void update(const detail::BatchInput& input, detail::BatchOutput output) override {
    check_formula_gives_numbers(type_);
    if (type_ == OutputType::Number) {
      expression_.evaluate(columns_in(input), input.rows, input.zone,
                           static_cast<double*>(output[0]));
      return;
    }
    results_.resize(input.rows);
    expression_.evaluate(columns_in(input), input.rows, input.zone, results_.data());
    std::ranges::transform(results_, static_cast<Flag*>(output[0]),
                           [](double x) { return is_missing(x) ? Flag{} : Flag{x != 0}; });
  }

  void compute(const detail::BatchInput& input, std::span<OwnedColumn> outputs) override {
    expression_.evaluate(columns_in(input), input.rows, input.zone, outputs[0]);
  }

  [[nodiscard]] std::unique_ptr<detail::StateArray> share() override {
    return std::make_unique<ExprEvaluator>(expression_);
  }
  void resize(std::size_t /*slots*/) override {}
  void reset(detail::Slot /*slot*/) override {}
  void save(detail::Slot /*slot*/, detail::OutputArchive& /*archive*/) const override {}
  void load(detail::Slot /*slot*/, detail::InputArchive& /*archive*/) override {}
  [[nodiscard]] std::size_t memory(detail::Slot /*slot*/) override { return 0; }
  [[nodiscard]] Value show(detail::Slot /*slot*/) const override { return Value::object({}); }

 private:
  /// The batch as columns, in whichever form it came.
  std::span<const Column> columns_in(const detail::BatchInput& input) {
    if (!input.columns.empty()) return input.columns;
    columns_.clear();
    if (input.scalars == nullptr) {
      for (const double* const numbers : input.numbers) {
        columns_.push_back({std::span<const double>{numbers, input.rows}});
      }
      return columns_;
    }
    cells_.clear();
    for (const Scalar& x : std::span{input.scalars, input.rows}) {
      cells_.push_back(x.text.empty() ? Cell{x.number} : Cell{x.text});
    }
    if (input.rows == 1) {
      columns_.push_back(detail::column_of(cells_[0]));
    } else {
      scalars_ = OwnedColumn{std::span<const Cell>{cells_}};
      columns_.push_back(scalars_.view());
    }
    return columns_;
  }

  detail::Expression expression_;
  OutputType type_;
  std::vector<Column> columns_;
  std::vector<Cell> cells_;
  OwnedColumn scalars_;
  std::vector<double> results_;
};

AnyOperator formula_operator(detail::Signature signature, const detail::Expression& expression) {
  return {std::move(signature),
          [expression] { return std::make_unique<ExprEvaluator>(expression); }};
}

detail::Expression parse(const std::string& text) {
  try {
    return detail::Expression{text};
  } catch (const UsageError& error) {
    Expr::declaration().info().refuse(error.what());
  }
}

}  // namespace

const Declaration<Expr::Params>& Expr::declaration() {
  static const auto declared =
      Declaration<Params>("expr", "A formula over a row's columns.")
          .param("expression", &Params::expression, "The formula, such as errors / total.")
          .evolves()
          .required()
          .output("value", "A number, a text, a time, or true or false for a condition.")
          .details(
              "It has + - * / % **, comparisons, in, and, or, not, if(condition, then, else), "
              "coalesce, missing, and functions of numbers, texts and times, such as sqrt, lower "
              "and hour. A stage needs no input, since the formula names its columns. A missing "
              "value, or a result that is not finite, gives a missing result. It has no state.")
          .example({{"expression", "x1 / x2"}}, 2)
          .example({{"expression", "abs(x1 - x2) > 1 or not x3 < 0"}}, 3)
          .example({{"expression", "if(x > 0, log(x), min(-x, 2) ** 2)"}})
          .example({{"expression", "x == 'on' or x == '0'"}});
  return declared;
}

Expr::Expr(Params params)
    : OperatorBase(std::move(params)),
      expression_(parse(this->params().expression)),
      inputs_(expression_.inputs().size()),
      type_(expression_.output().type) {
  if (inputs_ == 0) refuse("the expression names no column");
}

double Expr::update(State& /*state*/, Numbers inputs) const {
  check_formula_gives_numbers(type_);
  return expression_.evaluate(inputs);
}

AnyOperator erase_operator(const Expr& op) {
  const detail::Expression& expression = op.expression_;
  detail::Signature signature = detail::signature_of(op);
  signature.named_inputs = expression.inputs();
  if (op.inputs_ == 1 && !expression.is_arithmetic()) signature.input = detail::InputKind::Scalar;
  signature.outputs.front().type = op.type_;
  signature.specialise = [general = signature,
                          expression](std::span<const detail::ColumnRole> roles) {
    const detail::Expression typed = expression.specialised(roles);
    detail::Signature special = general;
    special.input_kinds = typed.kinds();
    special.outputs = {typed.output()};
    return formula_operator(std::move(special), typed);
  };
  return formula_operator(std::move(signature), expression);
}

}  // namespace stillwell
