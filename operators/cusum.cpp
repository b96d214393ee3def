#include "stillwell/operators/cusum.hpp"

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
          .output("score",
                  "The larger of the two sums, in standard deviations; 0 while warming up.")
          .output("alarm", "True on the row whose score passes the threshold.")
          .details(
              "Each value is standardised by the mean and standard deviation of those since the "
              "last alarm, so the data's unit does not matter. Wild values are pulled in before "
              "they are learnt from. An alarm starts the calibration afresh, so a shift gives one "
              "alarm; with a given mean and std, alarms recur while the shift lasts. It takes rows "
              "as independent, so give it raw values or a filter's innovation: a smoother's output "
              "raises false alarms. State: 41 bytes, and 8 for each row of a warm-up.")
          .example({})
          .example({{"warmup", 5}, {"threshold", 4}})
          .example({{"mean", 0}, {"std", 1}, {"threshold", 5}});
  return declared;
}

Cusum::Cusum(Params params) : OperatorBase(params) {
  if (params.mean.has_value() != params.std.has_value()) {
    refuse("give both mean and std, or neither");
  }
  if (params.clip <= params.drift) refuse("clip must be more than drift, or no row adds evidence");
}

// One wild value among the first would inflate the deviation for good, and so deafen the detector.
// Values are therefore held within one spread of the middle 80%.
void Cusum::warm_up(State& state, double x) const {
  std::vector<double>& values = state.warmup;
  values.push_back(x);
  if (std::cmp_less(values.size(), params().warmup)) return;
  std::ranges::sort(values);
  const double low = values[values.size() / 10];
  const double high = values[values.size() - 1 - (values.size() / 10)];
  for (const double value : values) {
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
  state.up = state.down = state.mean = state.squares = 0;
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
  require(state.warmup.size() < std::max(kScaleValues, static_cast<std::size_t>(params().warmup)) &&
              std::ranges::none_of(state.warmup, is_missing),
          "warmup must hold finite values, and fewer than a calibration takes");
}

}  // namespace stillwell
