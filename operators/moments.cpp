#include "stillwell/operators/moments.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace stillwell {
namespace {

using State = Moments::State;

void rescale(State& state, double scale) {
  if (state.scale != 0 && state.scale != scale) {
    const double ratio = state.scale / scale;
    state.m2 *= ratio * ratio;
    state.m3 *= ratio * ratio * ratio;
    state.m4 *= (ratio * ratio) * (ratio * ratio);
  }
  state.scale = scale;
}

/// Returns `other - mean`, without first rounding either mean to a double.
double gap_between(detail::Total::Quotient mean, detail::Total::Quotient other) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  return std::clamp((other.rough - mean.rough) + (other.rest - mean.rest), -kLargest, kLargest);
}

/// Merges `b` into `a` by Pébay's formulas for central moments. `total` is their combined count and
/// sum, and `gap` is `b`'s mean minus `a`'s. Neither state may be empty.
void join(State& a, State b, const detail::Total& total, double gap) {
  const auto n = static_cast<double>(total.count);
  const double p = static_cast<double>(a.count) / n;
  const double q = static_cast<double>(b.count) / n;
  static_cast<detail::Total&>(a) = total;
  a.min = std::min(a.min, b.min);
  a.max = std::max(a.max, b.max);

  double scale = std::max(a.scale, b.scale);
  if (std::abs(gap) > 2 * scale) scale = std::ldexp(1.0, std::ilogb(gap));
  if (scale == 0) return;
  rescale(a, scale);
  rescale(b, scale);

  const double d = gap / scale;
  const double between = n * p * q * d * d;
  a.m4 += b.m4 + (between * d * d * (1 - (3 * p * q))) +
          (6 * d * d * ((p * p * b.m2) + (q * q * a.m2))) + (4 * d * ((p * b.m3) - (q * a.m3)));
  a.m3 += b.m3 + (between * d * (p - q)) + (3 * d * ((p * b.m2) - (q * a.m2)));
  a.m2 += b.m2 + between;
}

}  // namespace

const Declaration<Moments::Params>& Moments::declaration() {
  static const auto declared =
      Declaration<Params>("moments", "The count, sum, mean, spread, shape and range so far.")
          .param("ddof", &Params::ddof, at_least(0), "var and std divide by count - ddof.")
          .evolves()
          .param("bias", &Params::bias, "Do not correct skew and kurt for a small sample.")
          .evolves()
          .output("count", "How many values there have been.")
          .output("sum", "Their sum.")
          .output("mean", "Their average.")
          .output("var", "The variance.")
          .output("std", "The standard deviation.")
          .output("skew", "The skewness, from the third value on.")
          .output("kurt", "The excess kurtosis, which is 0 for a Gaussian, from the fourth on.")
          .output("min", "The smallest value.")
          .output("max", "The largest value.")
          .details(
              "skew and kurt are the adjusted G1 and G2, as in pandas, Excel, and SciPy with "
              "bias=False. With bias they are g1 and g2, SciPy's default, from the second value "
              "on. Both are missing while all values are equal. A value that would overflow the "
              "sum is missing, and so is a var past 1e308. States can be merged. State: 72 bytes.")
          .example({})
          .example({{"ddof", 0}, {"bias", true}});
  return declared;
}

Moments::Output Moments::update(State& state, double x) const {
  detail::Total total = state;
  if (!total.add(x)) return {};
  const State one{{.count = 1, .sum = x}, x, x};
  if (state.count == 0) {
    state = one;
  } else {
    join(state, one, total, gap_between(state.precise_mean(), {x, 0}));
  }
  return current(state);
}

void Moments::merge(State& into, const State& other) const {
  if (into.count == 0) {
    into = other;
  } else if (other.count > 0) {
    detail::Total total = into;
    total.merge(other);
    join(into, other, total, gap_between(into.precise_mean(), other.precise_mean()));
  }
}

Moments::Output Moments::current(const State& state) const {
  const auto n = static_cast<double>(state.count);
  Output out{.count = n,
             .sum = state.sum + state.correction,
             .mean = state.mean(),
             .min = state.min,
             .max = state.max};
  if (state.count > params().ddof) {
    const double scaled = state.m2 / static_cast<double>(state.count - params().ddof);
    const double var = scaled * state.scale * state.scale;
    if (!is_missing(var)) out.var = var;
    out.std = std::sqrt(scaled) * state.scale;
  }
  if (state.m2 == 0) return out;

  const double g1 = std::sqrt(n / state.m2) * state.m3 / state.m2;
  const double g2 = (n * state.m4 / (state.m2 * state.m2)) - 3;
  if (params().bias) {
    out.skew = g1;
    out.kurt = g2;
  } else {
    if (n > 2) out.skew = g1 * std::sqrt(n * (n - 1)) / (n - 2);
    if (n > 3) out.kurt = (((n + 1) * g2) + 6) * (n - 1) / ((n - 2) * (n - 3));
  }
  return out;
}

Value Moments::derived(const State& state) const {
  const Output out = current(state);
  return Value::object({{"mean", out.mean},
                        {"var", out.var},
                        {"std", out.std},
                        {"skew", out.skew},
                        {"kurt", out.kurt}});
}

void Moments::check(const State& state) const {
  state.check();
  require(state.count == 0 || state.min <= state.max, "min must be at most max");
  require(!is_missing(state.scale + state.m2 + state.m3 + state.m4),
          "scale, m2, m3 and m4 must be finite");
  require(state.scale >= 0 && state.m2 >= 0 && state.m4 >= 0,
          "scale, m2 and m4 must not be negative");
  require(state.scale > 0 || state.m2 == 0, "m2 must be 0 if scale is");
}

}  // namespace stillwell
