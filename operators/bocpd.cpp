// The model. Before each row, a new segment begins with probability `hazard`. Let m and s be the
// mean and standard deviation of the recent values.
//
// - A segment's first value is Cauchy(m, s), and is all that is known of its level.
// - Its values are a level, with probability `trend` a slope too, and Gaussian AR(1) noise. The
//   innovations' variance has a conjugate prior scaled by s, and the slope a Gaussian one scaled by
//   the noise, so the next value's density is a mixture of two Student's t.
// - All segments share the noise's autocorrelation, which is learnt from the likeliest run's
// errors.
//
// Real series break that model in four ways, and each would pass for a change:
//
// - Outliers. A run does not learn from a value that is better explained as a Cauchy outlier, and
//   every run's density is raised by the best one times `outliers`, or times their recent share if
//   that is more. One row's evidence is thereby bounded, so it takes several to overcome the
//   hazard.
// - Heavy or skewed tails, between whose extremes lie calm stretches. The more the squared
//   innovations vary, the less a run's noise may fall below the likeliest run's.
// - Other dependence, by which rows repeat each other's evidence. Densities are raised to the power
//   of one over the innovations' long-run variance.
// - Values on a grid, whose repeats look like a segment with no noise. Neither s nor the noise is
//   taken to be less than rounding alone can cause. The smallest of the recent moves stands for the
//   grid's step; off a grid it is too small to matter.
//
// Exact ties are common on a grid, and among runs that all mispredict a value. Rounding depends on
// the data's unit and offset, so it must not break ties: see `negligible` and `kTie`.

#include "stillwell/operators/bocpd.hpp"

#include <cmath>
#include <cstddef>
#include <limits>
#include <numbers>
#include <span>
#include <utility>

#include "bocpd_segment.hpp"

