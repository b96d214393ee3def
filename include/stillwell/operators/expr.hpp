#pragma once

#include <string>

#include "stillwell/core/chain.hpp"
#include "stillwell/core/expression.hpp"

namespace stillwell {

struct ExprParams {
  std::string expression{};
};

/// A formula over a row's columns. Its inputs are the columns in the order of their first mention.
/// Here a condition gives 1 or 0; in a pipeline or in Python, it gives a flag. A formula that
/// gives texts or times can only be a pipeline's stage.
class Expr : public detail::BuiltIn<Expr, ExprParams> {
 public:
  using Input = Numbers;

  struct State {
    STILLWELL_FIELDS()
  };

  static const Declaration<Params>& declaration();
  explicit Expr(Params params);

  double update(State& state, Numbers inputs) const;

  [[nodiscard]] Arity arity() const { return {inputs_, inputs_}; }

  /// The type-erased form evaluates whole columns at a time, and also accepts texts and times.
  friend AnyOperator erase_operator(const Expr& op);

 private:
  detail::Expression expression_;
  std::size_t inputs_;
  OutputType type_;
};

}  // namespace stillwell
