#include "stillwell/operators/zscore.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace stillwell {
namespace {

using detail::check_window;
using detail::DecayRule;
using detail::EwMoments;
using detail::expire;
using detail::kMadToStd;
using detail::median_of;
using detail::newest;
using detail::SortedValues;
using detail::Spread;
using detail::window_capacity;
using detail::window_min_periods;

constexpr double kLargest = std::numeric_limits<double>::max();
constexpr std::int64_t kRobustRows = 200;
/// On Gaussian values, the MAD of n is as sure as the standard deviation of 0.37 n.
constexpr double kMadEfficiency = 0.37;
/// A score below this ends an alarm.
constexpr double kCalmScore = 1.5;
/// So many equal values are no chance tie.
constexpr double kFlatCount = 16;
/// A row far from the level adds 1 to the unrest, and any other takes this away.
constexpr double kUnrestDrift = 0.25;
constexpr double kUnrestLimit = 8;

/// The score that is as rare as `threshold` would be if the mean and standard deviation were known,
/// when they come from `count` values. It is Wallace's approximation to Student's quantile.
double widened(double threshold, double count) {
  const double freedom = count - 1;
  if (freedom <= 0.5) return kLargest;
  return std::sqrt(freedom * std::expm1(threshold * threshold / (freedom - 0.5)) *
                   (1 + (1 / count)));
}

/// Finds shifts of about 3 standard deviations or more. No trend reaches the drift, since a
/// straight line's last value scores under 2. The evidence for a shift is a log likelihood, as is
/// the square of a score, so its threshold grows with that square.
Cusum shift_detector(double threshold) {
  return Cusum{{.drift = 2,
                .threshold = std::max(8.0, threshold * threshold / 3),
                .clip = 4,
                .autocorrelation = 0}};
}

/// A standard deviation from the 5th and 95th percentiles if many values tie, as that shrinks the
/// MAD however widely the others vary. Otherwise 0.
double scale_despite_ties(const SortedValues& sorted) {
  constexpr double kGaussian95 = 1.645;
  const auto at = [&](std::size_t twentieths) { return sorted[sorted.size() * twentieths / 20]; };
  for (std::size_t i = 0; i + 3 < 20; ++i) {
    if (at(i) != at(i + 3)) continue;
    return std::max(at(19) - median_of(sorted), median_of(sorted) - at(1)) / kGaussian95;
  }
  return 0;
}

}  // namespace

const Declaration<Zscore::Params>& Zscore::declaration() {
  static const auto declared =
      DecayRule::declare(
          Declaration<Params>("zscore",
                              "Scores each value by its distance from the values before it.")
              .param("window", &Params::window, at_least(2).at_most(detail::kMaxWindowRows).whole(),
                     "Compare with only so many prior rows, or with those in (t - T, t].")
              .evolves(Evolves::Upward)
              .param("robust", &Params::robust,
                     "Use the window's median, and 1.4826 times its median absolute deviation. The "
                     "window is then 200 rows unless given."))
          .param("threshold", &Params::threshold, above(0).at_most(1e100),
                 "How many standard deviations raise an alarm. It is widened while few values are "
                 "known, by Student's t, so that false alarms stay as rare.")
          .evolves()
          .param("min_periods", &Params::min_periods, at_least(0).at_most(detail::kMaxWindowRows),
                 "The fewest values in a window that give a score. Unless given: all of a window "
                 "of rows, or 2 for a duration.")
          .evolves()
          .param("max_rows", &Params::max_rows, at_least(2).at_most(detail::kMaxWindowRows),
                 detail::kMaxRowsHelp)
          .evolves(Evolves::Limit)
          .output("score",
                  "The value less the prior mean, over the prior standard deviation (ddof 1). "
                  "Missing until there are two prior values.")
          .output("alarm", "True on the first row of a spike or a shift.")
          .details(
              "The prior values are all of them, unless a window or one of alpha, span, com and "
              "halflife is given; those weigh as in ema, and rows at equal times weigh the same. "
              "If they have no spread, their rounding error stands in for it, so the score is 0 "
              "or very large, and finite. Without a window, a value too large to square starts "
              "them afresh. An alarm is not repeated until the series has calmed, and in a series "
              "that mostly rests at one value it also takes a departure unlike those of the last "
              "256 to 512 rows: over about three times the largest or the longest, where the "
              "largest is left out if it is ten times this one. With robust, if many values tie, "
              "an alarm must also stand out from the window's 5th and 95th percentiles. A score "
              "against all prior values goes deaf after a shift or a wild value, so in that mode "
              "the alarm is judged against the current level instead. It is raised by a spike, by "
              "a much wider spread, or by a lasting shift of about 3 standard deviations or more, "
              "after which 30 rows set the new level and raise none. Three wild values in a flat "
              "series set its scale until 200 more rows are flat. At the defaults, on Gaussian "
              "noise, about one row in 2,000,000 is a false alarm, and a shift of 3 is found in a "
              "median of 9 rows. For a plain cut on the score, chain the threshold operator. "
              "State: about 300 bytes, and 8 for each row of a window or of those 30, or 16 for a "
              "duration.")
          .example({})
          .example({{"window", 30}, {"threshold", 3}})
          .example({{"window", "20s"}})
          .example({{"span", 50}})
          .example({{"halflife", "30s"}})
          .example({{"robust", true}, {"window", 80}, {"min_periods", 5}})
          .example({{"robust", true}, {"window", "20s"}});
  return declared;
}

