#include "stillwell/operators/seasons.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <utility>

#include "decomposition.hpp"
#include "stillwell/core/operator.hpp"

namespace stillwell::detail {
namespace {

/// The rows whose intervals choose the width of a bin.
constexpr std::size_t kFirstRows = 16;
/// The least number of bins in a first fit, in the history, and under the trend's moving average.
constexpr double kLeastFitBins = 24;
constexpr double kLeastHistoryBins = 256;
constexpr double kLeastTrendBins = 12;
/// The most bins in the longest period.
constexpr double kMostPeriodBins = 32'768;
/// Bin numbers saturate here, where a double still holds them exactly.
constexpr double kLastBin = 0x1p52;
/// A period needs two bins, less an allowance for uneven intervals.
constexpr double kLeastPeriodBins = 1.75;
/// The bins are chosen again if most rows need a width that differs by this factor: for a whole
/// cycle, and with a lead of this many rows.
constexpr double kOtherWidth = 3;
constexpr double kPaceVotes = 48;
/// Cycles are compared by their roughness, in groups of at least this many bins.
constexpr double kLeastRegimeBins = 48;
/// A cycle is left out if its roughness differs from the usual one by the first factor, and a fit
/// starts afresh if the usual one has changed by the second.
constexpr double kOtherRegime = 5;
constexpr double kNewRegime = 3;

/// The bins after which a period of `length` bins is fitted.
double bins_to_fit(double length) { return std::max(kLeastFitBins, 2 * std::round(length)); }

/// Whether a period of `length` bins can be fitted to `size` bins.
bool can_fit(double length, std::size_t size) {
  return length >= kLeastPeriodBins && static_cast<double>(size) >= bins_to_fit(length);
}

bool differ_by(double factor, double a, double b) { return a > factor * b || b > factor * a; }

/// The width of a bin for rows at an interval. It divides the shortest period that they resolve.
double bin_width(const SeasonPlan& plan, double interval) {
  const auto period = std::ranges::lower_bound(plan.periods, kLeastPeriodBins * interval);
  if (period == plan.periods.end()) return interval;
  const double most =
      std::min(plan.resolution, std::floor(kMostPeriodBins * *period / plan.periods.back()));
  if (*period / interval > most + 0.5) return *period / most;
  return plan.interval > 0 ? interval : *period / std::round(*period / interval);
}

/// Blanks a constant stretch, and the equal values on both sides of it.
void blank_outage(std::span<double> values, std::span<double> stretch) {
  const auto held = std::ranges::find_if_not(stretch, is_missing);
  if (held == stretch.end()) return;
  const auto differs = [value = *held](double x) { return x < value || x > value; };
  const auto inside = values.begin() + (stretch.data() - values.data());
  const auto first = std::find_if(std::reverse_iterator{inside}, values.rend(), differs).base();
  std::fill(first, std::find_if(inside, values.end(), differs), kMissing);
}

/// Blanks the cycles that are far rougher or smoother than usual, such as garbage, an outage or
/// another unit, and returns the usual roughness. That falls when two of the last three cycles are
/// smoother than `usual`, and rises when all three are rougher. It is missing if under two
/// cycles are left.
double blank_other_regimes(std::span<double> values, double period, double usual) {
  const auto size =
      static_cast<std::size_t>(std::round(period * std::ceil(kLeastRegimeBins / period)));
  thread_local std::vector<double> roughness;
  roughness.resize((values.size() + (size / 2)) / size);
  // Cycles count back from the newest value, and the oldest takes what is left.
  const auto cycle = [&](std::size_t i) {
    const std::span<double> through = values.first(values.size() - (i * size));
    return i + 1 == roughness.size() ? through : through.last(size);
  };
  std::array<double, 3> newest{};
  std::size_t known = 0;
  for (std::size_t i = 0; i < roughness.size(); ++i) {
    roughness[i] = decomposition::roughness_of(cycle(i));
    if (known < newest.size() && !is_missing(roughness[i])) newest[known++] = roughness[i];
  }
  if (known < newest.size()) return known > 0 && usual == 0 ? newest[0] : usual;
  std::ranges::sort(newest);
  if (newest[1] == 0) return usual;
  usual = usual > 0 ? std::clamp(usual, newest[0], newest[1]) : newest[1];
  int kept = 0;
  for (std::size_t i = 0; i < roughness.size(); ++i) {
    if (roughness[i] == 0) {
      blank_outage(values, cycle(i));
    } else if (differ_by(kOtherRegime, roughness[i], usual)) {
      std::ranges::fill(cycle(i), kMissing);
    } else if (!is_missing(roughness[i])) {
      ++kept;
    }
  }
  return kept >= 2 ? usual : kMissing;
}

}  // namespace

double LocalClock::advance(Time time) {
  if (origin == kNoTime) {
    origin = time;
    change(time.time_since_epoch() % std::chrono::days{1});
  }
  newest = std::max(newest, time);
  return offset + (static_cast<double>(elapsed(origin, newest)) / 1e9);
}

void LocalClock::check() const {
  require(origin <= newest, "origin must not be after newest");
  require(std::abs(offset) < 1e12, "offset must be a number of seconds");
}

Seasons::Learnt Seasons::add(const SeasonPlan& plan, double time, double x) {
  if (width > 0) {
    if (plan.interval > 0 || !outgrows_bins(plan, time)) return record(plan, time, x);
    *this = {};
    first_rows = {time, x};
    return Learnt::NewBins;
  }
  if (!first_rows.empty() && time <= first_rows[first_rows.size() - 2]) return Learnt::Nothing;
  first_rows.insert(first_rows.end(), {time, x});
  if (first_rows.size() < 2 * kFirstRows) return Learnt::Nothing;
  choose_bins(plan);
  pace = {.last_time = time, .since = time};
  const std::vector<double> held = std::exchange(first_rows, {});
  Learnt learnt = Learnt::Nothing;
  for (std::size_t i = 0; i < held.size(); i += 2) {
    learnt = std::max(learnt, record(plan, held[i], held[i + 1]));
  }
  return learnt;
}

bool Seasons::outgrows_bins(const SeasonPlan& plan, double time) {
  const double interval = time - std::exchange(pace.last_time, time);
  if (!(interval > 0)) return false;
  const double wanted = bin_width(plan, interval);
  const bool is_far = differ_by(kOtherWidth, wanted, width);
  if (pace.votes == 0) pace.since = time;
  if (is_far) {
    pace.votes = std::clamp(pace.votes + (wanted > width ? 1 : -1), -kPaceVotes, kPaceVotes);
  } else if (pace.votes != 0) {
    pace.votes -= std::copysign(1.0, pace.votes);
  }
  return std::abs(pace.votes) >= kPaceVotes && time - pace.since >= plan.periods.back();
}

void Seasons::choose_bins(const SeasonPlan& plan) {
  std::vector<double> intervals(kFirstRows - 1);
  for (std::size_t i = 0; i < intervals.size(); ++i) {
    intervals[i] = first_rows[(2 * i) + 2] - first_rows[2 * i];
  }
  const double interval = plan.interval > 0 ? plan.interval : decomposition::middle(intervals);
  width = bin_width(plan, interval);
  centre = first_rows[0];
  // Bins of several rows start on the clock's round times, as opening hours do.
  if (width > 1.3 * interval)
    centre = (std::floor(centre / width) * width) + ((width - interval) / 2);
  history.assign(64, kMissing);
  profiles.resize(plan.periods.size());
  spreads.resize(plan.periods.size());
}

std::size_t Seasons::capacity(const SeasonPlan& plan) const {
  const double bins = static_cast<double>(plan.cycles) * std::round(plan.periods.back() / width);
  return static_cast<std::size_t>(std::max(kLeastHistoryBins, bins)) + 1;
}

double Seasons::shortest(const SeasonPlan& plan) const {
  const auto period = std::ranges::lower_bound(plan.periods, kLeastPeriodBins * width);
  return period == plan.periods.end() ? 1 : *period / width;
}

double Seasons::at(const SeasonPlan& plan, double time) const {
  return width > 0 ? sum_at(profiles, plan, position(time)) : 0;
}

double Seasons::spread_at(const SeasonPlan& plan, double time) const {
  const double root = width > 0 ? std::max(0.0, 1 + sum_at(spreads, plan, position(time))) : 1;
  const double spread = fit.spread * root * root;
  // Undoes the moving average, which spread a share of the noise evenly over the phases.
  return std::sqrt(std::max(0.0, (spread * spread) + (((spread * spread) - 1) / fit.span)));
}

double Seasons::sum_at(const std::vector<std::vector<double>>& parts, const SeasonPlan& plan,
                       double position) const {
  double sum = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].empty()) continue;
    sum += decomposition::profile_at(parts[i], plan.periods[i] / width, position);
  }
  return sum;
}

