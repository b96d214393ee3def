#include "stillwell/operators/sensor_check.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "decomposition.hpp"
#include "sensor_check_parts.hpp"

namespace stillwell {
namespace sensing {
namespace {

using State = SensorCheck::State;
using Features = SensorCheck::Features;

/// The rows that give the first estimates, and the rows that raise no alarm.
constexpr std::size_t kStartRows = 16;
constexpr std::uint64_t kWarmupRows = 48;

/// The 99th percentiles of Gaussian errors and of their reversals, in mean absolute errors.
constexpr double kGaussianJump = 3.2;
constexpr double kGaussianReversal = 1.85;
/// A jump or a reversal scores 1 at this many times its usual extreme.
constexpr double kJumpLimit = 1.85;
constexpr double kReversalLimit = 2.4;
/// A jump that scores this is no part of the errors' tail.
constexpr double kWildJump = 3;
/// A 99th percentile past this is a heavy tail, which widens the limit for spikes.
constexpr double kHeavyTail = 4.2;
/// A jump of less than this many usual drifts needs up to half as much evidence again.
constexpr double kWander = 1.2;
/// A drift scores 1 at this many times its root mean square.
constexpr double kDriftLimit = 5.2;

/// The outliers on one side, in turn, that make a step.
constexpr double kStepRows = 3;
/// The newest values, whose mean is compared with that of the others to give the drift.
constexpr std::size_t kDriftRows = 24;
/// The calm rows that end an event.
constexpr double kEventRows = 12;

/// Changes this many times smaller than usual, for so many rows, are a lull.
constexpr double kLull = 4;
constexpr double kLullRows = 32;
/// A lull is lasting once it is longer than a long weekend, or at once if it is deep and there has
/// been no other in a week.
constexpr double kLongWeekend = 4.5 * kDay;
constexpr double kDeepLull = 10;

struct Scores {
  double spike = 0;
  double step = 0;
};

double rows_back(const State& state, std::uint64_t rows) {
  return state.past.values[(state.count - rows) % state.past.values.size()];
}

void move_past(SensorCheck::Past& past, double by) {
  for (double& x : past.values) x += by;
  past.fast += by;
  past.slow += by;
}

void remember(State& state, double value) {
  SensorCheck::Past& past = state.past;
  past.values[state.count % past.values.size()] = value;
  past.fast += (value - past.fast) / 4;
  past.slow += (value - past.slow) / 32;
  past.level_rows += 1;
}

/// Makes the first estimates from medians, so that a wild first reading leaves no mark.
void start(State& state) {
  auto values = state.past.values;
  std::array<double, kStartRows> changes{};
  std::size_t count = 0;
  for (std::size_t i = 1; i < kStartRows; ++i) {
    if (values[i] != values[i - 1]) changes[count++] = std::abs(values[i] - values[i - 1]);
  }
  if (count > 0) {
    const double change = detail::decomposition::middle({changes.data(), count});
    state.volatility = {.overall = change, .recent = change, .change = change, .count = 4};
  }
  state.past = {};
  move_past(state.past, detail::decomposition::middle({&values[kStartRows - 3], 3}));
}

void learn(SensorCheck::Predictor& model, const Features& features, double target, double weight) {
  constexpr double kKept = 1 - (1 / kMemoryRows);
  for (std::size_t i = 0; i < features.size(); ++i) {
    Features& products = model.products[i];
    const double weighted = weight * features[i];
    for (std::size_t j = 0; j < features.size(); ++j) {
      products[j] = (kKept * products[j]) + (weighted * features[j]);
    }
    model.targets[i] = (kKept * model.targets[i]) + (weighted * target);
    if (products[i] <= 0) continue;
    const double fitted =
        std::inner_product(products.begin(), products.end(), model.weights.begin(), 0.0);
    model.weights[i] =
        std::clamp(model.weights[i] + ((model.targets[i] - fitted) / products[i]), -2.0, 2.0);
  }
}

/// The hour's factor, smoothed with its neighbours and shrunk a little towards 1.
double hourly_factor(const SensorCheck::Volatility& volatility, std::size_t hour) {
  const auto& by = volatility.hourly;
  const std::size_t size = by.size();
  return 1 + ((by[(hour + size - 1) % size] + (2 * by[hour]) + by[(hour + 1) % size]) / 5);
}

/// The mean absolute error to expect. No prediction is trusted to a twentieth of a usual change.
double usual_error(const SensorCheck::Volatility& volatility, std::size_t hour) {
  const double mean = (0.7 * volatility.overall) + (0.3 * volatility.recent);
  return std::max(mean * hourly_factor(volatility, hour), volatility.change / 20);
}

void learn(SensorCheck::Volatility& volatility, std::size_t hour, double error, double change,
           double interval) {
  const double adjusted = error / hourly_factor(volatility, hour);
  volatility.count = std::min(volatility.count + 1, kMemoryRows / 2);
  volatility.overall += (adjusted - volatility.overall) / volatility.count;
  volatility.recent += (adjusted - volatility.recent) / std::min(volatility.count, kRecentRows);
  volatility.change +=
      (std::min(change, error + (4 * volatility.change)) - volatility.change) / volatility.count;
  const double rate = std::clamp(interval / kHour, 0.02, 1.0) / kHourlyDays;
  double& hourly = volatility.hourly[hour];
  hourly += rate * (std::min(ratio(error, volatility.overall), 20.0) - 1 - hourly);
}

/// The 99th percentile, but raised while it rests on few rows.
double usual_extreme(const SensorCheck::Tail& tail, double gaussian) {
  return (gaussian + tail.excess) * (1 + (20 / (tail.count + 10)));
}

/// How much wider a spike's limit is, because the errors' tail falls off as a power.
double heaviness(const SensorCheck::Tail& jumps) {
  const double weight = (kGaussianJump + jumps.excess) / kHeavyTail;
  return std::clamp(weight * weight, 1.0, 3.0);
}

/// Predicts the reading and scores its error, as a jump and as the reversal of the last error.
/// Then learns, with the prediction in place of an outlier.
Scores error_scores(State& state, const Reading& reading, double threshold) {
  SensorCheck::Past& past = state.past;
  const double last = rows_back(state, 1);
  const Features features{reading.season_change, last - rows_back(state, 2),
                          rows_back(state, 2) - rows_back(state, 3), last - past.fast,
                          last - past.slow};
  const double predicted =
      std::inner_product(features.begin(), features.end(), state.predictor.weights.begin(), last);
  const double miss = reading.value - predicted;
  const double usual = usual_error(state.volatility, reading.hour);
  // A repeated reading is judged only as part of a run, unless it repeats an outlier.
  const bool is_judged = reading.change != 0 || state.outliers != 0;
  const double size = is_judged ? ratio(std::abs(miss), usual * reading.stretch) : 0;
  const double extreme = kJumpLimit * usual_extreme(state.jumps, kGaussianJump);
  const double limit =
      std::clamp(kWander * ratio(std::sqrt(past.drift), usual), extreme, 1.5 * extreme);
  const double jump = size / limit;
  const double returned = miss * state.error < 0 ? std::min(size, std::abs(state.error)) : 0;
  const double reversal =
      returned / (kReversalLimit * usual_extreme(state.reversals, kGaussianReversal));
  const bool continues = miss * state.outliers > 0 && jump > threshold / 2;
  const bool is_outlier = continues || (jump > threshold && reversal <= threshold);

  if (reading.change != 0 && !continues) {
    const double error = usual > 0 ? std::min(size, limit) * usual : std::abs(miss);
    learn(state.volatility, reading.hour, error, std::abs(reading.change), state.interval);
  }
  // A burst of wild errors counts once in the tails, or garbage would widen them for long.
  if (reading.change != 0 && !continues && (state.event <= 0 || jump < kWildJump)) {
    learn_percentile(state.jumps, kGaussianJump, size);
    learn_percentile(state.reversals, kGaussianReversal, returned);
  }
  if (reading.change != 0 && state.outliers == 0 && reading.stretch < 1.5) {
    const double surprise = std::max({3.0, size, std::abs(state.error)});
    learn(state.predictor, features, reading.value - last, 9 / (surprise * surprise));
  }

  Scores scores{.spike = std::max(jump, reversal) / heaviness(state.jumps)};
  state.error = is_outlier ? 0 : std::copysign(size, miss);
  if (!continues) state.outliers = 0;
  if (is_outlier) state.outliers += std::copysign(1.0, miss);
  const bool is_step = std::abs(state.outliers) >= kStepRows;
  if (is_step) scores = {.step = 2 * jump};
  // The level is also new if only a gap or the end of a stuck run excuses the error.
  if (is_step || state.stuck || (!is_outlier && jump * reading.stretch > threshold)) {
    state.outliers = 0;
    past.level_rows = 0;
    move_past(past, miss);
  }
  remember(state, state.outliers == 0 ? reading.value : predicted);
  return scores;
}

/// Finds a step that is too small to show in one row. It waits until all values are of one level.
double drift_score(State& state, std::size_t hour, double threshold) {
  SensorCheck::Past& past = state.past;
  const std::size_t size = past.values.size();
  if (past.level_rows < static_cast<double>(size)) return 0;
  double newer = 0;
  for (std::size_t i = 0; i < kDriftRows; ++i) newer += rows_back(state, i);
  const double older = std::accumulate(past.values.begin(), past.values.end(), 0.0) - newer;
  const double drift = ((newer / kDriftRows) - (older / static_cast<double>(size - kDriftRows))) /
                       std::max(1.0, hourly_factor(state.volatility, hour));
  // Independent errors alone give the drift a deviation of 0.3 mean absolute errors.
  const double usual = std::max(
      {std::sqrt(past.drift), 0.3 * state.volatility.overall, state.volatility.change / 50});
  const bool is_known = past.drift_count >= static_cast<double>(size);
  const double limit = kDriftLimit * usual * (1 + (100 / (past.drift_count + 10)));
  const double score = is_known ? ratio(std::abs(drift), limit) : 0;
  const double square = is_known ? std::min(drift * drift, 12 * usual * usual) : drift * drift;
  past.drift_count = std::min(past.drift_count + 1, 2 * kMemoryRows);
  past.drift += (square - past.drift) / past.drift_count;
  if (score > threshold) past.level_rows = 0;
  return score;
}

/// Forgets all that was learnt of the errors, as at the start of the series.
void forget_scales(State& state) {
  State fresh;
  fresh.clock = state.clock;
  fresh.seasons = std::move(state.seasons);
  fresh.repeats = state.repeats;
  fresh.lull.seen = state.lull.seen;
  state = std::move(fresh);
}

/// Garbage and a corrected unit leave a lull, but so may each night or weekend.
bool is_lasting_lull(State& state, double change) {
  SensorCheck::Lull& lull = state.lull;
  if (change == 0) return false;
  const double usual = std::max(state.volatility.change, state.volatility.overall);
  if (lull.evidence == 0) {
    lull = {0, state.time, change, lull.seen, state.time - lull.seen < 8 * kDay};
  }
  const double share = std::min(ratio(change, usual), 1.0);
  lull.evidence = std::clamp(lull.evidence + 1 - (kLull * share), 0.0, kLullRows);
  lull.change += (change - lull.change) / 8;
  if (lull.evidence < kLullRows) return false;
  lull.seen = state.time;
  return state.time - lull.start > kLongWeekend ||
         (!lull.recurs && usual > kDeepLull * lull.change);
}

/// Describes a reading against the last, and makes it the last.
Reading take_reading(State& state, double x, double now, double season) {
  if (state.count == 0) {
    state.reading = x;
    state.time = now;
  }
  const double gap = std::abs(now - std::exchange(state.time, now));
  if (state.interval == 0) state.interval = gap;
  // The 3/4 power lies between a random walk's growth and a smooth curve's.
  const double root = std::sqrt(std::max(1.0, ratio(gap, state.interval)));
  const double rows = std::min(static_cast<double>(state.count) + 1, 32.0);
  state.interval += (std::min(gap, 4 * state.interval) - state.interval) / rows;
  const double hours = std::floor(now / kHour);
  return {.value = x - season,
          .change = x - std::exchange(state.reading, x),
          .season_change = season - std::exchange(state.season, season),
          .stretch = root * std::sqrt(root),
          .hour = static_cast<std::size_t>(hours - (24 * std::floor(hours / 24)))};
}

}  // namespace
}  // namespace sensing

const Declaration<SensorCheck::Params>& SensorCheck::declaration() {
  static const auto declared =
      Declaration<Params>("sensor_check", "Finds spikes, steps and stuck values, with no tuning.")
          .param("threshold", &Params::threshold, above(0),
                 "The score that counts as a fault. Higher gives fewer alarms.")
          .evolves()
          .output("score",
                  "The strongest evidence of a fault, from 0; 0 for the first 48 rows, and for 48 "
                  "after a change of scale.")
          .output("alarm",
                  "True on the first row of a fault. Within 12 rows of a spike or a step, another "
                  "needs half as high a score again.")
          .output("spike",
                  "True for a reading far from its prediction, or for the return from a smaller "
                  "spike. The first two rows of a sharp step cannot be told from spikes.")
          .output("step", "True on the row that shows a change of level to be lasting.")
          .output("stuck", "True while the reading has been the same for too long.")
          .details(
              "It is for a physical or business series with times. The daily and weekly seasons "
              "are learnt as in seasonal, in local time, and each reading is predicted from them "
              "and from the last readings by least squares. The error is measured against the "
              "usual one, lately and at that hour, and the limit is about twice the 99th "
              "percentile of such errors, and for spikes up to three times wider again in a series "
              "with heavy tails. One error "
              "past the limit is a spike, as are two smaller ones in opposite directions. Three "
              "on one side are a step, as is an unusual difference between the means of the last "
              "24 rows and the 72 before. A run of equal readings is measured by the changes that "
              "were to be expected, and is stuck if that is far more than in the series' other "
              "runs. At the value where the series mostly rests, that goes by the hour. So nights "
              "without sun and days without rain are learnt to be normal. When the scale of the "
              "series changes for good, as after garbage or a corrected unit, the errors are "
              "learnt again from the start. A sharp "
              "edge that recurs daily or weekly raises alarms until it has been seen twice. A "
              "missing value gives missing outputs, and a larger error is allowed after a gap. "
              "State: 15 KB for hourly rows, and at most 52 KB.")
          .example({});
  return declared;
}

SensorCheck::SensorCheck(Params given)
    : OperatorBase(given), plan_{.periods = {sensing::kDay, 7 * sensing::kDay}, .resolution = 96} {}

SensorCheck::Output SensorCheck::update(State& state, double x, Time time) const {
  const double now = state.clock.advance(time);
  if (is_missing(x)) return {};
  x = std::clamp(x, -detail::kLargestReading, detail::kLargestReading);
  const double threshold = params().threshold;
  const bool follows_outlier = state.outliers != 0;
  const auto reading = sensing::take_reading(state, x, now, state.seasons.at(plan_, now));
  sensing::Scores scores;
  if (state.count < sensing::kStartRows) {
    state.past.values[state.count] = reading.value;
  } else {
    if (state.count == sensing::kStartRows) sensing::start(state);
    scores = sensing::error_scores(state, reading, threshold);
    if (reading.change != 0) {
      scores.step = std::max(scores.step, sensing::drift_score(state, reading.hour, threshold));
    }
  }
  const double stuck = sensing::stuck_score(state, reading);
  using enum detail::Seasons::Learnt;
  const auto learnt = state.seasons.add(plan_, now, x);
  if (learnt != Nothing) {
    const double season = state.seasons.at(plan_, now);
    sensing::move_past(state.past, std::exchange(state.season, season) - season);
  }
  ++state.count;
  if (sensing::is_lasting_lull(state, std::abs(reading.change))) {
    if (state.seasons.fit.roughness > sensing::kLull * state.lull.change) state.seasons = {};
    sensing::forget_scales(state);
  }
  if (learnt == NewRegime) sensing::forget_scales(state);
  if (state.count <= sensing::kWarmupRows) return {0, false, false, false, false};

  const double fault = std::max(scores.spike, scores.step);
  const bool was_stuck = std::exchange(state.stuck, stuck > threshold);
  const bool is_new = state.event <= 0 || (fault > 1.5 * threshold && !follows_outlier);
  state.event = fault > threshold ? sensing::kEventRows : std::max(0.0, state.event - 1);
  return {.score = std::max(fault, stuck),
          .alarm = !was_stuck && (state.stuck || (fault > threshold && is_new)),
          .spike = scores.spike > threshold,
          .step = scores.step > threshold,
          .stuck = state.stuck};
}

void SensorCheck::check(const State& state) const {
  state.clock.check();
  state.seasons.check(plan_);
  require(state.count > sensing::kStartRows || std::ranges::none_of(state.past.values, is_missing),
          "the first values must be numbers");
}

}  // namespace stillwell
