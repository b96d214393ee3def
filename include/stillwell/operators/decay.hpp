#pragma once

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "stillwell/core/operator.hpp"

namespace stillwell::detail {

/// The fraction of a weight that is kept, and its complement. Each is computed separately, since
/// either can be too small to recover by subtraction from 1.
struct Decay {
  double keep = 1;
  double gain = 0;
};

/// How old values lose their weight. An operator's `Params` has the fields `alpha`, `span` and
/// `com` (optional numbers) and `halflife` (an `Extent`). With none given, nothing decays.
class DecayRule {
 public:
  enum class Need : bool { Optional, Required };

  /// Throws `UsageError`, naming `owner`, if several are given or a required one is absent.
  template <class Params>
  DecayRule(const Params& params, const OperatorInfo& owner, Need need)
      : DecayRule(params.alpha, params.span, params.com, params.halflife, owner, need) {}

  /// Adds the four parameters to a declaration.
  template <class Params>
  static Declaration<Params> declare(Declaration<Params> declaration) {
    return declaration
        .param("alpha", &Params::alpha, above(0).at_most(1), "The weight of the newest value.")
        .evolves(Evolves::InGroup)
        .param("span", &Params::span, at_least(1), "Sets alpha to 2 / (span + 1).")
        .evolves(Evolves::InGroup)
        .param("com", &Params::com, at_least(0), "Sets alpha to 1 / (com + 1).")
        .evolves(Evolves::InGroup)
        .param("halflife", &Params::halflife, above(0), "How long a weight takes to halve.")
        .evolves(Evolves::InGroup);
  }

  [[nodiscard]] bool decays() const { return needs_time() || per_row_.gain > 0; }
  [[nodiscard]] bool needs_time() const { return halflife_ns_ > 0; }

  /// Returns the decay since the last row. For time-based decay, advances `clock` to `time`.
  Decay advance(Time& clock, Time time) const {
    if (!needs_time()) return per_row_;
    const Time before = clock;
    clock = std::max(time, before);
    return over(static_cast<double>(elapsed(before, clock)) / halflife_ns_);
  }

 private:
  DecayRule(std::optional<double> alpha, std::optional<double> span, std::optional<double> com,
            const Extent& halflife, const OperatorInfo& owner, Need need);

  static Decay over(double halflives);

  Decay per_row_;
  double halflife_ns_ = 0;
};

/// Adds one value's weight to the total `weight`, which starts at 0. Returns the fractions of the
/// new total that belong to the past and to the new value. `adjust` is as in `ema`.
inline Decay add_weight(double& weight, Decay decay, bool adjust) {
  if (!adjust) return std::exchange(weight, 1) == 0 ? Decay{0, 1} : decay;
  const double old_weight = weight * decay.keep;
  weight = old_weight + 1;
  const double share = 1 / weight;
  return {old_weight * share, share};
}

/// An exponentially weighted mean and variance, which can be an operator's whole state.
///
/// The mean is stored relative to the last value, so a large common offset loses no precision, and
/// equal values have a variance of exactly 0.
struct EwMoments {
  double last = 0;
  /// The mean minus `last`.
  double offset = 0;
  /// Bias-corrected. Saturates at the largest double, so that it can decay again.
  double variance = 0;
  /// The total weight of the values so far; 0 before the first.
  double weight = 0;
  /// 1 - sum(w^2) / sum(w)^2, which is (n - 1) / n for equal weights, and 0 for one value.
  double bias_factor = 0;
  Time time = kNoTime;
  STILLWELL_FIELDS(last, offset, variance, weight, bias_factor, time)

  /// Typical call: `add(x, rule.advance(moments.time, time))`.
  void add(double x, Decay decay, bool adjust = true) {
    if (weight == 0) last = x;
    const auto [past, share] = add_weight(weight, decay, adjust);
    if (share == 0) return;
    const double gap = deviation(x);
    // The biased variance becomes past * spread. `past` cancels, so it may be arbitrarily small.
    const double spread = (variance * bias_factor) + (share * gap * gap);
    const double pairs = (past * bias_factor) + (2 * share);
    variance = std::min(spread / pairs, kLargest);
    bias_factor = past * pairs;
    offset = -past * gap;
    last = x;
  }

  [[nodiscard]] double mean() const { return weight == 0 ? kMissing : last + offset; }
  /// `x` minus the mean, with no rounding of the mean in between.
  [[nodiscard]] double deviation(double x) const {
    return std::clamp((x - last) - offset, -kLargest, kLargest);
  }
  /// The variance. Missing after overflow, and without `bias` until two values have weight.
  [[nodiscard]] double var(bool bias = false) const {
    if (weight == 0 || variance == kLargest) return kMissing;
    if (bias) return variance * bias_factor;
    return bias_factor > 0 ? variance : kMissing;
  }

  /// Throws `StoreError` unless `add` could have made this state.
  void check() const;

 private:
  static constexpr double kLargest = std::numeric_limits<double>::max();
};

}  // namespace stillwell::detail