Seasons::Learnt Seasons::record(const SeasonPlan& plan, double time, double x) {
  const double place = std::clamp(position(time), -1.0, kLastBin);
  const double nearest = std::floor(place + 0.5);
  const auto bin = static_cast<std::int64_t>(nearest);
  // When the clocks go back, the hour is already recorded.
  if (bin < newest) return Learnt::Nothing;
  bool is_due = false;
  if (bin > newest) {
    if (!complete && start == 0 &&
        static_cast<double>(bin - newest) > std::max(kLeastFitBins, plan.periods.back() / width)) {
      // Once, a gap of a whole cycle restarts the warm-up. Regular gaps must not prolong it.
      std::ranges::fill(history, kMissing);
      start = bin;
    }
    const auto before = static_cast<double>(newest + 1 - start);
    const auto seen = static_cast<double>(bin + 1 - start);
    open_bin(plan, bin);
    is_due = fit.count > 0 && fresh >= fit.count / 6;
    for (std::size_t i = 0; !complete && i < plan.periods.size(); ++i) {
      const double needed = bins_to_fit(plan.periods[i] / width);
      is_due |= seen >= needed && (before < needed || fit.count == 0);
    }
  }
  // A row away from the middle of its bin is moved there along the season.
  if (std::abs(place - nearest) > 1e-6) {
    x += sum_at(profiles, plan, nearest) - sum_at(profiles, plan, place);
  }
  double& mean = history[static_cast<std::size_t>(bin) % history.size()];
  rows += 1;
  mean = is_missing(mean) ? x : mean + ((x - mean) / rows);
  return is_due ? refit(plan) : Learnt::Nothing;
}

