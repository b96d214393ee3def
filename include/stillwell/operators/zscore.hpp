#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/cusum.hpp"
#include "stillwell/operators/decay.hpp"
#include "stillwell/operators/sorted_window.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {

struct ZscoreParams {
  Extent window{};
  bool robust = false;
  std::optional<double> alpha{};
  std::optional<double> span{};
  std::optional<double> com{};
  Extent halflife{};
  double threshold = 5;
  std::optional<std::int64_t> min_periods{};
  std::int64_t max_rows = detail::kDefaultMaxRows;
};

/// How many standard deviations each value is from the values before it.
class Zscore : public detail::BuiltIn<Zscore, ZscoreParams> {
 public:
  using Output = Detection;

  struct State {
    /// The prior values are in one of these three, and the others stay empty.
    detail::EwMoments moments;
    detail::Window<detail::Spread> window;
    detail::SortedWindow robust;
    /// The values since the level last shifted. With a window or decay, only `resting` is used.
    Cusum::State shifts;
    /// The evidence that the values have come to vary much more.
    double unrest = 0;
    /// True from an alarm until the series is calm again.
    bool alarmed = false;
    STILLWELL_FIELDS(moments, window, robust, shifts, unrest, alarmed)
  };

  static const Declaration<Params>& declaration();
  explicit Zscore(const Params& given = {});

  Detection update(State& state, double x, Time time) const {
    const Comparison prior = compare_and_learn(state, x, time);
    const Verdict verdict =
        is_cumulative() ? judge_by_level(state, x, prior) : judge_by_prior(state, x, prior);

    const bool alarm = verdict == Verdict::Unusual && !state.alarmed;
    if (verdict != Verdict::Doubtful) state.alarmed = verdict == Verdict::Unusual;
    return {prior.score(), alarm};
  }

  [[nodiscard]] bool needs_time() const {
    return params().window.is_duration() || rule_.needs_time();
  }
  [[nodiscard]] Time clock(const State& state) const {
    return std::max({state.moments.time, detail::newest(state.window.times),
                     detail::newest(state.robust.times)});
  }
  [[nodiscard]] Value derived(const State& state) const {
    const Comparison current = compare(state, 0);
    return Value::object(
        {{params().robust ? "median" : "mean", current.centre}, {"std", current.scale}});
  }
  void check(const State& state) const;

 private:
  /// An unusual row raises an alarm only if a calm row has occurred since the last alarm.
  enum class Verdict : std::uint8_t { Calm, Doubtful, Unusual };

  /// A value compared with a reference sample.
  struct Comparison {
    /// The sample's mean or median, the value's offset from it, and the standard deviation.
    double centre = kMissing;
    double deviation = kMissing;
    double scale = kMissing;
    /// The effective sample size, in independent Gaussian values.
    double count = 0;

    [[nodiscard]] double score() const;
    /// A deviation this small may be nothing but rounding error.
    [[nodiscard]] double rounding() const {
      const double magnitude = std::max(std::abs(centre), std::abs(deviation));
      return std::max(0x1p-50 * magnitude, std::numeric_limits<double>::min());
    }
  };

  [[nodiscard]] bool is_cumulative() const { return params().window.empty() && !rule_.decays(); }

  [[nodiscard]] Comparison compare(const State& state, double x) const;
  Comparison compare_and_learn(State& state, double x, Time time) const;
  [[nodiscard]] Verdict judge(const State& state, double x, const Comparison& current) const;
  Verdict judge_by_prior(State& state, double x, const Comparison& prior) const;
  Verdict judge_by_level(State& state, double x, const Comparison& prior) const;

  detail::DecayRule rule_;
  Cusum shifts_;
  std::size_t capacity_;
  std::size_t min_periods_ = 2;
};

}  // namespace stillwell
