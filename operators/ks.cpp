#include "stillwell/operators/ks.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>
#include <utility>

#include "ks_pvalues.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {
namespace {

constexpr Range kSampleSize = at_least(1).at_most(detail::ExactKsPvalues::kLargestSample);

/// A growing reference needs a new p-value for each row. That p-value is exact while the two
/// samples together have at most this many values.
constexpr std::int64_t kMaxExactValues = 200;

/// A view of the sliding test's cache: three numbers for each value of the reference and the
/// window, in a circular buffer that starts at `State::oldest`.
///
/// A value's weight is an integer, positive in the reference and negative in the window, such that
/// each sample totals `steps()`. A value's gap is the total weight at or below it, which is the
/// distance between the two distribution functions there. The statistic is the largest gap. Equal
/// values have equal gaps, so ties need no special handling and the values need no sorting.
struct Gaps {
  explicit Gaps(std::vector<double>& cache)
      : size(cache.size() / 3),
        values(cache.data()),
        weights(values + size),
        gaps(weights + size) {}

  [[nodiscard]] double weight_through(double x) const {
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (std::size_t i = 0; i < size; ++i) {
      const double weight = weights[i];
      total += values[i] <= x ? weight : 0.0;
    }
    return total;
  }

  /// The number of values below `x`, less the number above it.
  [[nodiscard]] double balance(double x) const {
    double total = 0;
#pragma omp simd reduction(+ : total)
    for (std::size_t i = 0; i < size; ++i) {
      total += (values[i] < x ? 1.0 : 0.0) - (values[i] > x ? 1.0 : 0.0);
    }
    return total;
  }

  [[nodiscard]] double largest() const {
    double most = 0;
#pragma omp simd reduction(max : most)
    for (std::size_t i = 0; i < size; ++i) {
      const double gap = std::abs(gaps[i]);
      most = most > gap ? most : gap;
    }
    return most;
  }

  /// Replaces the value at `oldest` with `x`, and moves the value at `middle` to the reference.
  void slide(std::size_t oldest, std::size_t middle, double x) const {
    const double gone = values[oldest];
    const double moved = values[middle];
    const double in_reference = weights[oldest];
    const double in_window = weights[middle];
    const double crossing = in_reference - in_window;
#pragma omp simd
    for (std::size_t i = 0; i < size; ++i) {
      const double value = values[i];
      gaps[i] += (value >= x ? in_window : 0.0) + (value >= moved ? crossing : 0.0) -
                 (value >= gone ? in_reference : 0.0);
    }
    values[oldest] = x;
    weights[oldest] = in_window;
    weights[middle] = in_reference;
    gaps[oldest] = weight_through(x);
  }

