#include "decomposition.hpp"

#include <numeric>
#include <tuple>
#include <utility>

#include "stillwell/core/missing.hpp"

namespace stillwell::detail::decomposition {
namespace {

/// A value this many standard deviations from its phase's median is left out of the mean.
constexpr double kOutlier = 4.5;
/// Quantiles are taken from about this many values.
constexpr std::size_t kSampled = 128;

/// An odd stride, which is unlikely to keep to a few phases of a season.
std::size_t stride_for(std::size_t size) { return (size / kSampled) | 1U; }

/// Fills gaps with straight lines, and the ends with the nearest value.
void interpolate(std::span<double> values) {
  std::size_t start = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (is_missing(values[i])) continue;
    const double from = start == 0 ? values[i] : values[start - 1];
    for (std::size_t j = start; j < i; ++j) {
      const double share = static_cast<double>(j + 1 - start) / static_cast<double>(i + 1 - start);
      values[j] = from + (share * (values[i] - from));
    }
    start = i + 1;
  }
  std::ranges::fill(values.subspan(start), start == 0 ? 0 : values[start - 1]);
}

double median_of_three(double a, double b, double c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

/// Replaces each value that is present with the median of the five nearest that are.
void despike(std::span<double> values) {
  thread_local std::vector<double> present;
  present.resize(values.size());
  const auto end = std::ranges::remove_copy_if(values, present.begin(), is_missing).out;
  const auto count = static_cast<std::size_t>(end - present.begin());
  if (count < 5) return;
  std::size_t rank = 0;
  for (double& x : values) {
    if (is_missing(x)) continue;
    const double* v = &present[std::clamp<std::size_t>(rank++, 2, count - 3) - 2];
    x = median_of_three(v[4], std::max(std::min(v[0], v[1]), std::min(v[2], v[3])),
                        std::min(std::max(v[0], v[1]), std::max(v[2], v[3])));
  }
}

/// Writes the trend of one stretch, after splitting it at its largest level shift.
/// `means[i]` is the mean of the `span` values from i, so there are `span - 1` fewer of them.
void draw_trend(std::span<double> trend, std::span<const double> means, double slope,
                double least_shift) {
  const std::size_t span = trend.size() - means.size() + 1;
  const double rise = slope * static_cast<double>(span);
  std::size_t split = 0;
  double largest = least_shift;
  for (std::size_t i = span; i < means.size(); ++i) {
    const double shift = std::abs(means[i] - means[i - span] - rise);
    if (shift > largest) std::tie(split, largest) = std::pair{i, shift};
  }
  if (split > 0) {
    draw_trend(trend.first(split), means.first(split - span + 1), slope, least_shift);
    draw_trend(trend.subspan(split), means.subspan(split), slope, least_shift);
    return;
  }
  // The average stops half a span from each end. From there it runs on at the nearest slope.
  const std::size_t last = means.size() - 1;
  const std::size_t run = std::min(last, span / 2);
  const auto slope_from = [&](std::size_t i) {
    return last < 2 * span ? slope : (means[i + run] - means[i]) / static_cast<double>(run);
  };
  const double first_slope = slope_from(0);
  const double last_slope = slope_from(last - run);
  for (std::size_t i = 0; i < trend.size(); ++i) {
    const std::size_t from = std::min(i - std::min(i, span / 2), last);
    const double centre = static_cast<double>(from) + (static_cast<double>(span - 1) / 2);
    const double local = from == 0 ? first_slope : last_slope;
    trend[i] = means[from] + (local * (static_cast<double>(i) - centre));
  }
}

struct PhaseMean {
  double mean = kMissing;
  /// A mean of the deviations with alternating signs. It has the mean's noise, and no season.
  double error = 0;
};

/// The mean of the values near their median. Of two middle values, the one nearer to `neighbour`
/// is the median, so that a spike is left out even with only two cycles.
PhaseMean phase_mean(std::span<const double> values, double neighbour, double limit,
                     std::vector<double>& scratch) {
  if (values.empty()) return {};
  const auto [low, high] = std::ranges::minmax(values);
  double median = low;
  if (high - low > limit) {
    scratch.assign(values.begin(), values.end());
    median = middle(scratch);
    if (values.size() % 2 == 0) {
      const double lower = std::ranges::max(std::span{scratch}.first(values.size() / 2));
      if (std::abs(lower - neighbour) < std::abs(median - neighbour)) median = lower;
    }
  }
  double sum = 0;
  double count = 0;
  double alternating = 0;
  double signs = 0;
  double sign = 1;
  for (const double x : values) {
    if (std::abs(x - median) <= limit) {
      sum += x - median;
      count += 1;
      alternating += sign * (x - median);
      signs += sign;
    }
    sign = -sign;
  }
  if (count == 0) return {median, 0};
  return {median + (sum / count), (alternating - (signs * sum / count)) / count};
}

/// Smooths `values` around the circle with weights 1 2 1 at a distance, and leaves in `detail` what
/// that removed. Returns the detail's mean square.
double split_band(std::vector<double>& values, std::size_t distance, std::vector<double>& detail) {
  const std::size_t size = values.size();
  double energy = 0;
  for (std::size_t i = 0; i < size; ++i) {
    const double before = values[i < distance ? i + size - distance : i - distance];
    const double after = values[i + distance >= size ? i + distance - size : i + distance];
    detail[i] = ((2 * values[i]) - before - after) / 4;
    energy += detail[i] * detail[i];
  }
  for (std::size_t i = 0; i < size; ++i) values[i] -= detail[i];
  return energy / static_cast<double>(size);
}

/// Adds to `profile` the share of each wavelet band that is not noise (a Wiener filter), and the
/// features that stand far above the noise (Breiman's garrote). `means` and `errors` are left with
/// the other share.
void take_signal(std::vector<double>& profile, std::vector<double>& means,
                 std::vector<double>& errors) {
  const std::size_t size = means.size();
  thread_local std::vector<double> detail;
  thread_local std::vector<double> error;
  thread_local std::vector<double> means_left;
  thread_local std::vector<double> errors_left;
  detail.resize(size);
  error.resize(size);
  means_left.assign(size, 0);
  errors_left.assign(size, 0);
  for (std::size_t distance = 1; distance < size; distance *= 2) {
    const double noise = split_band(errors, distance, error);
    const double energy = split_band(means, distance, detail);
    const double wiener = energy > 1.5 * noise ? 1 - (1.5 * noise / energy) : 0;
    for (std::size_t i = 0; i < size; ++i) {
      const double square = detail[i] * detail[i];
      const double local_noise = 9 * std::max(noise, error[i] * error[i] / 4);
      const double garrote = square > local_noise ? 1 - (local_noise / square) : 0;
      const double share = std::max(wiener, garrote);
      profile[i] += share * detail[i];
      means_left[i] += (1 - share) * detail[i];
      errors_left[i] += (1 - share) * error[i];
    }
  }
  for (std::size_t i = 0; i < size; ++i) profile[i] += means[i];
  means = means_left;
  errors = errors_left;
}

/// The fine bands hold a little of a smooth season too, and a second round gives that back (Tukey's
/// twicing). The result has a mean of 0.
void denoise(std::vector<double>& profile, std::vector<double>& means,
             std::vector<double>& errors) {
  std::ranges::fill(profile, 0);
  take_signal(profile, means, errors);
  take_signal(profile, means, errors);
  const double mean =
      std::accumulate(profile.begin(), profile.end(), 0.0) / static_cast<double>(profile.size());
  for (double& x : profile) x -= mean;
}

/// Whether a period is a whole number of bins, so that each bin is the middle of a slot.
bool is_whole(std::size_t size, double length) {
  return std::abs(length - static_cast<double>(size)) < 1e-9;
}

}  // namespace

void add_profile(std::span<double> values, double first, std::span<const double> profile,
                 double length, double sign) {
  if (!is_whole(profile.size(), length)) {
    for (double& x : values) x += sign * profile_at(profile, length, first++);
    return;
  }
  std::size_t slot = static_cast<std::size_t>(first) % profile.size();
  for (double& x : values) {
    x += sign * profile[slot];
    if (++slot == profile.size()) slot = 0;
  }
}

double noise_of(std::span<const double> values) {
  thread_local std::vector<double> sizes;
  thread_local std::vector<double> changes;
  sizes.clear();
  changes.clear();
  sizes.reserve(2 * kSampled);
  changes.reserve(2 * kSampled);
  const auto count = static_cast<std::size_t>(std::ranges::count_if(values, is_missing));
  const std::size_t stride = stride_for(values.size() - count);
  std::size_t wait = 1;
  double last = 0;
  for (const double x : values) {
    if (is_missing(x)) continue;
    if (wait-- == 0) {
      sizes.push_back(std::abs(x));
      changes.push_back(std::abs(x - last));
      wait = stride - 1;
    }
    last = x;
  }
  if (sizes.empty()) return 0;
  // For Gaussian noise, the median size is 0.674 deviations, and a tenth of changes pass 2.326.
  const auto high = changes.begin() + ((std::ssize(changes) - 1) * 9 / 10);
  std::nth_element(changes.begin(), high, changes.end());
  return std::max(middle(sizes) / 0.674, *high / 2.326);
}

double roughness_of(std::span<const double> values) {
  double last = kMissing;
  double present = 0;
  double changes = 0;
  double logarithms = 0;
  for (const double x : values) {
    if (is_missing(x)) continue;
    present += 1;
    if (const double change = std::abs(x - std::exchange(last, x)); change > 0) {
      changes += 1;
      logarithms += std::log(change);
    }
  }
  constexpr double kEnough = 12;
  if (changes >= kEnough) return std::exp(logarithms / changes);
  return changes == 0 && present >= kEnough ? 0 : kMissing;
}

double fit_trend(std::span<double> trend, std::span<const double> values, std::size_t span) {
  const std::span<double> smooth = trend;
  std::ranges::copy(values, smooth.begin());
  despike(smooth);
  interpolate(smooth);
  const auto width = static_cast<double>(span);
  thread_local std::vector<double> means;
  means.resize(values.size() - span + 1);
  means[0] = std::accumulate(smooth.begin(),
                             smooth.begin() + std::ssize(smooth) - std::ssize(means) + 1, 0.0) /
             width;
  for (std::size_t i = 1; i < means.size(); ++i) {
    means[i] = means[i - 1] + ((smooth[i + span - 1] - smooth[i - 1]) / width);
  }

  // The change over one period has no season. Its median is the slope, whatever shifts there are.
  thread_local std::vector<double> rises;
  rises.clear();
  rises.reserve(2 * kSampled);
  const std::size_t stride = stride_for(values.size() - span);
  for (std::size_t i = span; i < values.size(); i += stride) {
    rises.push_back(smooth[i] - smooth[i - span]);
  }
  const double rise = middle(rises);
  for (double& x : rises) x = std::abs(x - rise);
  const double least_shift = middle(rises) * std::max(1.5, 16 / std::sqrt(width));
  draw_trend(trend, means, rise / width, least_shift);
  return rise / width;
}

void refit_profile(std::vector<double>& profile, double length, std::span<const double> residuals,
                   double first, double noise) {
  const std::size_t size = profile.size();
  const double slot_width = length / static_cast<double>(size);
  // The start of the cycle that the first residual is in, less half a slot, as an index.
  const double start =
      (std::floor((first + (slot_width / 2)) / length) * length) - first - (slot_width / 2);
  const auto count = static_cast<double>(residuals.size());
  thread_local std::vector<double> means;
  thread_local std::vector<double> errors;
  thread_local std::vector<double> phase;
  thread_local std::vector<double> scratch;
  means.resize(size);
  errors.resize(size);
  phase.reserve((residuals.size() / size) + 2);
  scratch.reserve(phase.capacity());
  double neighbour = profile.back();
  for (std::size_t slot = 0; slot < size; ++slot) {
    phase.clear();
    // Each cycle gives the bin nearest to the middle of the slot.
    double at = start + ((static_cast<double>(slot) + 0.5) * slot_width) + 0.5;
    if (at < 0) at += length;
    while (at < count) {
      const double x = residuals[static_cast<std::size_t>(at)];
      if (!is_missing(x)) phase.push_back(x + profile[slot]);
      at += length;
    }
    const PhaseMean found = phase_mean(phase, neighbour, kOutlier * noise, scratch);
    means[slot] = found.mean;
    errors[slot] = found.error;
    if (!phase.empty()) neighbour = found.mean;
  }
  interpolate(means);
  denoise(profile, means, errors);
}

}  // namespace stillwell::detail::decomposition
