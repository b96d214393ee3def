#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/quantile_sketch.hpp"

namespace stillwell {

struct QuantileParams {
  double q = 0.5;
  std::int64_t size = 1000;
};

/// A quantile of all values so far, from a sketch.
class Quantile : public detail::BuiltIn<Quantile, QuantileParams> {
 public:
  using State = detail::QuantileSketch;

  static const Declaration<Params>& declaration();
  explicit Quantile(Params params = {}) : OperatorBase(params) {}

  double update(State& state, double x) const {
    state.add(x, size());
    return state.quantile(params().q);
  }
  void merge(State& into, const State& other) const { into.merge(other, size()); }

  [[nodiscard]] Value derived(const State& state) const {
    const double q = params().q;
    return Value::object({{"count", state.count()},
                          {"value", state.quantile(q)},
                          {"rank_error", state.error * std::sqrt(q * (1 - q))}});
  }
  void check(const State& state) const { state.check(size()); }

 private:
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(params().size); }
};

}  // namespace stillwell
