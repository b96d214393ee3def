#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "stillwell/operators/sorted_window.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {

struct HampelParams {
  Extent window{};
  double threshold = 3;
  bool center = false;
  double tolerance = 0;
  std::optional<std::int64_t> min_periods{};
  std::int64_t max_rows = detail::kDefaultMaxRows;
};

/// Hampel's filter: a value that is far from its window's median is replaced by that median.
class Hampel : public detail::Rolling<Hampel, HampelParams, detail::SortedWindow> {
 public:
  struct Output {
    double value = kMissing;
    Flag outlier{};
    STILLWELL_FIELDS(value, outlier)
  };

  static const Declaration<Params>& declaration();
  explicit Hampel(const Params& params) : Rolling(params) {}

  [[nodiscard]] Output answer(const State& window, std::size_t row) const {
    const double x = window.values[row];
    if (!has_enough(window)) return {x, false};
    const double median = detail::median_of(window.sorted());
    const double sigma = detail::kMadToStd * window.sorted().median_distance(median);
    const bool outlier =
        std::abs(x - median) > std::max(params().threshold * sigma, params().tolerance);
    return {outlier ? median : x, outlier};
  }
};

}  // namespace stillwell
