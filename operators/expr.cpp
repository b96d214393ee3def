#include "stillwell/operators/expr.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

namespace stillwell {
namespace {

using Term = detail::Expression::Term;

constexpr std::size_t kMaxTextTerms = 256;

bool compares_text(const detail::Expression& expression) {
  return std::ranges::any_of(expression.terms(),
                             [](const Term& term) { return term.text.has_value(); });
}

/// Evaluates an expression that compares its single column with text literals.
double evaluate_cell(const detail::Expression& expression, const Cell& cell) {
  std::array<double, kMaxTextTerms> terms;
  std::ranges::transform(expression.terms(), terms.begin(),
                         [&](const Term& term) { return term.of(cell); });
  return expression.evaluate(terms);
}

class ExprEvaluator final : public detail::StateArray {
 public:
  explicit ExprEvaluator(detail::Expression expression) : expression_(std::move(expression)) {}

  void update(const detail::BatchInput& input, detail::BatchOutput output) override {
    results_.resize(input.rows);
    if (compares_text(expression_)) {
      for (std::size_t i = 0; i < input.rows; ++i) {
        const Scalar x = input.scalars != nullptr ? input.scalars[i] : input.numbers[0][i];
        results_[i] = evaluate_cell(expression_, x.text.empty() ? Cell{x.number} : Cell{x.text});
      }
    } else {
      expression_.evaluate(input.numbers, input.rows, results_.data());
    }
    if (expression_.is_condition()) {
      std::ranges::transform(results_, static_cast<Flag*>(output[0]),
                             [](double x) { return is_missing(x) ? Flag{} : Flag{x != 0}; });
    } else {
      std::ranges::copy(results_, static_cast<double*>(output[0]));
    }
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
  detail::Expression expression_;
  std::vector<double> results_;
};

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
          .output("value", "A number, or true or false for a condition.")
          .details(
              "It has + - * / % **, comparisons, and, or, not, and the functions abs, min, max, "
              "sqrt, exp, log, log10, sin, cos, floor, ceil, round, missing and if(condition, "
              "then, else). A stage needs no input, since the formula names its columns. A formula "
              "may instead compare one column with texts. A missing value, or a result that "
              "is not finite, gives a missing result. It has no state.")
          .example({{"expression", "x1 / x2"}}, 2)
          .example({{"expression", "abs(x1 - x2) > 1 or not x3 < 0"}}, 3)
          .example({{"expression", "if(x > 0, log(x), min(-x, 2) ** 2)"}})
          .example({{"expression", "x == 'on' or x == '0'"}});
  return declared;
}

Expr::Expr(Params params)
    : OperatorBase(std::move(params)), expression_(parse(this->params().expression)) {
  for (const Term& term : expression_.terms()) {
    if (std::ranges::count(columns_, term.column.name, &detail::NamedInput::name) == 0) {
      columns_.push_back(term.column);
    }
  }
  if (columns_.empty()) refuse("the expression names no column");
  if (!compares_text(expression_)) return;
  for (const Term& term : expression_.terms()) {
    if (term.text && term.column.name == columns_[0].name) continue;
    refuse(term.column.locate(
        "a formula that compares texts can read nothing else; make that a stage of its own"));
  }
  if (expression_.terms().size() > kMaxTextTerms) {
    refuse(fmt::format("the expression has more than {} texts", kMaxTextTerms));
  }
}

double Expr::update(State& /*state*/, Numbers inputs) const {
  return compares_text(expression_) ? evaluate_cell(expression_, inputs[0])
                                    : expression_.evaluate(inputs);
}

AnyOperator erase_operator(const Expr& op) {
  detail::Signature signature = detail::signature_of(op);
  signature.named_inputs = op.columns_;
  if (compares_text(op.expression_)) signature.input = detail::InputKind::Scalar;
  if (op.expression_.is_condition()) signature.outputs.front().type = OutputType::Flag;
  return {std::move(signature),
          [expression = op.expression_] { return std::make_unique<ExprEvaluator>(expression); }};
}

}  // namespace stillwell