namespace stillwell {
namespace {

using Run = Bocpd::Run;
namespace segment = detail::segment;

/// Each row of the noise prior has this fraction of the recent variance.
constexpr double kNoiseShare = 0.15;
/// The noise floor in grid steps: the noise of a level halfway between two grid points.
constexpr double kMinNoise = 0.5;
/// The persistence starts as if from this many independent rows, and averages at most so many.
constexpr double kCalmRows = 10;
constexpr double kPersistenceRows = 2000;
/// In a short series, changes cannot be told from dependence. So the autocorrelation and the
/// long-run variance are trusted in full only after this many rows.
constexpr double kCarryRows = 1000;
constexpr double kTemperingRows = 2000;
/// Errors wait at most this many rows to be learnt from.
constexpr std::int64_t kMostWaiting = 32;
/// On steady noise, the rate of alarms is about this times the hazard over the threshold's odds.
constexpr double kAlarmsPerHazard = 0.2;
/// An alarm may date its change too early, so this fraction of the rows since stays unreported.
constexpr double kOpenShare = 1.0 / 3;

/// A spread this small relative to the mean is treated as rounding error.
constexpr double kRounding = 0x1p-44;
/// A difference this small relative to the spread is treated as rounding error.
constexpr double kNegligible = 0x1p-20;
/// Probabilities within this factor are equal, and the oldest such run is chosen.
constexpr double kTie = 1 + 0x1p-10;
/// The spread used for a constant series. Its square does not underflow.
constexpr double kSmallest = 1e-140;
constexpr std::int64_t kMaxRunAge = std::int64_t{1} << 62;

/// Grows from 0 to 1 over a key's first `rows` rows.
double trust(const Bocpd::State& state, double rows) {
  const double share = std::min(1.0, static_cast<double>(state.dependence.level.count) / rows);
  return share * share;
}

/// The autocorrelation, from that of the errors' signs by the arcsine law. In a young series, short
/// runs absorb much of a strong autocorrelation, which the gain makes up for, and one unreported
/// change can cause a weak one, which the exponent shrinks. The constants are fitted by simulation.
double carry_of(const Bocpd::State& state) {
  const double trusted = trust(state, kCarryRows);
  const double of_signs = std::clamp(std::lerp(1.6, 1.15, trusted) * state.persistence, 0.0, 1.0);
  const double carry = std::sin(std::numbers::pi / 2 * of_signs);
  return std::min(std::pow(carry, std::lerp(2.5, 1.0, trusted)), std::lerp(0.9, 0.97, trusted));
}

/// The exponent of a row's likelihood. The noise floor already allows for much of what the squares
/// show, so they count by half.
double power_of(const Bocpd::State& state) {
  return 1 / std::lerp(1.0, state.dependence.factor(0.5), trust(state, kTemperingRows));
}

/// A run's likelihood, from its density over the best one. Only a part of a small `power` applies
/// to the floor that outliers set, so that a huge change is soon found in any series.
double tempered(double ratio, double outliers, double power) {
  constexpr double kLeast = 1.0 / 3;
  if (power < kLeast) return std::cbrt(std::pow(ratio, power / kLeast) + outliers);
  return power < 1 ? std::pow(ratio + outliers, power) : ratio + outliers;
}

void learn(Bocpd::Spread& spread, double x) {
  const double before = x - spread.mean;
  spread.mean += before / static_cast<double>(++spread.count);
  spread.squares += before * (x - spread.mean);
}

double deviation(const Bocpd::Spread& spread) {
  return spread.count < 2 ? 0 : std::sqrt(spread.squares / static_cast<double>(spread.count - 1));
}

/// The largest difference from `x` that may be rounding alone, among values that vary by `scale`.
double negligible(double scale, double x) {
  return std::max(kNegligible * scale, kRounding * std::abs(x));
}

/// `runs` must not be empty.
const Run& likeliest_run(std::span<const Run> runs) {
  const double most = std::ranges::max_element(runs, {}, &Run::probability)->probability;
  return *std::ranges::find_if(runs,
                               [&](const Run& run) { return run.probability * kTie >= most; });
}

bool within(double x, double low, double high) { return x >= low && x <= high; }
bool is_squares(double x) { return x >= 0 && !is_missing(x); }

}  // namespace

const Declaration<Bocpd::Params>& Bocpd::declaration() {
  static const auto declared =
      Declaration<Params>("bocpd",
                          "Detects a change of level, trend or noise, and says when it happened.")
          .param("hazard", &Params::hazard, at_least(1e-100).below(1),
                 "The prior probability of a change at each row.")
          .evolves()
          .param("threshold", &Params::threshold, above(0).below(1),
                 "The score that raises an alarm.")
          .evolves()
          .param("min_size", &Params::min_size, detail::kWindowRows,
                 "The rows that a segment must last to be reported, and the fewest between two "
                 "reported changes.")
          .param("trend", &Params::trend, at_least(0).at_most(1),
                 "The prior probability that a segment has a slope. With 0, a steady rise is a "
                 "series of changes.")
          .param("outliers", &Params::outliers, at_least(1e-100).below(1),
                 "The least share of values taken to be wild. One row moves the odds of a "
                 "change by at most about its inverse.")
          .param("memory", &Params::memory, at_least(2).at_most(detail::kMaxWindowRows),
                 "Changes are judged against the spread of the last one to two times this many "
                 "rows.")
          .param("max_runs", &Params::max_runs, at_least(4).at_most(100'000),
                 "How many run lengths are kept: the newest quarter, and the likeliest others.")
          .param("false_alarm_rate", &Params::false_alarm_rate, detail::kFalseAlarmRate,
                 detail::kFalseAlarmRateHelp)
          .evolves()
          .output("score", "The probability of a change that no alarm has reported yet.")
          .output("alarm", "True on the row whose score passes the threshold.")
          .output("age",
                  "Rows since the current segment's likeliest first row, whose age is 0. With an "
                  "alarm, rows since the change that it reports. Missing rows do not count.")
          .details(
              "Bayesian online change point detection (Adams and MacKay). Each segment is a level, "
              "perhaps a slope, and autocorrelated noise of unknown size. The prior is scaled by "
              "the spread of recent values, so the data's unit does not matter. The "
              "autocorrelation and the tails are learnt from the series, and lone outliers are "
              "passed over. That takes about a thousand rows, in which very smooth noise may raise "
              "a "
              "false alarm and a small shift may pass for a slope. The noise counts as at least "
              "half the smallest recent move, so a streak in flags or counts is no change. After a "
              "large change, much smaller ones are hard to see for up to twice memory rows. Values "
              "beyond 1e120 count as 1e120. A row costs time in proportion to max_runs. State: "
              "about 900 bytes, and 88 a run: 3 kB by default.")
          .example({})
          .example({{"false_alarm_rate", 0.01}, {"max_runs", 8}})
          .example({{"hazard", 0.02}, {"min_size", 1}, {"memory", 20}, {"max_runs", 4}})
          .example({{"trend", 0}, {"max_runs", 8}});
  return declared;
}

Bocpd::Bocpd(Params params) : OperatorBase(params) {
  if (params.false_alarm_rate && params.threshold != Params{}.threshold) {
    refuse("give threshold or false_alarm_rate, not both");
  }
}

// A median of three rejects a lone spike without needing a scale estimate. Restarting the estimate,
// unlike exponential decay, forgets a value of any magnitude in a fixed number of rows.
void Bocpd::learn_spread(State& state, double x) const {
  std::vector<double>& recent = state.recent;
  const double step = recent.empty() ? 0 : std::abs(x - recent.back());
  if (step > negligible(deviation(state.spread), x)) {
    for (Bocpd::Spread* spread : {&state.spread, &state.next_spread}) {
      if (spread->step == 0 || step < spread->step) spread->step = step;
    }
  }
  if (recent.size() == 2) {
    const auto [low, high] = std::minmax(recent[0], recent[1]);
    const double median = std::clamp(x, low, high);
    learn(state.spread, median);
    learn(state.next_spread, median);
    if (state.next_spread.count == params().memory) {
      if (state.next_spread.step == 0) state.next_spread.step = state.spread.step;
      state.spread = std::exchange(state.next_spread, {});
    }
    recent.erase(recent.begin());
  }
  recent.push_back(x);
}

// All runs use the current spread for their prior. If each run kept its initial spread, a run could
// win a flat stretch merely because it began at a calmer time.
void Bocpd::weigh_runs(State& state, double x) const {
  const Params& p = params();
  const double centre = state.spread.count > 0 ? state.spread.mean : x;
  const double least_noise = kMinNoise * state.spread.step;
  const double scale =
      std::max({deviation(state.spread), least_noise, kRounding * std::abs(centre), kSmallest});
  const double z = (x - centre) / scale;
  const double as_first =
      std::max(std::numbers::inv_pi / (scale * (1 + (z * z))), std::numeric_limits<double>::min());
  // Read before `learn_error`, so that all three depend only on earlier rows.
  const double outliers = std::max(p.outliers, state.outlier_share);
  const double power = power_of(state);
  const double carry = carry_of(state);
  segment::Setting now{
      .x = x,
      .last = state.recent.front(),
      .carry = carry,
      .prior_squares = segment::kPriorRows * kNoiseShare * scale * scale * (1 - (carry * carry)),
      .least_noise = least_noise,
      .as_outlier = p.outliers * as_first};
  const Run* leader = state.runs.empty() ? nullptr : &likeliest_run(state.runs);
  if (leader != nullptr) {
    const double share = std::min(1.0, 2 * (1 - (1 / state.dependence.spread.factor())));
    now.least_noise = std::max(least_noise, share * segment::noise_of(*leader, now.prior_squares));
  }

  double best = as_first;
  for (Run& run : state.runs) {
    const Error error = segment::advance(run, now);
    if (&run == leader) learn_error(state, error, run.density <= now.as_outlier);
    best = std::max(best, run.density);
    run.probability *= 1 - p.hazard;
  }
  state.runs.push_back({.probability = p.hazard,
                        .flat = 1 - p.trend,
                        .trend = p.trend,
                        .mean = x,
                        .density = as_first});

  double total = 0;
  for (Run& run : state.runs) {
    run.probability *= tempered(run.density / best, outliers, power);
    total += run.probability;
  }
  for (Run& run : state.runs) run.probability /= total;
}

void Bocpd::learn_error(State& state, Error error, bool outlier) const {
  state.waiting.reserve(kMostWaiting + 1);
  state.waiting.push_back(error);
  // A young series cannot afford to wait.
  if (std::ssize(state.waiting) > std::min(kMostWaiting, state.dependence.level.count / 16)) {
    const auto [sign, score] = state.waiting.front();
    state.waiting.erase(state.waiting.begin());
    state.dependence.level.add(score);
    state.dependence.spread.add(score * score / std::numbers::sqrt2);
    const double rows =
        std::min(static_cast<double>(state.dependence.level.count), kPersistenceRows);
    state.persistence += ((sign * state.sign) - state.persistence) / (rows + kCalmRows);
    state.sign = sign;
  }
  state.outlier_share +=
      ((outlier ? 1 : 0) - state.outlier_share) / static_cast<double>(params().memory);
}

double Bocpd::threshold(const State& state) const {
  const Params& p = params();
  if (!p.false_alarm_rate) return p.threshold;
  const double odds =
      kAlarmsPerHazard * p.hazard / *p.false_alarm_rate * std::exp(state.budget.correction);
  return odds / (1 + odds);
}

Bocpd::Output Bocpd::report(State& state) const {
  const Params& p = params();
  ++state.unreported;
  const auto first =
      std::ranges::find_if(state.runs, [&](const Run& run) { return run.age < state.unreported; });
  const auto last = std::find_if(first, state.runs.end(),
                                 [&](const Run& run) { return run.age + 1 < p.min_size; });
  const std::span<const Run> changes{first, last};
  double score = 0;
  for (const Run& run : changes) score = std::min(score + run.probability, 1.0);
  if (score <= threshold(state)) {
    return {score, false, static_cast<double>(likeliest_run(state.runs).age)};
  }
  const Run& change = likeliest_run(changes);
  const auto age = static_cast<double>(change.age);
  state.waiting.erase(state.waiting.end() - std::min(std::ssize(state.waiting), change.age + 1),
                      state.waiting.end());
  state.unreported =
      std::min(change.age + 1 - p.min_size, static_cast<std::int64_t>(kOpenShare * age));
  return {score, true, age};
}

// The newest runs are never pruned, since they have had no time to gather evidence.
void Bocpd::prune(State& state) const {
  std::vector<Run>& runs = state.runs;
  if (std::ssize(runs) <= params().max_runs) return;
  const auto spared = runs.end() - (params().max_runs / 4);
  const double least =
      std::ranges::min_element(runs.begin(), spared, {}, &Run::probability)->probability;
  runs.erase(
      std::ranges::find_if(runs, [&](const Run& run) { return run.probability <= least * kTie; }));
}

Value Bocpd::derived(const State& state) const {
  if (state.runs.empty()) return Value::object({{"level", kMissing}, {"slope", kMissing}});
  const Run& run = likeliest_run(state.runs);
  const double rise = run.trend * segment::slope(run);
  return Value::object({{"level", run.mean + (rise * segment::lead(run))}, {"slope", rise}});
}

void Bocpd::check(const State& state) const {
  const Params& p = params();
  const auto is_value = [](double x) { return std::abs(x) <= 2 * kLargest; };
  require(std::ssize(state.runs) <= p.max_runs, "there must be at most max_runs runs");
  std::int64_t older = kMaxRunAge;
  for (const Run& run : state.runs) {
    require(run.age >= 0 && run.age < older, "runs must be oldest first, with no negative age");
    require(within(run.probability, 0, 1) && within(run.flat, 0, 1) && within(run.trend, 0, 1),
            "a run's probability, flat and trend must be in [0, 1]");
    require(run.count >= 1 && run.count <= run.age + 1 &&
                within(run.mean_age, 0, static_cast<double>(run.age)),
            "a run's count must be in [1, age + 1], and its mean_age in [0, age]");
    require(is_squares(run.age_squares) && is_squares(run.flat_squares) &&
                is_squares(run.trend_squares),
            "a run's squares must be finite and not negative");
    require(is_value(run.mean) && is_value(segment::slope(run) / 4),
            "a run's mean and slope must be within about 1e120 of 0");
    older = run.age;
  }
  require(state.unreported >= -p.min_size && state.unreported < kMaxRunAge,
          "unreported must be in [-min_size, 2^62)");
  require(state.next_spread.count >= 0 && state.next_spread.count < p.memory &&
              (state.spread.count == state.next_spread.count ||
               state.spread.count == state.next_spread.count + p.memory),
          "next_spread's count must be in [0, memory), and spread's the same or memory more");
  for (const Bocpd::Spread& spread : {state.spread, state.next_spread}) {
    require(is_value(spread.mean) && is_squares(spread.squares),
            "a spread's mean must be within 1e120 of 0, and its squares finite and not negative");
    require(within(spread.step, 0, 4 * kLargest), "a spread's step must be in [0, 4e120]");
  }
  require(state.recent.size() <= 2 && std::ranges::all_of(state.recent, is_value),
          "recent must hold at most two values, within 1e120 of 0");
  require(within(state.sign, -1, 1) && within(state.persistence, -1, 1),
          "sign and persistence must be in [-1, 1]");
  require(within(state.outlier_share, 0, 1), "outlier_share must be in [0, 1]");
  const auto is_bounded = [](const Error& error) {
    return std::abs(error.sign) <= 1 && std::abs(error.innovation) <= segment::kMostInnovation;
  };
  require(
      std::ssize(state.waiting) <= kMostWaiting && std::ranges::all_of(state.waiting, is_bounded),
      "waiting must hold at most 32 errors, with signs within 1 and innovations within 4");
  state.dependence.check();
  state.budget.check();
}

}  // namespace stillwell
