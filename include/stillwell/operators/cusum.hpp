#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/resting.hpp"

namespace stillwell {

struct CusumParams {
  double drift = 0.5;
  double threshold = 12;
  double clip = 3;
  std::int64_t warmup = 30;
  std::optional<double> mean{};
  std::optional<double> std{};
  std::optional<double> autocorrelation{};
};

/// Page's two-sided cumulative sum, on values standardised by those since the last alarm. Where
/// each value follows from the one before, as a smoother's do, only what is new in it counts.
class Cusum : public detail::BuiltIn<Cusum, CusumParams> {
 public:
  using Output = Detection;

  /// What is known of a stretch of values.
  struct Calibration {
    /// How many values, their mean, and their squared deviations from it.
    std::int64_t count = 0;
    double mean = 0;
    double squares = 0;
    /// The newest of them, and the squared differences between neighbours.
    double last = kMissing;
    double steps = 0;
    /// The products of their deviations with those of their row numbers.
    double trend = 0;
    STILLWELL_FIELDS(count, mean, squares, last, steps, trend)

    void add(double x) {
      const auto n = static_cast<double>(++count);
      const double before = x - mean;
      mean += before / n;
      squares += before * (x - mean);
      trend += n / 2 * (x - mean);
      if (count > 1) steps += (x - last) * (x - last);
      last = x;
    }

    [[nodiscard]] double deviation() const {
      return std::sqrt(squares / static_cast<double>(count - 1));
    }
    [[nodiscard]] bool is_finite() const { return !is_missing(mean + squares + steps + trend); }
    [[nodiscard]] bool is_noisy_line() const;
    [[nodiscard]] double autocorrelation() const;
    void check() const;
  };

  struct State {
    /// The evidence for a rise and for a fall, in standard deviations.
    double up = 0;
    double down = 0;
    /// The values that rows are judged by, and up to the later half of them.
    Calibration level;
    Calibration recent;
    /// The share of the last value's departure that the next is expected to have, and the standard
    /// deviation of the rest.
    double carry = 0;
    double noise = 0;
    /// Values held until there are enough to calibrate on.
    std::vector<double> warmup;
    /// It outlasts an alarm, so that runs like the one that raised it raise no more.
    detail::Resting resting;
    STILLWELL_FIELDS(up, down, level, recent, carry, noise, warmup, resting)
  };

  static const Declaration<Params>& declaration();
  explicit Cusum(Params params = {});

  Detection update(State& state, double x) const {
    const Params& p = params();
    double z = 0;
    if (p.mean && p.std) {
      z = against_known(state, x, *p.mean, *p.std);
    } else if (state.level.count == 0) {
      warm_up(state, x);
      state.resting.add(x);
    } else {
      z = against_level(state, x);
      if (state.resting.continues_run(x)) z = within_run(state, x, z);
      state.resting.add(x);
    }
    z = std::clamp(z, -p.clip, p.clip);
    state.up = std::max(0.0, state.up + z - p.drift);
    state.down = std::max(0.0, state.down - z - p.drift);

    const double score = std::max(state.up, state.down);
    const bool alarm = score > p.threshold;
    if (alarm || !state.level.is_finite() || !state.recent.is_finite()) {
      restart(state);
    } else if (state.level.count > 0 && may_calibrate(state, score, z)) {
      calibrate(state);
    }
    return {score, alarm};
  }

  /// Forgets the evidence and the calibration, as an alarm does.
  static void restart(State& state);

  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;

 private:
  /// A relative difference this small is rounding, and no evidence.
  static constexpr double kRounding = 0x1p-50;
  static constexpr std::size_t kScaleValues = 3;
  /// So many standard deviations from the mean are outside a series' spread.
  static constexpr double kFar = 3.5;
  /// The fewest values that may replace a calibration. Equal ones, of which a sparse series has
  /// many stretches, must be more.
  static constexpr std::int64_t kReviewRows = 30;
  static constexpr std::int64_t kFlatRows = 200;

  double against_level(State& state, double x) const {
    const Calibration& level = state.level;
    const double clip = params().clip;
    const double sigma = level.deviation();
    const double departure = x - level.mean;
    const double rounding = kRounding * std::abs(level.mean);
    if (sigma == 0 && std::abs(departure) > rounding) {
      find_scale(state, x);
      return std::copysign(clip, departure);
    }
    const double error = departure - (state.carry * (level.last - level.mean));
    const double z = sigma > 0 && std::abs(error) > rounding ? error / state.noise : 0;
    // If a jump far outside the spread were learnt, it would predict the rows that stay there.
    if (state.carry > 0 && std::abs(z) > clip && std::abs(departure) > kFar * sigma) return z;
    const double reach = 2 * clip * sigma;
    const double pulled = std::clamp(x, level.mean - reach, level.mean + reach);
    state.level.add(pulled);
    state.recent.add(pulled);
    const std::int64_t due =
        state.recent.squares == 0 ? kFlatRows : std::max(kReviewRows, level.count / 2);
    if (state.recent.count >= due) review(state);
    return z;
  }

  /// The start of a shift looks like autocorrelation, so evidence of one stops the calibration. A
  /// series that is known to be smooth needs it to go on, unless it jumps.
  [[nodiscard]] bool may_calibrate(const State& state, double score, double z) const {
    return params().autocorrelation || score <= params().threshold / 3 || state.noise == 0 ||
           (state.carry > 0.5 && std::abs(z) < params().clip);
  }

  void calibrate(State& state) const;
  double against_known(State& state, double x, double mean, double std) const;
  [[nodiscard]] double within_run(const State& state, double x, double z) const;
  void warm_up(State& state, double x) const;
  static void find_scale(State& state, double x);
  static void review(State& state);
};

}  // namespace stillwell
