#pragma once

#include <cstdint>
#include <optional>

#include "stillwell/operators/sorted_window.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {

struct RollingQuantileParams {
  Extent window{};
  double q = 0.5;
  bool center = false;
  std::optional<std::int64_t> min_periods{};
  std::int64_t max_rows = detail::kDefaultMaxRows;
};

/// A quantile of a window.
class RollingQuantile
    : public detail::Rolling<RollingQuantile, RollingQuantileParams, detail::SortedWindow> {
 public:
  static const Declaration<Params>& declaration();
  explicit RollingQuantile(const Params& params) : Rolling(params) {}

  [[nodiscard]] double result(const auto& window) const {
    return detail::quantile_of(window.sorted(), params().q);
  }
  [[nodiscard]] std::size_t least_rank(std::size_t size) const {
    return static_cast<std::size_t>(params().q * static_cast<double>(size - 1));
  }
};

}  // namespace stillwell