  std::size_t size;
  double* values;
  double* weights;
  double* gaps;
};

void build_gaps(Ks::State& state, std::int64_t steps) {
  const std::size_t m = state.reference.size();
  const std::size_t n = state.window.size();
  state.cache.resize(3 * (m + n));
  state.oldest = 0;
  const Gaps cache{state.cache};
  const auto total = static_cast<double>(steps);
  for (std::size_t i = 0; i < m + n; ++i) {
    cache.values[i] = i < m ? state.reference[i] : state.window[i - m];
    cache.weights[i] = i < m ? total / static_cast<double>(m) : -total / static_cast<double>(n);
  }
  for (std::size_t i = 0; i < m + n; ++i) cache.gaps[i] = cache.weight_through(cache.values[i]);
}

/// The statistic times both sample sizes. The window's distribution function is flat between its
/// values, so the largest distance lies at one of those values or just before it.
double largest_distance(std::span<const double> sorted, const detail::RankHistogram& reference) {
  const auto m = static_cast<double>(reference.total());
  const auto n = static_cast<double>(sorted.size());
  double most = 0;
  double rank = 0;
  for (const double x : sorted) {
    const auto [below, through] = reference.rank(x);
    most = std::max(most, (static_cast<double>(below) * n) - (rank * m));
    ++rank;
    most = std::max(most, (rank * m) - (static_cast<double>(through) * n));
  }
  return most;
}

Ks::Output test_growing(std::span<const double> sorted, const detail::RankHistogram& reference) {
  const std::int64_t m = reference.total();
  const std::int64_t n = std::ssize(sorted);
  const double distance = largest_distance(sorted, reference);
  const double statistic = distance / (static_cast<double>(m) * static_cast<double>(n));
  if (m <= kMaxExactValues - n) {
    return {statistic, detail::exact_ks_pvalue(std::llround(distance) / std::gcd(m, n), m, n)};
  }
  return {statistic,
          detail::asymptotic_ks_pvalue(statistic, static_cast<double>(m), static_cast<double>(n))};
}

KsParams frozen_if_given(KsParams params) {
  if (!params.sample.empty() && params.reference == KsReference::Sliding) {
    params.reference = KsReference::Frozen;
  }
  return params;
}

/// The p-value below which the sliding test raises alarms at a given rate. The statistic of
/// overlapping windows stays above a level for a stretch of rows, which is shorter for a higher
/// level (Pickands' approximation, with a factor fitted by simulation).
double log_alpha_for(double rate, std::int64_t window) {
  const double rows = static_cast<double>(window) / -std::log(rate);
  return std::log(std::min(0.5, rate * (1 + (0.9 * rows))));
}

void insert_sorted(std::vector<double>& sorted, double x) {
  sorted.insert(std::ranges::upper_bound(sorted, x), x);
}

}  // namespace

struct Ks::Shared {
  Shared(std::int64_t m, std::int64_t n) : pvalues(m, n) {}

  [[nodiscard]] Output result(double steps) const {
    return {steps / static_cast<double>(pvalues.steps()), pvalues.at(std::llround(steps))};
  }

  detail::ExactKsPvalues pvalues;
  /// Empty unless a sample was given.
  detail::RankHistogram sample;
};

const Declaration<Ks::Params>& Ks::declaration() {
  static const auto declared =
      Declaration<Params>("ks", "Detects any change of distribution, by a Kolmogorov-Smirnov test.")
          .param("window", &Params::window, kSampleSize,
                 "How many of the newest values are tested, the current one included.")
          .param("reference_size", &Params::reference_size, kSampleSize,
                 "How many values they are tested against. For history: how many bins, and how "
                 "many values before the first test.")
          .param("alpha", &Params::alpha, above(0).below(1),
                 "The p-value that raises an alarm, if rows are independent.")
          .evolves()
          .choice("reference", &Params::reference, {"sliding", "frozen", "history"},
                  "The values just before the window, the key's first values, or a histogram of "
                  "all values before the window.")
          .param("sample", &Params::sample,
                 "A frozen reference for all keys, in place of their first values. It turns "
                 "sliding, the default, into frozen.")
          .param("false_alarm_rate", &Params::false_alarm_rate, detail::kFalseAlarmRate,
                 detail::kFalseAlarmRateHelp)
          .evolves()
          .output("score", "The statistic D, or missing until both samples are full.")
          .output("pvalue", "Its two-sided p-value.")
          .output("alarm",
                  "True once for each change. The first is where the p-value falls below alpha. "
                  "For sliding, the next needs a whole window of rows above alpha first. For "
                  "frozen and history, the next is where the window differs, at alpha, from the "
                  "values since the last alarm, once reference_size of them have left it.")
          .details(
              "For sliding and frozen, D and the p-value are those of SciPy's exact ks_2samp, ties "
              "included. For history, D is exact while there are no more distinct values than "
              "bins, and after that too small by at most the share of the heaviest bin; the "
              "p-value is exact for that D while history and window have at most 200 values "
              "together, and then from Kolmogorov's limiting distribution, which overstates it for "
              "a window of a few values. An alarm does not move the reference of score and pvalue, "
              "so for frozen and history a later alarm, such as for a return to the first level, "
              "may come with any p-value. The p-value takes rows as independent, but the alarm "
              "allows for their long-run variance, and needs a smaller p-value if they are "
              "correlated. Small samples need a "
              "larger alpha: m and n values cannot give a p-value below 2 / C(m + n, n). A row "
              "costs time in proportion to the samples' sizes. State: 270 bytes, and 8 for a "
              "value of the window. A sliding reference takes 8 a value too, and in memory both "
              "take 24 more. "
              "Frozen and history take 24 bytes for each of reference_size values or bins, and "
              "twice that after an alarm.")
          .example({})
          .example({{"window", 6}, {"reference_size", 9}, {"false_alarm_rate", 0.01}})
          .example({{"window", 6}, {"reference_size", 9}, {"alpha", 0.01}})
          .example(
              {{"window", 8}, {"reference_size", 20}, {"reference", "frozen"}, {"alpha", 0.01}})
          .example({{"window", 8}, {"sample", Value::list({-1, 0, 0, 2})}})
          .example({{"window", 8}, {"reference_size", 16}, {"reference", "history"}});
  return declared;
}

