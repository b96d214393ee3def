#pragma once

#include <cstdint>
#include <optional>

#include "stillwell/operators/window.hpp"

namespace stillwell {

struct SpreadParams {
  Extent window{};
  bool center = false;
  std::optional<std::int64_t> min_periods{};
  std::int64_t max_rows = detail::kDefaultMaxRows;
  std::int64_t ddof = 1;
};

/// The variance of a window.
class RollingVar
    : public detail::Rolling<RollingVar, SpreadParams, detail::Window<detail::Spread>> {
 public:
  static const Declaration<Params>& declaration();
  explicit RollingVar(const Params& params) : Rolling(params) {}

  [[nodiscard]] double result(const State& window) const {
    return window.summary().variance(static_cast<double>(params().ddof));
  }
  [[nodiscard]] detail::Statistic statistic() const {
    return {detail::Statistic::Kind::Variance, static_cast<double>(params().ddof)};
  }
};

}  // namespace stillwell
