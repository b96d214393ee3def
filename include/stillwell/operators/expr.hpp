#pragma once

#include <string>
#include <vector>

#include "stillwell/core/chain.hpp"
#include "stillwell/core/expression.hpp"

namespace stillwell {

struct ExprParams {
  std::string expression{};
};

/// A formula over a row's columns. Its inputs are the columns in the order of their first mention.
/// Here a condition gives 1 or 0; in a pipeline or in Python, it gives a flag.
class Expr : public detail::BuiltIn<Expr, ExprParams> {
 public:
  using Input = Numbers;

  struct State {
    STILLWELL_FIELDS()
  };

  static const Declaration<Params>& declaration();
  explicit Expr(Params params);

  double update(State& state, Numbers inputs) const;

  [[nodiscard]] Arity arity() const { return {columns_.size(), columns_.size()}; }

  /// The type-erased form evaluates whole columns at a time, and also accepts text input.
  friend AnyOperator erase_operator(const Expr& op);

 private:
  detail::Expression expression_;
  std::vector<detail::NamedInput> columns_;
};

}  // namespace stillwell