Ks::Ks(Params params)
    : OperatorBase(frozen_if_given(std::move(params))), log_alpha_(std::log(this->params().alpha)) {
  const Params& p = this->params();
  if (p.false_alarm_rate) {
    if (p.alpha != Params{}.alpha) refuse("give alpha or false_alarm_rate, not both");
    log_alpha_ = log_alpha_for(*p.false_alarm_rate, p.window);
  }
  std::vector<double> sample = p.sample.numbers();
  if (!sample.empty() && p.reference != Reference::Frozen) {
    refuse(R"(a sample is a frozen reference, so it cannot go with reference = "history")");
  }
  if (!sample.empty() && !kSampleSize.contains(static_cast<double>(sample.size()))) {
    refuse("the number of values in sample must be in " + kSampleSize.text());
  }
  auto shared =
      std::make_shared<Shared>(sample.empty() ? p.reference_size : std::ssize(sample), p.window);
  std::ranges::sort(sample);
  for (const double x : sample) shared->sample.add(x, sample.size());
  shared_ = std::move(shared);
}

Ks::Output Ks::test_sliding(State& state, double x) const {
  const auto m = static_cast<std::size_t>(params().reference_size);
  const auto n = static_cast<std::size_t>(params().window);
  if (state.window.size() == n) {
    if (state.reference.size() == m) state.reference.pop_front();
    state.reference.push_back(state.window.pop_front(), m);
  }
  state.window.push_back(x, n);
  if (state.reference.size() < m) return {};

  if (state.cache.empty()) {
    build_gaps(state, shared_->pvalues.steps());
  } else {
    const auto wrap = [&](std::size_t i) { return i < m + n ? i : i - m - n; };
    Gaps{state.cache}.slide(state.oldest, wrap(state.oldest + m), x);
    state.oldest = wrap(state.oldest + 1);
  }
  return shared_->result(Gaps{state.cache}.largest());
}

// For frozen and history references, `state.cache` holds the window's values in sorted order.
Ks::Output Ks::test_binned(State& state, double x) const {
  const Params& p = params();
  const auto n = static_cast<std::size_t>(p.window);
  std::vector<double>& sorted = state.cache;
  for (std::size_t i = sorted.size(); i < state.window.size(); ++i) {
    insert_sorted(sorted, state.window[i]);
  }
  const bool given = !p.sample.empty();
  const auto filling = [&] { return !given && state.histogram.total() < p.reference_size; };
  if (state.window.size() == n) {
    const double oldest = state.window.pop_front();
    sorted.erase(std::ranges::lower_bound(sorted, oldest));
    if (filling() || p.reference == Reference::History) {
      state.histogram.add(oldest, static_cast<std::size_t>(p.reference_size));
    }
    if (state.alarmed && state.hold == 0) {
      state.since_alarm.add(oldest, static_cast<std::size_t>(p.reference_size));
    }
  }
  state.window.push_back(x, n);
  insert_sorted(sorted, x);
  if (filling() || sorted.size() < n) return {};
  if (p.reference == Reference::History) return test_growing(sorted, state.histogram);

  const detail::RankHistogram& reference = given ? shared_->sample : state.histogram;
  const auto m = static_cast<double>(reference.total());
  const double pairs = m * static_cast<double>(n);
  const double distance = largest_distance(sorted, reference);
  return shared_->result(distance * static_cast<double>(shared_->pvalues.steps()) / pairs);
}

