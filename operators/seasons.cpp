#include "stillwell/operators/seasons.hpp"

#include <algorithm>
#include <cmath>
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

/// The bins after which a period of `length` bins is fitted.
double bins_to_fit(double length) { return std::max(kLeastFitBins, 2 * std::round(length)); }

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

bool Seasons::add(const SeasonPlan& plan, double time, double x) {
  if (width > 0) return record(plan, time, x);
  if (!first_rows.empty() && time <= first_rows[first_rows.size() - 2]) return false;
  first_rows.insert(first_rows.end(), {time, x});
  if (first_rows.size() < 2 * kFirstRows) return false;
  choose_bins(plan);
  const std::vector<double> held = std::exchange(first_rows, {});
  bool is_fitted = false;
  for (std::size_t i = 0; i < held.size(); i += 2) is_fitted |= record(plan, held[i], held[i + 1]);
  return is_fitted;
}

void Seasons::choose_bins(const SeasonPlan& plan) {
  std::vector<double> intervals(kFirstRows - 1);
  for (std::size_t i = 0; i < intervals.size(); ++i) {
    intervals[i] = first_rows[(2 * i) + 2] - first_rows[2 * i];
  }
  const double interval = plan.interval > 0 ? plan.interval : decomposition::middle(intervals);
  width = interval;
  centre = first_rows[0];
  const auto period = std::ranges::lower_bound(plan.periods, kLeastPeriodBins * interval);
  if (period != plan.periods.end()) {
    const double most =
        std::min(plan.resolution, std::floor(kMostPeriodBins * *period / plan.periods.back()));
    if (*period / interval > most + 0.5) {
      // Bins of several rows start on the clock's round times, as opening hours do.
      width = *period / most;
      centre = (std::floor(centre / width) * width) + ((width - interval) / 2);
    } else if (plan.interval == 0) {
      width = *period / std::round(*period / interval);
    }
  }
  history.assign(64, kMissing);
  profiles.resize(plan.periods.size());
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
  return width > 0 ? at_position(plan, position(time)) : 0;
}

double Seasons::at_position(const SeasonPlan& plan, double position) const {
  double sum = 0;
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    if (profiles[i].empty()) continue;
    sum += decomposition::profile_at(profiles[i], plan.periods[i] / width, position);
  }
  return sum;
}

bool Seasons::record(const SeasonPlan& plan, double time, double x) {
  const double place = std::clamp(position(time), -1.0, kLastBin);
  const double nearest = std::floor(place + 0.5);
  const auto bin = static_cast<std::int64_t>(nearest);
  if (bin < newest) return false;  // The clocks went back, and this hour is already recorded.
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
  if (std::abs(place - nearest) > 1e-6) x += at_position(plan, nearest) - at_position(plan, place);
  double& mean = history[static_cast<std::size_t>(bin) % history.size()];
  rows += 1;
  mean = is_missing(mean) ? x : mean + ((x - mean) / rows);
  if (is_due) refit(plan);
  return is_due;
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

void Seasons::refit(const SeasonPlan& plan) {
  std::vector<double> rest(history.size());
  const std::int64_t oldest = (newest + 1) % std::ssize(history);
  std::ranges::rotate_copy(history, history.begin() + oldest, rest.begin());
  rest.erase(rest.begin(), std::ranges::find_if_not(rest, is_missing));
  const auto size = static_cast<double>(rest.size());
  const double first = static_cast<double>(newest + 1) - size;
  const double count = size - static_cast<double>(std::ranges::count_if(rest, is_missing));
  fresh = 0;
  // After a long gap, the old profiles serve until there is enough to replace them all.
  const double needed = bins_to_fit(complete ? plan.periods.back() / width : 0);
  if (size < needed || first < 0) return;

  std::vector<std::size_t> fitted;
  fitted.reserve(profiles.size());
  double span = kLeastTrendBins;
  int passes = 1;
  complete = size >= bins_to_fit(plan.periods.back() / width);
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    const double length = plan.periods[i] / width;
    if (length < kLeastPeriodBins || size < bins_to_fit(length)) continue;
    if (profiles[i].empty()) passes = 4;
    profiles[i].resize(static_cast<std::size_t>(std::round(length)));
    decomposition::add_profile(rest, first, profiles[i], length, -1);
    span = std::round(length * std::max(1.0, std::floor(kLeastTrendBins / length)));
    fitted.push_back(i);
  }

  // Backfitting. One pass is enough when it starts from the last fit's profiles.
  std::vector<double> residuals(rest.size());
  while (passes-- > 0) {
    const auto trend = decomposition::trend_of(rest, static_cast<std::size_t>(span));
    std::ranges::transform(rest, trend.values, residuals.begin(), std::minus{});
    const double noise = decomposition::noise_of(residuals);
    for (const std::size_t i : fitted) {
      const double length = plan.periods[i] / width;
      const std::vector<double> old = profiles[i];
      decomposition::refit_profile(profiles[i], length, residuals, first, noise);
      decomposition::add_profile(residuals, first, old, length, 1);
      decomposition::add_profile(residuals, first, profiles[i], length, -1);
    }
    std::ranges::transform(residuals, trend.values, rest.begin(), std::plus{});
    fit = {trend.values.back(), trend.slope, noise, count};
  }
}

void Seasons::check(const SeasonPlan& plan) const {
  const auto is_tame = [](double x) { return std::abs(x) < 1e140; };
  require(std::ranges::all_of(first_rows, is_tame) && is_tame(centre) && is_tame(width),
          "first_rows, centre and width must be numbers");
  if (width == 0) {
    require(first_rows.size() % 2 == 0 && first_rows.size() < 2 * kFirstRows && newest == 0 &&
                start == 0 && profiles.empty() && !complete,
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
  require(!history.empty() && profiles.size() == plan.periods.size(),
          "there must be a history, and a profile for each period");
  require(std::ranges::all_of(history, [&](double x) { return std::isnan(x) || is_tame(x); }),
          "history must have no value past 1e140");
  for (const std::vector<double>& profile : profiles) {
    require(std::ranges::all_of(profile, is_tame), "profiles must be numbers");
  }
}

}  // namespace stillwell::detail