Zscore::Params Zscore::completed(Params params) {
  if (params.robust && params.window.empty()) params.window = kRobustRows;
  return params;
}

Zscore::Zscore(const Params& given)
    : OperatorBase(completed(given)),
      rule_(given, declaration().info(), DecayRule::Need::Optional),
      shifts_(shift_detector(given.threshold)),
      capacity_(window_capacity(params().window, given.max_rows)) {
  if (params().window.empty()) {
    if (given.min_periods) refuse("min_periods needs a window");
    return;
  }
  if (rule_.decays()) refuse("alpha, span, com and halflife go with neither window nor robust");
  min_periods_ =
      window_min_periods(params().window, given.min_periods, capacity_, declaration().info());
  min_periods_ = std::max<std::size_t>(min_periods_, 2);
}

double Zscore::Standing::rounding() const {
  const double magnitude = std::max(std::abs(centre), std::abs(deviation));
  return std::max(0x1p-50 * magnitude, std::numeric_limits<double>::min());
}

double Zscore::Standing::score() const {
  return std::clamp(deviation / (scale == 0 ? rounding() : scale), -kLargest, kLargest);
}

Zscore::Standing Zscore::compare(const State& state, double x) const {
  if (params().window.empty()) {
    const EwMoments& moments = state.moments;
    // For equal weights, the bias factor is (n - 1) / n.
    return {moments.mean(), moments.deviation(x), std::sqrt(moments.var()),
            1 / (1 - moments.bias_factor)};
  }
  if (params().robust) {
    const SortedValues& sorted = state.robust.sorted();
    if (sorted.size() < min_periods_) return {};
    const double median = median_of(sorted);
    return {median, x - median, kMadToStd * sorted.median_distance(median),
            kMadEfficiency * static_cast<double>(sorted.size())};
  }
  if (state.window.values.size() < min_periods_) return {};
  const Spread spread = state.window.summary();
  const double origin = state.window.origin();
  return {origin + spread.mean, (x - origin) - spread.mean, std::sqrt(spread.variance(1)),
          spread.count};
}

Zscore::Standing Zscore::compare_and_learn(State& state, double x, Time time) const {
  if (params().window.empty()) {
    EwMoments& moments = state.moments;
    const Standing standing = compare(state, x);
    moments.add(x, rule_.advance(moments.time, time));
    // Without decay, a variance that has overflowed would stay so for good.
    if (is_missing(moments.var(/*bias=*/true))) moments = {.time = moments.time};
    return standing;
  }
  const auto slide = [&](auto& window) {
    time = std::max(time, newest(window.times));
    expire(window, params().window.duration(), time);
    const Standing standing = compare(state, x);
    if (needs_time()) {
      detail::push_time(window, time, capacity_);
    } else if (window.values.size() == capacity_) {
      window.pop();
    }
    window.push(x, capacity_);
    return standing;
  };
  return params().robust ? slide(state.robust) : slide(state.window);
}

