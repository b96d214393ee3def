#include "stillwell/operators/zscore.hpp"

namespace stillwell {
namespace {

constexpr double kLargest = std::numeric_limits<double>::max();
constexpr std::int64_t kRobustRows = 200;
/// For Gaussian data, the MAD of n values is as precise as the standard deviation of 0.37 n.
constexpr double kMadEfficiency = 0.37;
/// A score below this ends an alarm.
constexpr double kCalmScore = 1.5;
/// This many equal values are unlikely to be a chance tie.
constexpr double kFlatCount = 16;
/// A row far from the level adds 1 to `unrest`; any other row subtracts this amount.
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

/// Finds shifts of about 3 standard deviations or more. A trend cannot exceed the drift, since a
/// straight line's last value scores under 2. The evidence for a shift is a log likelihood, like a
/// squared score, so the detector's threshold grows with the square of `threshold`.
Cusum shift_detector(double threshold) {
  return Cusum{{.drift = 2,
                .threshold = std::max(8.0, threshold * threshold / 3),
                .clip = 4,
                .autocorrelation = 0}};
}

/// Estimates the standard deviation from the 5th and 95th percentiles if many values tie, since
/// ties shrink the MAD however widely the other values vary. Otherwise returns 0.
double scale_despite_ties(const detail::SortedValues& sorted) {
  constexpr double kGaussian95 = 1.645;
  const auto at = [&](std::size_t twentieths) { return sorted[sorted.size() * twentieths / 20]; };
  for (std::size_t i = 0; i + 3 < 20; ++i) {
    if (at(i) != at(i + 3)) continue;
    return std::max(at(19) - detail::median_of(sorted), detail::median_of(sorted) - at(1)) /
           kGaussian95;
  }
  return 0;
}

ZscoreParams with_default_window(ZscoreParams params) {
  if (params.robust && params.window.empty()) params.window = kRobustRows;
  return params;
}

}  // namespace

const Declaration<Zscore::Params>& Zscore::declaration() {
  static const auto declared =
      detail::DecayRule::declare(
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
              "halflife is given; those weigh as in ema. If they have no spread, their rounding "
              "error stands in for it, so the score is always finite. An alarm needs a score past "
              "the threshold, a calm row since the last alarm and, in a series that mostly rests "
              "at one value, a departure about three times the recent ones. A score against all "
              "prior values goes deaf after a shift, so without a window or decay the alarm is "
              "judged against the values since the last shift, and a lasting shift of 3 standard "
              "deviations or a much wider spread raises one too. For a plain cut on the score, "
              "chain the threshold operator. State: about 350 bytes, and 8 for each row of a "
              "window, or 16 for a duration.")
          .example({})
          .example({{"window", 30}, {"threshold", 3}})
          .example({{"window", "20s"}})
          .example({{"span", 50}})
          .example({{"halflife", "30s"}})
          .example({{"robust", true}, {"window", 80}, {"min_periods", 5}})
          .example({{"robust", true}, {"window", "20s"}});
  return declared;
}

Zscore::Zscore(const Params& given)
    : OperatorBase(with_default_window(given)),
      rule_(given, declaration().info(), detail::DecayRule::Need::Optional),
      shifts_(shift_detector(given.threshold)),
      capacity_(detail::window_capacity(params().window, given.max_rows)) {
  if (params().window.empty()) {
    if (given.min_periods) refuse("min_periods needs a window");
    return;
  }
  if (rule_.decays()) refuse("alpha, span, com and halflife go with neither window nor robust");
  min_periods_ = detail::window_min_periods(params().window, given.min_periods, capacity_,
                                            declaration().info());
  min_periods_ = std::max<std::size_t>(min_periods_, 2);
}

double Zscore::Comparison::score() const {
  return std::clamp(deviation / (scale == 0 ? rounding() : scale), -kLargest, kLargest);
}

Zscore::Comparison Zscore::compare(const State& state, double x) const {
  if (params().window.empty()) {
    const detail::EwMoments& moments = state.moments;
    // For equal weights, the bias factor is (n - 1) / n.
    return {moments.mean(), moments.deviation(x), std::sqrt(moments.var()),
            1 / (1 - moments.bias_factor)};
  }
  if (params().robust) {
    const detail::SortedValues& sorted = state.robust.sorted();
    if (sorted.size() < min_periods_) return {};
    const double median = detail::median_of(sorted);
    return {median, x - median, detail::kMadToStd * sorted.median_distance(median),
            kMadEfficiency * static_cast<double>(sorted.size())};
  }
  if (state.window.values.size() < min_periods_) return {};
  const detail::Spread spread = state.window.summary();
  const double origin = state.window.origin();
  return {origin + spread.mean, (x - origin) - spread.mean, std::sqrt(spread.variance(1)),
          spread.count};
}

Zscore::Comparison Zscore::compare_and_learn(State& state, double x, Time time) const {
  if (params().window.empty()) {
    detail::EwMoments& moments = state.moments;
    const Comparison current = compare(state, x);
    moments.add(x, rule_.advance(moments.time, time));
    // Without decay, a variance that has overflowed would never recover.
    if (is_missing(moments.var(/*bias=*/true))) moments = {.time = moments.time};
    return current;
  }
  const auto slide = [&](auto& window) {
    time = std::max(time, detail::newest(window.times));
    detail::expire(window, params().window.duration(), time);
    const Comparison current = compare(state, x);
    if (needs_time()) {
      detail::push_time(window, time, capacity_);
    } else if (window.values.size() == capacity_) {
      window.pop();
    }
    window.push(x, capacity_);
    return current;
  };
  return params().robust ? slide(state.robust) : slide(state.window);
}

Zscore::Verdict Zscore::judge(const State& state, double x, const Comparison& current) const {
  const double size = std::abs(current.score());
  if (size < std::min(kCalmScore, params().threshold)) return Verdict::Calm;
  if (is_missing(size) || size <= params().threshold) return Verdict::Doubtful;
  if (std::abs(current.deviation) <= current.rounding()) return Verdict::Calm;
  if (state.shifts.resting.explains(x)) return Verdict::Doubtful;
  const bool rests = state.shifts.resting.is_resting();
  double scale = current.scale;
  if (params().robust && !rests) scale = std::max(scale, scale_despite_ties(state.robust.sorted()));
  // Coarse values often tie a few times by chance, which does not show that they have no spread.
  const bool stands_out =
      scale == 0 ? rests || current.count >= kFlatCount
                 : std::abs(current.deviation) / scale > widened(params().threshold, current.count);
  return stands_out ? Verdict::Unusual : Verdict::Doubtful;
}

// While the prior values adapt to a wider spread, an occasional calm row does not end the alarm.
Zscore::Verdict Zscore::judge_by_prior(State& state, double x, const Comparison& prior) const {
  const Verdict verdict = judge(state, x, prior);
  state.shifts.resting.add(x);
  state.unrest = verdict == Verdict::Unusual ? 1 : std::max(0.0, state.unrest - kUnrestDrift);
  return verdict == Verdict::Calm && state.unrest > 0 ? Verdict::Doubtful : verdict;
}

Zscore::Verdict Zscore::judge_by_level(State& state, double x, const Comparison& prior) const {
  const Cusum::Calibration& level = state.shifts.level;
  const bool is_explained = state.shifts.resting.explains(x);
  Verdict verdict = Verdict::Doubtful;
  bool is_far = false;
  if (level.count > 0) {
    const Comparison current{level.mean, x - level.mean, level.deviation(),
                             static_cast<double>(level.count)};
    verdict = judge(state, x, current);
    is_far = !is_explained && std::abs(current.score()) > std::max(3.0, 0.6 * params().threshold);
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
  // A spike and the shift that it may begin raise a single alarm.
  const bool is_pending = shift.score > 0 || state.unrest > 0;
  return verdict == Verdict::Calm && is_pending ? Verdict::Doubtful : verdict;
}

void Zscore::check(const State& state) const {
  const bool timed = params().window.is_duration();
  detail::check_window(state.window.values, state.window.times, params().robust ? 0 : capacity_,
                       timed);
  detail::check_window(state.robust.values, state.robust.times, params().robust ? capacity_ : 0,
                       timed);
  state.moments.check();
  shifts_.check(state.shifts);
  require(state.unrest >= 0 && state.unrest <= kUnrestLimit, "unrest must be from 0 to 8");
}

}  // namespace stillwell
