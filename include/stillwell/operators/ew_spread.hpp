#pragma once

#include <optional>
#include <string>
#include <utility>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/decay.hpp"

namespace stillwell {

struct EwSpreadParams {
  std::optional<double> alpha{};
  std::optional<double> span{};
  std::optional<double> com{};
  Extent halflife{};
  bool adjust = true;
  bool bias = false;
};

namespace detail {

/// The base of `ew_var` and `ew_std`. `Op` provides `static double result(double variance)`.
template <class Op>
class EwSpread : public BuiltIn<Op, EwSpreadParams> {
 public:
  using Params = EwSpreadParams;
  using State = EwMoments;

  double update(State& state, double x, Time time) const {
    state.add(x, rule_.advance(state.time, time), this->params().adjust);
    return current(state);
  }

  [[nodiscard]] bool needs_time() const { return rule_.needs_time(); }
  [[nodiscard]] Time clock(const State& state) const { return state.time; }
  [[nodiscard]] Value derived(const State& state) const {
    return Value::object({{"mean", state.mean()}, {"value", current(state)}});
  }
  void check(const State& state) const { state.check(); }

 protected:
  explicit EwSpread(const Params& params)
      : BuiltIn<Op, Params>(params),
        rule_(params, Op::declaration().info(), DecayRule::Need::Required) {}

  static Declaration<Params> declare(std::string name, std::string help, std::string_view output) {
    return DecayRule::declare(Declaration<Params>(std::move(name), std::move(help)))
        .param("adjust", &Params::adjust, "Chooses the weights, as in ema.")
        .param("bias", &Params::bias,
               "Divide by the total weight, with no correction for a small sample.")
        .evolves()
        .output("value", output)
        .details(
            "Give one of alpha, span, com and halflife. The results are those of pandas' ewm with "
            "ignore_na=True, except that a row with no value has no result, and "
            "the weights are those of ema, with a duration too. Without bias, the result is "
            "missing while only one value has weight. A variance past 1e308 is missing, and later "
            "results are too small until its cause has decayed. State: 48 bytes.")
        .example({{"alpha", 0.1}})
        .example({{"span", 20}, {"adjust", false}, {"bias", true}})
        .example({{"halflife", "5s"}})
        .example({{"halflife", "5s"}, {"adjust", false}});
  }

 private:
  [[nodiscard]] double current(const State& state) const {
    return Op::result(state.var(this->params().bias));
  }

  DecayRule rule_;
};

}  // namespace detail
}  // namespace stillwell