Zscore::Verdict Zscore::judge(const State& state, double x, const Standing& standing) const {
  const double size = std::abs(standing.score());
  if (size < std::min(kCalmScore, params().threshold)) return Verdict::Calm;
  if (is_missing(size) || size <= params().threshold) return Verdict::Doubtful;
  if (std::abs(standing.deviation) <= standing.rounding()) return Verdict::Calm;
  if (state.shifts.resting.explains(x)) return Verdict::Doubtful;
  const bool rests = state.shifts.resting.is_resting();
  double scale = standing.scale;
  if (params().robust && !rests) scale = std::max(scale, scale_despite_ties(state.robust.sorted()));
  // Coarse values often tie a few times by chance, which does not show that they have no spread.
  const bool stands_out = scale == 0 ? rests || standing.count >= kFlatCount
                                     : std::abs(standing.deviation) / scale >
                                           widened(params().threshold, standing.count);
  return stands_out ? Verdict::Unusual : Verdict::Doubtful;
}

// While the prior values catch up with a wider spread, a calm row here and there ends no alarm.
Zscore::Verdict Zscore::judge_by_prior(State& state, double x, const Standing& prior) const {
  const Verdict verdict = judge(state, x, prior);
  state.shifts.resting.add(x);
  state.unrest = verdict == Verdict::Unusual ? 1 : std::max(0.0, state.unrest - kUnrestDrift);
  return verdict == Verdict::Calm && state.unrest > 0 ? Verdict::Doubtful : verdict;
}

Zscore::Verdict Zscore::judge_by_level(State& state, double x, const Standing& prior) const {
  const Cusum::Calibration& level = state.shifts.level;
  const bool is_explained = state.shifts.resting.explains(x);
  Verdict verdict = Verdict::Doubtful;
  bool is_far = false;
  if (level.count > 0) {
    const Standing standing{level.mean, x - level.mean, level.deviation(),
                            static_cast<double>(level.count)};
    verdict = judge(state, x, standing);
    is_far = !is_explained && std::abs(standing.score()) > std::max(3.0, 0.6 * params().threshold);
  } else if (state.moments.weight <= static_cast<double>(shifts_.params().warmup)) {
    // The first level is still being measured, and all the prior values belong to it.
    verdict = judge(state, x, prior);
  }
  state.unrest = std::max(0.0, state.unrest + (is_far ? 1 : -kUnrestDrift));
  if (is_explained) state.shifts.up = state.shifts.down = 0;
  const Detection shift = shifts_.update(state.shifts, x);
  if (shift.alarm || state.unrest > kUnrestLimit) {
    Cusum::restart(state.shifts);
    state.unrest = 0;
    return Verdict::Unusual;
  }
  // A spike and the change that it may turn out to begin are one alarm.
  const bool is_pending = shift.score > 0 || state.unrest > 0;
  return verdict == Verdict::Calm && is_pending ? Verdict::Doubtful : verdict;
}

Time Zscore::clock(const State& state) const {
  return std::max({state.moments.time, newest(state.window.times), newest(state.robust.times)});
}

Value Zscore::derived(const State& state) const {
  const Standing standing = compare(state, 0);
  return Value::object(
      {{params().robust ? "median" : "mean", standing.centre}, {"std", standing.scale}});
}

void Zscore::check(const State& state) const {
  const bool timed = params().window.is_duration();
  check_window(state.window.values, state.window.times, params().robust ? 0 : capacity_, timed);
  check_window(state.robust.values, state.robust.times, params().robust ? capacity_ : 0, timed);
  state.moments.check();
  shifts_.check(state.shifts);
  require(state.unrest >= 0 && state.unrest <= kUnrestLimit, "unrest must be from 0 to 8");
}

}  // namespace stillwell
