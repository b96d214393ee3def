#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "stillwell/core/any_operator.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {

struct BollingerParams {
  Extent window = 20;
  double deviations = 2;
  bool center = false;
  std::optional<std::int64_t> min_periods{};
  std::int64_t max_rows = detail::kDefaultMaxRows;
};

namespace detail {

/// The summaries of `rolling_mean` and `rolling_std` together, so that their kernels apply.
struct SumAndSpread {
  PlainSum total;
  Spread spread;

  void add(double x, double origin) {
    total.add(x, origin);
    spread.add(x, origin);
  }
  [[nodiscard]] SumAndSpread merged(const SumAndSpread& other) const {
    return {total.merged(other.total), spread.merged(other.spread)};
  }
};

}  // namespace detail

/// Bollinger bands: a window's mean, and a multiple of its standard deviation on each side.
class Bollinger
    : public detail::Rolling<Bollinger, BollingerParams, detail::Window<detail::SumAndSpread>> {
 public:
  struct Output {
    double upper = kMissing;
    double middle = kMissing;
    double lower = kMissing;
    STILLWELL_FIELDS(upper, middle, lower)
  };

  static const Declaration<Params>& declaration();
  explicit Bollinger(const Params& params = {}) : Rolling(params) {
    if (params.window.empty()) refuse("window is required");
  }

  [[nodiscard]] Output answer(const State& window, std::size_t /*row*/) const {
    if (!has_enough(window)) return {};
    const auto [total, spread] = window.summary();
    const double middle = window.is_constant() ? window.last() : total.sum / spread.count;
    const double width = params().deviations * std::sqrt(spread.variance(0));
    return {middle + width, middle, middle - width};
  }

  void update_columns(State& state, const detail::BatchInput& input,
                      detail::BatchOutput output) const;
  [[nodiscard]] detail::Statistic statistic() const { return {detail::Statistic::Kind::Deviation}; }

  [[nodiscard]] Value derived(const State& window) const {
    const auto [upper, middle, lower] = answer(window, 0);
    return Value::object({{"upper", upper}, {"middle", middle}, {"lower", lower}});
  }
};

}  // namespace stillwell