void Seasons::open_bin(const SeasonPlan& plan, std::int64_t bin) {
  const auto last = static_cast<std::size_t>(bin);
  if (last >= history.size()) {
    const std::size_t size = std::min(capacity(plan), 2 * last);
    if (size > history.size()) history.resize(size, kMissing);
  }
  const std::size_t opened = std::min(static_cast<std::size_t>(bin - newest), history.size());
  for (std::size_t i = 0; i < opened; ++i) history[(last - i) % history.size()] = kMissing;
  newest = bin;
  rows = 0;
  fresh += 1;
}

Seasons::Learnt Seasons::refit(const SeasonPlan& plan) {
  thread_local std::vector<double> ordered;
  ordered.resize(history.size());
  const std::int64_t oldest = (newest + 1) % std::ssize(history);
  std::ranges::rotate_copy(history, history.begin() + oldest, ordered.begin());
  const auto from_first_value = [](std::span<double> all) {
    return std::span{std::ranges::find_if_not(all, is_missing), all.end()};
  };
  const double longest = plan.periods.back() / width;
  const double roughness =
      blank_other_regimes(from_first_value(ordered), std::max(1.0, longest), fit.roughness);
  const std::span<double> values = from_first_value(ordered);
  const auto size = static_cast<double>(values.size());
  const double first = static_cast<double>(newest + 1) - size;
  if (is_missing(roughness) || size < bins_to_fit(complete ? longest : 0) || first < 0) {
    // After a long gap, the old profiles serve until there is enough to replace them all.
    fresh *= 0.75;
    return Learnt::Nothing;
  }
  fresh = 0;

  const bool is_new = complete && differ_by(kNewRegime, roughness, fit.roughness);
  complete = size >= bins_to_fit(longest);
  fit.roughness = roughness;
  fit.count = size - static_cast<double>(std::ranges::count_if(values, is_missing));
  backfit(plan, values, first, is_new);
  if (plan.has_spreads) fit_spreads(plan, values, first);
  return is_new ? Learnt::NewRegime : Learnt::Profiles;
}

