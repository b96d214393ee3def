#pragma once

#include <cstdint>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/total.hpp"

namespace stillwell {

struct MomentsParams {
  std::int64_t ddof = 1;
  bool bias = false;
};

/// The count, sum, mean, spread, shape and range of all values so far.
class Moments : public detail::BuiltIn<Moments, MomentsParams> {
 public:
  struct Output {
    double count = kMissing;
    double sum = kMissing;
    double mean = kMissing;
    double var = kMissing;
    double std = kMissing;
    double skew = kMissing;
    double kurt = kMissing;
    double min = kMissing;
    double max = kMissing;
    STILLWELL_FIELDS(count, sum, mean, var, std, skew, kurt, min, max)
  };

  struct State : detail::Total {
    double min = kMissing;
    double max = kMissing;
    /// A power of two near the largest deviation from the mean, or 0 if all values are equal.
    /// Scaling by it keeps fourth powers from overflowing or underflowing.
    double scale = 0;
    /// The sums of the powers of (x - mean) / scale.
    double m2 = 0;
    double m3 = 0;
    double m4 = 0;
    STILLWELL_FIELDS(count, sum, correction, min, max, scale, m2, m3, m4)
  };

  static const Declaration<Params>& declaration();
  explicit Moments(Params params = {}) : OperatorBase(params) {}

  /// Merges in the state of the single value `x`.
  Output update(State& state, double x) const;
  void merge(State& into, const State& other) const;

  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;

 private:
  [[nodiscard]] Output current(const State& state) const;
};

}  // namespace stillwell