// Learns from the rank of the value that is about to leave the window, scaled to a mean of 0 and a
// variance of at most 1. A change has raised its alarm by then, so it does not pass for dependence.
void Ks::learn_dependence(State& state) const {
  if (state.hold > 0 || std::cmp_less(state.window.size(), params().window)) return;
  const double x = state.window[0];
  double balance = 0;
  auto count = static_cast<double>(state.window.size() + state.reference.size());
  if (params().reference == Reference::Sliding && !state.cache.empty()) {
    balance = Gaps{state.cache}.balance(x);
  } else {
    for (const Ring<double>* values : {&state.window, &state.reference}) {
      for (std::size_t i = 0; i < values->size(); ++i) {
        balance += ((*values)[i] < x ? 1 : 0) - ((*values)[i] > x ? 1 : 0);
      }
    }
  }
  const detail::RankHistogram& first = params().sample.empty() ? state.histogram : shared_->sample;
  const detail::RankHistogram& earlier = state.alarmed ? state.since_alarm : first;
  if (const std::int64_t total = earlier.total(); total > 0) {
    const auto [below, through] = earlier.rank(x);
    balance += static_cast<double>(below + through - total);
    count += static_cast<double>(total);
  }
  state.dependence.level.add(std::numbers::sqrt3 * balance / count);
  state.dependence.spread.add(2 * std::numbers::sqrt3 * std::abs(balance) / count);
}

// The logarithm of the p-value grows in proportion to the effective sample size. A window is too
// short to show all of the long-run variance, so only a share of it counts, fitted by simulation.
// Ranks cannot show more than two samples that do not overlap, so such samples are not discounted.
bool Ks::differs(const State& state, const Output& test) const {
  constexpr double kShare = 0.55;
  if (!(test.pvalue < 1)) return false;
  const double correction = params().false_alarm_rate ? state.budget.correction : 0;
  const double excess = state.dependence.factor(1) - 1;
  const double factor = test.score >= 1 ? 1 : 1 + (kShare * excess);
  return std::log(test.pvalue) < (log_alpha_ - correction) * factor;
}

bool Ks::alarm_sliding(State& state, const Output& test) const {
  if (differs(state, test)) return std::exchange(state.hold, params().window) == 0;
  if (state.hold > 0) --state.hold;
  return false;
}

// After a change the old reference cannot reveal another, so later alarms test `since_alarm`.
bool Ks::alarm_binned(State& state, Output test) const {
  const Params& p = params();
  detail::RankHistogram& since = state.since_alarm;
  if (state.hold > 0) --state.hold;
  if (state.alarmed) {
    if (since.total() < p.reference_size) return false;
    test = test_growing(state.cache, since);
  }
  const bool alarm = differs(state, test);
  if (alarm) {
    state.alarmed = true;
    state.hold = p.window;
    since.low.clear();
    since.high.clear();
    since.through.clear();
  }
  return alarm;
}

void Ks::check(const State& state) const {
  const Params& p = params();
  const auto m = static_cast<std::size_t>(p.reference_size);
  detail::check_window(state.window, {}, static_cast<std::size_t>(p.window), false);
  detail::check_window(state.reference, {}, m, false);
  require(state.reference.empty() || std::cmp_equal(state.window.size(), p.window),
          "the window must be full before the reference has values");
  state.histogram.check();
  require(state.histogram.low.size() <= m &&
              (p.reference == Reference::History || state.histogram.total() <= p.reference_size),
          "the histogram is larger than reference_size");
  state.since_alarm.check();
  require(state.since_alarm.low.size() <= m, "since_alarm has more bins than reference_size");
  require(!state.alarmed || std::cmp_equal(state.window.size(), p.window),
          "the window must be full before an alarm");
  require(state.hold >= 0, "hold must not be negative");
  state.dependence.check();
  state.budget.check();
}

}  // namespace stillwell
