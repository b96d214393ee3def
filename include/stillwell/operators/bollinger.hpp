#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "stillwell/core/any_operator.hpp"
#include "stillwell/operators/seeded_average.hpp"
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

/// Running sums of a window's values and of their squares, measured from `origin`.
///
/// They take less memory than `Window`, but subtracting a value leaves rounding error behind. So
/// they must be computed afresh before that error could reach the variance's ninth digit.
struct ShiftedSums {
  double origin = 0;
  double sum = 0;
  double squares = 0;
  /// The total of `squares` after each change since they were computed, which bounds their error.
  double wear = 0;

  /// Adds a value with a `sign` of 1, or removes it with -1.
  void add(double x, double sign) {
    sum += sign * (x - origin);
    wear += squares += sign * (x - origin) * (x - origin);
  }
  /// The variance of n values, times n squared.
  [[nodiscard]] double spread(double n) const { return (n * squares) - (sum * sum); }
  [[nodiscard]] bool is_worn(double n) const {
    return !(wear * n <= (0x1p20 + (64 * n)) * spread(n));
  }

  [[gnu::noinline]] static ShiftedSums of(const auto& values) {
    ShiftedSums sums{.origin = values.empty() ? 0 : values.back()};
    for (std::size_t i = 0; i < values.size(); ++i) sums.add(values[i], 1);
    sums.wear = 0;
    return sums;
  }
};

struct ShiftedWindow : ShiftedSums {
  Ring<double> values;
  Ring<Time> times;
  STILLWELL_FIELDS(values, times, origin, sum, squares, wear)

  void push(double x, std::size_t capacity) {
    values.push_back(x, capacity);
    add(x, 1);
    refresh();
  }
  void pop() {
    add(values.pop_front(), -1);
    if (!times.empty()) times.pop_front();
    refresh();
  }
  void replace(double x) {
    add(x, 1);
    add(values.pop_front(), -1);
    values.push_back(x, values.size() + 1);
    refresh();
  }
  void prefetch() const { values.prefetch(); }
  /// Computes the sums afresh if an edit has left them at odds with the values.
  void rebuild();

  [[nodiscard]] double size() const { return static_cast<double>(values.size()); }
  void set(const ShiftedSums& sums) { static_cast<ShiftedSums&>(*this) = sums; }

 private:
  void refresh() {
    if (is_worn(size())) [[unlikely]] {
      set(of(values));
    }
  }
};

}  // namespace detail

/// Bollinger bands: a window's mean, and a multiple of its standard deviation on each side.
class Bollinger : public detail::Rolling<Bollinger, BollingerParams, detail::ShiftedWindow> {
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

  static bool takes(double x) { return detail::is_price(x); }
  Output update(State& state, double x, Time time) const {
    return takes(x) ? Rolling::update(state, x, time) : Output{};
  }
  void update_columns(State& state, const detail::BatchInput& input,
                      detail::BatchOutput output) const;

  [[nodiscard]] Output answer(const State& window, std::size_t /*row*/) const {
    return has_enough(window) ? bands(window, window.size(), params().deviations) : Output{};
  }

  [[nodiscard]] Value derived(const State& window) const {
    const auto [upper, middle, lower] = answer(window, 0);
    return Value::object({{"upper", upper}, {"middle", middle}, {"lower", lower}});
  }

 private:
  static Output bands(const detail::ShiftedSums& sums, double n, double deviations) {
    const double share = 1 / n;
    const double middle = sums.origin + (sums.sum * share);
    const double width = deviations * share * std::sqrt(std::abs(sums.spread(n)));
    return {middle + width, middle, middle - width};
  }
};

}  // namespace stillwell
