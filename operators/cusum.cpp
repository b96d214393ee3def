#include "stillwell/operators/cusum.hpp"

#include <numbers>
#include <span>
#include <utility>

namespace stillwell {
namespace {

/// The threshold that gives false alarms at `rate`, by Siegmund's approximation. With
/// y = 2 drift (threshold + 1.166), each sum has a mean run length of (e^y - y - 1) / (2 drift^2).
double siegmund_threshold(double rate, double drift) {
  drift = std::clamp(drift, 1e-4, 1e4);
  const double target = 4 * drift * drift / rate;
  // Newton's method, from above the root.
  double y = std::min(std::sqrt(2 * target), std::log1p(target) + 1);
  for (int i = 0; i < 20; ++i) y -= (std::expm1(y) - y - target) / std::expm1(y);
  return (y / (2 * drift)) - 1.166;
}

}  // namespace

const Declaration<Cusum::Params>& Cusum::declaration() {
  static const auto declared =
      Declaration<Params>("cusum", "Detects a lasting rise or fall of the level.")
          .param("drift", &Params::drift, at_least(0),
                 "What each row's evidence is lessened by, in standard deviations: half the "
                 "smallest shift that matters.")
          .evolves()
          .param("threshold", &Params::threshold, above(0), "The score that raises an alarm.")
          .evolves()
          .param("clip", &Params::clip, above(0),
                 "The most standard deviations that one row counts for, so that a lone spike is "
                 "no alarm.")
          .evolves()
          .param("warmup", &Params::warmup, at_least(2).at_most(1'000'000),
                 "The rows to calibrate on, at the start and after each alarm.")
          .param("mean", &Params::mean, "A known level, in place of calibration. Give std too.")
          .param("std", &Params::std, above(0), "A known standard deviation. Give mean too.")
          .param(
              "autocorrelation", &Params::autocorrelation, at_least(0).below(1),
              "How much of each value's departure from the mean carries over to the next; 0 "
              "takes rows as independent. Unless given it is calibrated, or 0 with a known mean.")
          .param("false_alarm_rate", &Params::false_alarm_rate, detail::kFalseAlarmRate,
                 detail::kFalseAlarmRateHelp)
          .evolves()
          .output("score",
                  "The larger of the two sums, in standard deviations; 0 while warming up.")
          .output("alarm", "True on the row whose score passes the threshold.")
          .details(
              "Page's two-sided cumulative sum. Each row adds z - drift to the sum for a rise, and "
              "-z - drift to the sum for a fall, and neither goes below 0. z is the part of the "
              "value that the last value did not predict, in its standard deviations since the "
              "last alarm. If the z still depend on each other, the increments are divided by "
              "their long-run variance. In a smooth series, a jump far beyond the series' own "
              "extremes counts in full for as long as the series stays there. An alarm starts a "
              "new warm-up, so a shift gives one alarm, and a trend or a slow season gives many. "
              "In a series that mostly rests at one value, runs away from it like the recent ones "
              "are no change. State: about 520 bytes, and 8 for each row of a warm-up.")
          .example({})
          .example({{"false_alarm_rate", 0.01}})
          .example({{"warmup", 5}, {"threshold", 4}})
          .example({{"mean", 0}, {"std", 1}, {"threshold", 5}})
          .example({{"mean", 0}, {"std", 1}, {"autocorrelation", 0.5}});
  return declared;
}

Cusum::Cusum(Params params) : OperatorBase(params), threshold_(params.threshold) {
  if (params.mean.has_value() != params.std.has_value()) {
    refuse("give both mean and std, or neither");
  }
  if (params.clip <= params.drift) refuse("clip must be more than drift, or no row adds evidence");
  if (const std::optional<double> rate = params.false_alarm_rate) {
    if (threshold_ != Params{}.threshold) refuse("give threshold or false_alarm_rate, not both");
    threshold_ = siegmund_threshold(*rate, params.drift);
    per_unit_ = siegmund_threshold(*rate / std::numbers::e, params.drift) - threshold_;
  }
}

// Whether the values are independent about their least-squares line, by von Neumann's ratio.
bool Cusum::Calibration::is_noisy_line() const {
  constexpr double kStandardErrors = 1;
  constexpr double kCancellation = 0x1p-30;
  const auto n = static_cast<double>(count);
  const double slope = trend / (n * ((n * n) - 1) / 12);
  const double residual_squares = squares - (slope * trend) - (kCancellation * squares);
  const double residual_steps = steps - ((n - 1) * slope * slope);
  return residual_squares <= 0 ||
         1 - (residual_steps / (2 * residual_squares)) < kStandardErrors / std::sqrt(n);
}

// Von Neumann's estimate r, or 0 if chance or a trend could explain it. Small samples underestimate
// autocorrelation by about (1 + 3r) / n, which is added back.
double Cusum::Calibration::autocorrelation() const {
  constexpr double kStandardErrors = 2.5;
  const auto n = static_cast<double>(count);
  const double r = 1 - (steps / (2 * squares));
  const bool is_real = r > 0 && r * r * n > kStandardErrors * kStandardErrors && !is_noisy_line();
  return is_real ? std::min(r + ((1 + (3 * r)) / n), 1 - (1 / n)) : 0;
}

void Cusum::Calibration::check() const {
  require(count >= 0 && is_finite() && squares >= 0 && steps >= 0,
          "a calibration must be finite, and its count, squares and steps not negative");
  require(count == 0 || !is_missing(last), "a calibration must have a last value");
}

void Cusum::calibrate(State& state) const {
  const Calibration& level = state.level;
  const double r = params().autocorrelation ? *params().autocorrelation : level.autocorrelation();
  state.carry = r;
  state.noise = std::sqrt((((1 - r) * (1 - r) * level.squares) + (r * level.steps)) /
                          static_cast<double>(level.count - 1));
}

// A calibration that began in an outage, a ramp or a transient is far too wide, and would stay so.
// Each time its count doubles, its later half therefore replaces it if that half is much tighter.
void Cusum::review_calibration(State& state) {
  constexpr double kChance = 5.5;  // Gives a margin of 2 at 30 rows, and less at more rows.
  const Calibration recent = std::exchange(state.recent, {});
  // Autocorrelated values understate their spread, for example at the crest of a wave.
  const double smoothness = recent.steps > 0 ? 2 * recent.squares / recent.steps : 1;
  const double spread = recent.deviation() * std::sqrt(std::max(1.0, smoothness));
  const double margin = 1 + (kChance / std::sqrt(static_cast<double>(recent.count)));
  if (margin * spread >= state.level.deviation()) return;
  state.level = recent;
  state.carry = state.noise = 0;
}

double Cusum::score_against_known(State& state, double x, double mean, double std) const {
  const double r = params().autocorrelation.value_or(0);
  const double last = std::exchange(state.level.last, x);
  if (r == 0 || is_missing(last)) return (x - mean) / std;
  return ((x - mean) - (r * (last - mean))) / (std * std::sqrt(1 - (r * r)));
}

// A run of departures from the resting value adds no evidence while it resembles earlier runs. An
// unusual run far from the mean is a shift, even though each of its rows predicts the next.
double Cusum::score_within_run(const State& state, double x, double z) const {
  constexpr double kWellAway = 2.2;
  if (state.resting.explains(x)) return 0;
  const double departure = x - state.level.mean;
  const bool is_shift = std::abs(departure) > kWellAway * state.level.deviation();
  return is_shift ? std::copysign(kInFull, departure) : z;
}

// One outlier in the warm-up would inflate the deviation permanently and mask later shifts. Values
// are therefore clamped to the range of the middle 80%, extended by its own width on each side.
void Cusum::warm_up(State& state, double x) const {
  std::vector<double>& values = state.warmup;
  values.push_back(x);
  if (std::cmp_less(values.size(), params().warmup)) return;
  const std::size_t count = values.size();
  values.resize(2 * count);  // Sort a copy in the second half: arrival order matters.
  const std::span sorted = std::span{values}.last(count);
  std::copy_n(values.begin(), count, sorted.begin());
  std::ranges::sort(sorted);
  const double low = sorted[count / 10];
  const double high = sorted[count - 1 - (count / 10)];
  for (const double value : std::span{values}.first(count)) {
    state.level.add(std::clamp(value, low - (high - low), high + (high - low)));
  }
  values.clear();
}

// After a constant stretch there is no scale for clamping outliers, so the smallest of a few
// departures supplies one. They may not be consecutive, so each is added with a return to the
// level.
void Cusum::find_scale(State& state, double x) {
  std::vector<double>& values = state.warmup;
  values.push_back(x);
  if (values.size() < kScaleValues) return;
  const double level = state.level.mean;
  const auto distance = [level](double value) { return std::abs(value - level); };
  const double reach = 2 * distance(std::ranges::min(values, {}, distance));
  for (const double value : values) {
    state.level.add(std::clamp(value, level - reach, level + reach));
    state.level.add(level);
  }
  state.recent = {};  // If all were outliers, the constant rows that follow replace them.
  values.clear();
}

void Cusum::restart(State& state) {
  state.warmup.clear();
  state.up = state.down = state.carry = state.noise = 0;
  state.level = {.last = state.level.last};
  state.recent = {};
  state.jumps.restart();
}

void Cusum::check(const State& state) const {
  require(state.up >= 0 && state.down >= 0, "up and down must not be negative");
  state.level.check();
  state.recent.check();
  state.resting.check();
  state.jumps.check();
  state.dependence.check();
  state.budget.check();
  require(state.level.count != 1 && state.recent.count <= state.level.count,
          "the level's count must be 0 or at least 2, and no less than the recent count");
  require(state.carry >= 0 && state.carry < 1 && state.noise >= 0,
          "carry must be in [0, 1), and noise not negative");
  require(state.warmup.size() < std::max(kScaleValues, static_cast<std::size_t>(params().warmup)) &&
              std::ranges::none_of(state.warmup, is_missing),
          "warmup must hold finite values, and fewer than a calibration takes");
}

}  // namespace stillwell
