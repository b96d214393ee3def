#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "stillwell/operators/window.hpp"

namespace stillwell {

enum class Kernel : std::uint8_t { None, Gaussian, Triangular };

struct RollingWeightedParams {
  Array weights{};
  Kernel kernel = Kernel::None;
  Extent window{};
  Extent std{};
  bool normalize = false;
  bool center = false;
  std::optional<std::int64_t> min_periods{};
  std::int64_t max_rows = detail::kDefaultMaxRows;
};

/// A window's convolution with given weights, or its mean under a kernel.
class RollingWeighted
    : public detail::Rolling<RollingWeighted, RollingWeightedParams, detail::PlainWindow> {
 public:
  static const Declaration<Params>& declaration();
  explicit RollingWeighted(const Params& params);

  [[nodiscard]] double answer(const State& window, std::size_t row) const {
    if (!has_enough(window)) return kMissing;
    if (needs_time()) return weigh(window, [&](std::size_t i) { return by_time(window, row, i); });
    const std::size_t newest = row + (params().center ? (capacity() - 1) / 2 : 0);
    return weigh(window, [&](std::size_t i) { return weights_[newest - i]; });
  }

  void update_many(State& window, std::span<const double> xs, double* results) const;
  /// The batch kernel for a full window of rows, whose values precede `xs` in memory.
  void slide(State& window, std::span<const double> xs, double* results) const;

 private:
  [[nodiscard]] double weigh(const State& window, const auto& weight_of) const {
    double sum = 0;
    double total = 0;
    for (std::size_t i = 0; i < window.values.size(); ++i) {
      const double weight = weight_of(i);
      sum += weight * window.values[i];
      total += weight;
    }
    if (!params().normalize) return sum;
    return total == 0 ? kMissing : sum / total;
  }

  static Params with_defaults(Params params);
  /// The weight of value `i` in the result for `row`.
  [[nodiscard]] double by_time(const State& window, std::size_t row, std::size_t i) const {
    const Ring<Time>& times = window.times;
    return height(
        static_cast<double>(detail::elapsed(times[std::min(row, i)], times[std::max(row, i)])));
  }
  /// The kernel's height at a distance from its middle, in rows or nanoseconds.
  [[nodiscard]] double height(double distance) const {
    const double u = distance / width_;
    return params().kernel == Kernel::Gaussian ? std::exp(-u * u / 2) : 1 - u;
  }

  /// Newest first. Empty for a duration.
  std::vector<double> weights_;
  /// The Gaussian's standard deviation, or how far from its middle the triangle reaches 0.
  double width_ = 0;
};

}  // namespace stillwell