// Leaves the residuals in `values`. One pass is enough from the last fit's profiles.
void Seasons::backfit(const SeasonPlan& plan, std::span<double> values, double first,
                      bool is_cold) {
  fit.span = kLeastTrendBins;
  int passes = 1;
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    const double length = plan.periods[i] / width;
    if (!can_fit(length, values.size())) continue;
    if (is_cold) profiles[i].clear();
    if (profiles[i].empty()) passes = 4;
    profiles[i].resize(static_cast<std::size_t>(std::round(length)));
    decomposition::add_profile(values, first, profiles[i], length, -1);
    fit.span = std::round(length * std::max(1.0, std::floor(kLeastTrendBins / length)));
  }
  thread_local std::vector<double> trend;
  thread_local std::vector<double> old;
  trend.resize(values.size());
  while (passes-- > 0) {
    fit.slope = decomposition::fit_trend(trend, values, static_cast<std::size_t>(fit.span));
    fit.level = trend.back();
    std::ranges::transform(values, trend, values.begin(), std::minus{});
    fit.noise = decomposition::noise_of(values);
    for (std::size_t i = 0; i < profiles.size(); ++i) {
      const double length = plan.periods[i] / width;
      if (!can_fit(length, values.size())) continue;
      old = profiles[i];
      decomposition::refit_profile(profiles[i], length, values, first, fit.noise);
      decomposition::add_profile(values, first, old, length, 1);
      decomposition::add_profile(values, first, profiles[i], length, -1);
    }
    if (passes > 0) std::ranges::transform(values, trend, values.begin(), std::plus{});
  }
}

// The square root of a residual's size is nearly Gaussian, so it is fitted as a season is.
void Seasons::fit_spreads(const SeasonPlan& plan, std::span<double> residuals, double first) {
  constexpr double kLargestResidual = 8;
  constexpr double kRootNoise = 0.6;
  double mean = 0;
  for (double& x : residuals) {
    if (is_missing(x)) continue;
    x = std::sqrt(std::min(std::abs(x), kLargestResidual * fit.noise));
    mean += x / fit.count;
  }
  for (double& x : residuals) x = mean > 0 ? (x / mean) - 1 : 0 * x;
  thread_local std::vector<double> roots;
  roots.assign(residuals.size(), 1);
  for (std::size_t i = 0; i < spreads.size(); ++i) {
    const double length = plan.periods[i] / width;
    if (!can_fit(length, residuals.size())) continue;
    spreads[i].assign(profiles[i].size(), 0);
    decomposition::refit_profile(spreads[i], length, residuals, first, kRootNoise);
    decomposition::add_profile(residuals, first, spreads[i], length, -1);
    decomposition::add_profile(roots, first, spreads[i], length, 1);
  }
  double variance = 0;
  for (std::size_t i = 0; i < roots.size(); ++i) {
    const double size = roots[i] * roots[i];
    if (!is_missing(residuals[i])) variance += size * size / fit.count;
  }
  fit.spread = 1 / std::sqrt(std::max(variance, 0.1));
}

void Seasons::check(const SeasonPlan& plan) const {
  const auto is_tame = [](double x) { return std::abs(x) < 1e140; };
  require(std::ranges::all_of(first_rows, is_tame) && is_tame(centre) && is_tame(width),
          "first_rows, centre and width must be numbers");
  if (width == 0) {
    require(first_rows.size() % 2 == 0 && first_rows.size() < 2 * kFirstRows && newest == 0 &&
                start == 0 && profiles.empty() && spreads.empty() && !complete,
            "without a width, there must be only the first rows");
    for (std::size_t i = 2; i < first_rows.size(); i += 2) {
      require(first_rows[i] > first_rows[i - 2], "first_rows must be in order of time");
    }
    return;
  }
  require(width > 0 && plan.periods.back() / width <= 2 * kMostPeriodBins,
          "width must suit the periods");
  require(newest >= 0 && static_cast<double>(newest) <= kLastBin + 1 && rows >= 0,
          "newest must be from 0 to 2^52, and rows not negative");
  require(start >= 0 && start <= newest, "start must be from 0 to newest");
  require(!history.empty() && profiles.size() == plan.periods.size() &&
              spreads.size() == profiles.size(),
          "there must be a history, and a profile for each period");
  require(std::ranges::all_of(history, [&](double x) { return std::isnan(x) || is_tame(x); }),
          "history must have no value past 1e140");
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    require(std::ranges::all_of(profiles[i], is_tame) && std::ranges::all_of(spreads[i], is_tame),
            "profiles and spreads must be numbers");
  }
}

}  // namespace stillwell::detail
