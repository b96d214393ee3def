#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/alarm_budget.hpp"
#include "stillwell/operators/jumps.hpp"
#include "stillwell/operators/long_run_variance.hpp"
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
  std::optional<double> false_alarm_rate{};
};

/// Page's two-sided cumulative sum, on values standardised by those since the last alarm. For an
/// autocorrelated series, such as a smoother's output, only each value's innovation is summed.
class Cusum : public detail::BuiltIn<Cusum, CusumParams> {
 public:
  using Output = Detection;

  /// Running statistics of a stretch of values.
  struct Calibration {
    /// The count, the mean and the sum of squared deviations from the mean.
    std::int64_t count = 0;
    double mean = 0;
    double squares = 0;
    /// The newest value, and the sum of squared differences between consecutive values.
    double last = kMissing;
    double steps = 0;
    /// The sum of products of the values' deviations and their row numbers' deviations.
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
    /// `level` is the baseline for scoring rows. `recent` covers at most its later half.
    Calibration level;
    Calibration recent;
    /// The lag-1 autocorrelation, and the standard deviation of the innovations.
    double carry = 0;
    double noise = 0;
    /// Values buffered until there are enough to calibrate on.
    std::vector<double> warmup;
    /// The rest describes the noise and not the level, so it survives an alarm.
    detail::Resting resting;
    detail::Jumps jumps;
    detail::Dependence dependence;
    detail::AlarmBudget budget;
    STILLWELL_FIELDS(up, down, level, recent, carry, noise, warmup, resting, jumps, dependence,
                     budget)
  };

  static const Declaration<Params>& declaration();
  explicit Cusum(Params params = {});

  Detection update(State& state, double x) const {
    const Params& p = params();
    double z = 0;
    if (p.mean && p.std) {
      z = score_against_known(state, x, *p.mean, *p.std);
    } else if (state.level.count == 0) {
      warm_up(state, x);
      state.resting.add(x);
    } else {
      z = score_against_level(state, x);
      if (state.resting.continues_run(x)) z = score_within_run(state, x, z);
      state.resting.add(x);
      if (!p.autocorrelation) learn_dependence(state, z);
    }
    // Clustered volatility matters less to a sum than correlation does, so it counts by half.
    const double factor = state.dependence.factor(0.5);
    const double weight = 1 / factor;
    const double most = p.drift + ((p.clip - p.drift) * factor);
    z = std::clamp(z, -most, most);
    state.up = std::max(0.0, state.up + (weight * z) - (weight * p.drift));
    state.down = std::max(0.0, state.down - (weight * z) - (weight * p.drift));

    const double score = std::max(state.up, state.down);
    const bool alarm = score > std::max(0.0, threshold_ + (per_unit_ * state.budget.correction));
    state.budget.spend(p.false_alarm_rate, alarm);
    if (alarm || !state.level.is_finite() || !state.recent.is_finite()) {
      restart(state);
    } else if (state.level.count > 0 && may_calibrate(state, score, z)) {
      calibrate(state);
    }
    return {score, alarm};
  }

  /// Forgets the evidence and the calibration, as an alarm does.
  static void restart(State& state);

  [[nodiscard]] Value derived(const State& state) const {
    return Value::object({{"std", state.level.count == 0 ? kMissing : state.level.deviation()}});
  }
  void check(const State& state) const;

 private:
  /// A relative difference this small is rounding error, not evidence.
  static constexpr double kRounding = 0x1p-50;
  /// The score of a row that counts for as much as any row can.
  static constexpr double kInFull = std::numeric_limits<double>::infinity();
  static constexpr std::size_t kScaleValues = 3;
  /// The most standard deviations that one row adds to the long-run variance.
  static constexpr double kMostLearnt = 3;
  /// A row within this many standard deviations is no sign of a large shift.
  static constexpr double kOrdinary = 1.75;
  /// The standard deviation of the absolute value of Gaussian noise.
  static constexpr double kSizeDeviation = 0.603;
  /// The minimum number of values that may replace a calibration. Equal values need `kFlatRows`,
  /// because a sparse series has many constant stretches.
  static constexpr std::int64_t kReviewRows = 30;
  static constexpr std::int64_t kFlatRows = 200;

  double score_against_level(State& state, double x) const {
    const Calibration& level = state.level;
    const double clip = params().clip;
    const double sigma = level.deviation();
    const double departure = x - level.mean;
    const double rounding = kRounding * std::abs(level.mean);
    if (sigma == 0 && std::abs(departure) > rounding) {
      find_scale(state, x);
      return std::copysign(kInFull, departure);
    }
    const double error = departure - (state.carry * (level.last - level.mean));
    const double z = sigma > 0 && std::abs(error) > rounding ? error / state.noise : 0;
    // A jump counts in full. It is not learnt, since it would then predict the shifted rows.
    if (sigma > 0 && params().autocorrelation != 0 &&
        state.jumps.add({std::abs(z), std::abs(departure) / sigma}, state.carry, is_calm(state))) {
      return std::copysign(kInFull, z);
    }
    const double reach = 2 * clip * sigma;
    const double clamped = std::clamp(x, level.mean - reach, level.mean + reach);
    state.level.add(clamped);
    state.recent.add(clamped);
    const std::int64_t due =
        state.recent.squares == 0 ? kFlatRows : std::max(kReviewRows, level.count / 2);
    if (state.recent.count >= due) review_calibration(state);
    return z;
  }

  /// The rows of a real shift must not pass for dependence, or it would hide the next shift.
  void learn_dependence(State& state, double z) const {
    const bool calm = is_calm(state);
    if (!calm && std::abs(z) >= kOrdinary) return;
    z = std::clamp(z, -kMostLearnt, kMostLearnt);
    state.dependence.level.add(z, calm);
    state.dependence.spread.add(std::abs(z) / kSizeDeviation, calm);
  }

  [[nodiscard]] bool is_calm(const State& state) const {
    return std::max(state.up, state.down) <= threshold_ / 6;
  }

  /// The start of a shift looks like autocorrelation, so evidence of a shift pauses calibration. A
  /// series already known to be smooth keeps calibrating unless it jumps.
  [[nodiscard]] bool may_calibrate(const State& state, double score, double z) const {
    return params().autocorrelation || score <= threshold_ / 3 || state.noise == 0 ||
           (state.carry > 0.5 && std::abs(z) < params().clip);
  }

  void calibrate(State& state) const;
  double score_against_known(State& state, double x, double mean, double std) const;
  [[nodiscard]] double score_within_run(const State& state, double x, double z) const;
  void warm_up(State& state, double x) const;
  static void find_scale(State& state, double x);
  static void review_calibration(State& state);

  double threshold_;
  /// How far one unit of the budget's correction moves the threshold.
  double per_unit_ = 0;
};

}  // namespace stillwell
