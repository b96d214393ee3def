#include "stillwell/operators/cusum.hpp"

#include <span>
#include <utility>

namespace stillwell {

const Declaration<Cusum::Params>& Cusum::declaration() {
  static const auto declared =
      Declaration<Params>("cusum", "Detects a lasting rise or fall of the level.")
          .param("drift", &Params::drift, at_least(0),
                 "What each row's evidence is lessened by, in standard deviations: half the "
                 "smallest shift that matters.")
          .param("threshold", &Params::threshold, above(0), "The score that raises an alarm.")
          .param("clip", &Params::clip, above(0),
                 "The most standard deviations that one row counts for, so that a lone spike is "
                 "no alarm.")
          .param("warmup", &Params::warmup, at_least(2).at_most(1'000'000),
                 "The rows to calibrate on, at the start and after each alarm.")
          .param("mean", &Params::mean, "A known level, in place of calibration. Give std too.")
          .param("std", &Params::std, above(0), "A known standard deviation. Give mean too.")
          .param(
              "autocorrelation", &Params::autocorrelation, at_least(0).below(1),
              "How much of each value's departure from the mean carries over to the next; 0 "
              "takes rows as independent. Unless given it is calibrated, or 0 with a known mean.")
          .output("score",
                  "The larger of the two sums, in standard deviations; 0 while warming up.")
          .output("alarm", "True on the row whose score passes the threshold.")
          .details(
              "Each value is standardised by the mean and standard deviation of those since the "
              "last alarm, so the data's unit does not matter. Wild values are pulled in before "
              "they are learnt from. An alarm starts the calibration afresh, so a shift gives one "
              "alarm; with a given mean and std, alarms recur while the shift lasts. If values "
              "follow from those before, as a slow sensor's or a smoother's do, the sums take only "
              "what the last value did not predict, and a shift must be that much larger to be "
              "found. State: 73 bytes, and 8 for each row of a warm-up.")
          .example({})
          .example({{"warmup", 5}, {"threshold", 4}})
          .example({{"mean", 0}, {"std", 1}, {"threshold", 5}})
          .example({{"mean", 0}, {"std", 1}, {"autocorrelation", 0.5}});
  return declared;
}

Cusum::Cusum(Params params) : OperatorBase(params) {
  if (params.mean.has_value() != params.std.has_value()) {
    refuse("give both mean and std, or neither");
  }
  if (params.clip <= params.drift) refuse("clip must be more than drift, or no row adds evidence");
}

// The autocorrelation is von Neumann's estimate, if that is more than chance would give. Few values
// show less of it than there is, by about (1 + 3r) / n.
void Cusum::calibrate(State& state) const {
  constexpr double kStandardErrors = 2.5;
  const auto n = static_cast<double>(state.count);
  double r = 1 - (state.steps / (2 * state.squares));
  const bool is_real = r > 0 && r * r * n > kStandardErrors * kStandardErrors;
  r = is_real ? std::min(r + ((1 + (3 * r)) / n), 1 - (1 / n)) : 0;
  r = state.carry = params().autocorrelation.value_or(r);
  state.noise = std::sqrt((((1 - r) * (1 - r) * state.squares) + (r * state.steps)) / (n - 1));
}

double Cusum::against_known(State& state, double x, double mean, double std) const {
  const double r = params().autocorrelation.value_or(0);
  const double last = std::exchange(state.last, x);
  if (r == 0 || is_missing(last)) return (x - mean) / std;
  return ((x - mean) - (r * (last - mean))) / (std * std::sqrt(1 - (r * r)));
}

// One wild value among the first would inflate the deviation for good, and so deafen the detector.
// Values are therefore held within one spread of the middle 80%.
void Cusum::warm_up(State& state, double x) const {
  std::vector<double>& values = state.warmup;
  values.push_back(x);
  if (std::cmp_less(values.size(), params().warmup)) return;
  const std::size_t count = values.size();
  values.resize(2 * count);  // The second half is room to sort in, since their order matters.
  const std::span sorted = std::span{values}.last(count);
  std::copy_n(values.begin(), count, sorted.begin());
  std::ranges::sort(sorted);
  const double low = sorted[count / 10];
  const double high = sorted[count - 1 - (count / 10)];
  for (const double value : std::span{values}.first(count)) {
    learn(state, std::clamp(value, low - (high - low), high + (high - low)));
  }
  values.clear();
}

// After a flat stretch there is no scale to pull a wild value in by. The smallest of a few
// departures gives one.
void Cusum::find_scale(State& state, double x) {
  std::vector<double>& values = state.warmup;
  values.push_back(x);
  if (values.size() < kScaleValues) return;
  const double level = state.mean;
  const auto distance = [level](double value) { return std::abs(value - level); };
  const double reach = 2 * distance(std::ranges::min(values, {}, distance));
  for (const double value : values) learn(state, std::clamp(value, level - reach, level + reach));
  values.clear();
}

void Cusum::restart(State& state) {
  state.warmup.clear();
  state.up = state.down = state.mean = state.squares = state.steps = 0;
  state.carry = state.noise = 0;
  state.count = 0;
}

Value Cusum::derived(const State& state) const {
  return Value::object({{"std", state.count == 0 ? kMissing : deviation(state)}});
}

void Cusum::check(const State& state) const {
  require(state.up >= 0 && state.down >= 0, "up and down must not be negative");
  require(state.count == 0 || state.count >= 2, "count must be 0, or at least 2");
  require(!is_missing(state.mean) && !is_missing(state.squares) && state.squares >= 0,
          "mean and squares must be finite, and squares not negative");
  require(
      !is_missing(state.steps) && state.steps >= 0 && (state.count == 0 || !is_missing(state.last)),
      "steps must be finite and not negative, and a calibration must have a last value");
  require(state.carry >= 0 && state.carry < 1 && state.noise >= 0,
          "carry must be in [0, 1), and noise not negative");
  require(state.warmup.size() < std::max(kScaleValues, static_cast<std::size_t>(params().warmup)) &&
              std::ranges::none_of(state.warmup, is_missing),
          "warmup must hold finite values, and fewer than a calibration takes");
}

}  // namespace stillwell
