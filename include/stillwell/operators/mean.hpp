#pragma once

#include <cmath>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/total.hpp"

namespace stillwell {

namespace detail {
class WeightedMean;
}  // namespace detail

struct MeanParams {
  ColumnName weight{};
};

/// The average of all values so far.
class Mean : public detail::BuiltIn<Mean, MeanParams> {
 public:
  using State = detail::Total;
  using WithColumns = detail::WeightedMean;

  static const Declaration<Params>& declaration();
  explicit Mean(Params params = {}) : OperatorBase(params) {}

  double update(State& state, double x) const { return state.add(x) ? state.mean() : kMissing; }
  void merge(State& into, const State& other) const { into.merge(other); }

  [[nodiscard]] Arity arity() const { return params().weight.empty() ? Arity{} : Arity{2, 2}; }
  [[nodiscard]] Value derived(const State& state) const {
    return Value::object({{"mean", state.mean()}});
  }
  void check(const State& state) const { state.check(); }
};

namespace detail {

/// `Mean` with a weight. A row is the value, then its weight.
class WeightedMean : public OperatorBase<WeightedMean, MeanParams> {
 public:
  using Input = Numbers;

  /// `sum` is that of weight * value, and `weight` is the compensated sum of the weights.
  struct State : Total {
    double weight = 0;
    double weight_correction = 0;
    STILLWELL_FIELDS(count, sum, correction, weight, weight_correction)
  };

  static const Declaration<Params>& declaration() { return Mean::declaration(); }
  explicit WeightedMean(Params params) : OperatorBase(params) {
    if (params.weight.empty()) refuse("weight is required");
  }

  double update(State& state, Numbers row) const {
    const double x = row[0];
    const double weight = row[1];
    const double product = weight * x;
    if (is_missing(product) || weight < 0) return kMissing;
    const State one{{1, product, std::fma(weight, x, -product)}, weight, 0};
    return add(state, one) ? average(state) : kMissing;
  }
  void merge(State& into, const State& other) const {
    if (!add(into, other)) throw UsageError("cannot merge: the sum would overflow");
  }

  [[nodiscard]] Arity arity() const { return {2, 2}; }
  [[nodiscard]] Value derived(const State& state) const {
    return Value::object({{"mean", average(state)}});
  }
  void check(const State& state) const {
    state.check();
    require(state.weight >= 0 && !is_missing(state.weight) && !is_missing(state.weight_correction),
            "weight and weight_correction must be finite, and weight must not be negative");
  }

 private:
  /// Returns false and changes nothing if either sum would overflow.
  static bool add(State& into, const State& other) {
    Total weights{0, into.weight, into.weight_correction};
    if (!weights.add(other.weight) || !into.add(other.sum, other.count)) return false;
    into.correction += other.correction;
    into.weight = weights.sum;
    into.weight_correction = weights.correction + other.weight_correction;
    return true;
  }

  /// The quotient is corrected by its remainder, so a constant series has a constant mean.
  static double average(const State& state) {
    if (state.weight == 0) return kMissing;
    const double rough = state.sum / state.weight;
    const double remainder = std::fma(-rough, state.weight, state.sum) + state.correction -
                             (rough * state.weight_correction);
    return rough + (remainder / state.weight);
  }
};

}  // namespace detail

}  // namespace stillwell
