#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/cusum.hpp"
#include "stillwell/operators/decay.hpp"
#include "stillwell/operators/sorted_window.hpp"
#include "stillwell/operators/summaries.hpp"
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
    /// From an alarm until the series is calm again.
    bool alarmed = false;
    STILLWELL_FIELDS(moments, window, robust, shifts, unrest, alarmed)
  };

  static const Declaration<Params>& declaration();
  explicit Zscore(const Params& given = {});

  Detection update(State& state, double x, Time time) const {
    const Standing prior = compare_and_learn(state, x, time);
    const Verdict verdict =
        is_cumulative() ? judge_by_level(state, x, prior) : judge_by_prior(state, x, prior);

    const bool alarm = verdict == Verdict::Unusual && !state.alarmed;
    if (verdict != Verdict::Doubtful) state.alarmed = verdict == Verdict::Unusual;
    return {prior.score(), alarm};
  }

  [[nodiscard]] bool needs_time() const {
    return params().window.is_duration() || rule_.needs_time();
  }
  [[nodiscard]] Time clock(const State& state) const;
  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;

 private:
  /// An unusual row raises an alarm, unless there has been no calm one since the last.
  enum class Verdict : std::uint8_t { Calm, Doubtful, Unusual };

  /// Where a value stands among others.
  struct Standing {
    /// Their mean or median, the value's distance from that, and their standard deviation.
    double centre = kMissing;
    double deviation = kMissing;
    double scale = kMissing;
    /// How many independent Gaussian values would give as sure a mean and standard deviation.
    double count = 0;

    [[nodiscard]] double score() const;
    /// A deviation this small may be nothing but rounding error.
    [[nodiscard]] double rounding() const;
  };

  static Params completed(Params params);
  [[nodiscard]] bool is_cumulative() const { return params().window.empty() && !rule_.decays(); }

  [[nodiscard]] Standing compare(const State& state, double x) const;
  Standing compare_and_learn(State& state, double x, Time time) const;
  [[nodiscard]] Verdict judge(const State& state, double x, const Standing& standing) const;
  Verdict judge_by_prior(State& state, double x, const Standing& prior) const;
  Verdict judge_by_level(State& state, double x, const Standing& prior) const;

  detail::DecayRule rule_;
  Cusum shifts_;
  std::size_t capacity_;
  std::size_t min_periods_ = 2;
};

}  // namespace stillwell
