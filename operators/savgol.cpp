#include "stillwell/operators/savgol.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <utility>

#include "stillwell/operators/convolve.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {
namespace {

using Terms = Savgol::Terms;

/// Gram's polynomials, which are orthonormal over the rows 0 to n - 1. A least-squares fit in them
/// is a dot product, so there is no ill-conditioned system to solve.
///
/// With t measured from the middle, b[k] P[k] = t P[k - 1] - b[k - 1] P[k - 2].
class Gram {
 public:
  /// n rows determine no degree above n - 1, so those terms stay 0.
  Gram(std::size_t rows, std::int64_t order)
      : n_(static_cast<double>(rows)), order_(std::min(static_cast<std::size_t>(order), rows - 1)) {
    for (std::size_t k = 1; k <= order_; ++k) {
      const auto square = static_cast<double>(k * k);
      b_[k] = std::sqrt(square * ((n_ * n_) - square) / (4 * ((4 * square) - 1)));
    }
  }

  /// The `deriv`-th derivative of each polynomial at `row`.
  [[nodiscard]] Terms at(double row, std::int64_t deriv = 0) const {
    const double t = row - ((n_ - 1) / 2);
    Terms terms{};
    for (std::int64_t d = 0; d <= deriv; ++d) {
      const Terms lower = terms;
      terms[0] = d == 0 ? 1 / std::sqrt(n_) : 0;
      for (std::size_t k = 1; k <= order_; ++k) {
        const double product = (t * terms[k - 1]) + (static_cast<double>(d) * lower[k - 1]);
        terms[k] = (product - (k > 1 ? b_[k - 1] * terms[k - 2] : 0)) / b_[k];
      }
    }
    return terms;
  }

 private:
  double n_;
  std::size_t order_;
  Terms b_{};
};

double dot(const Terms& a, const Terms& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// The value subtracted before fitting, so that a large common offset costs a derivative no
/// precision, and a constant series stays exactly constant.
double origin_of(const Ring<double>& values) { return values[values.size() / 2]; }

}  // namespace

const Declaration<Savgol::Params>& Savgol::declaration() {
  static const auto declared =
      Declaration<Params>("savgol", "Smooths, or differentiates, by a polynomial around each row.")
          .param("window", &Params::window, detail::kWeightedRows,
                 "The rows in each fit. Prefer an odd number: an even one has no middle row, so "
                 "its results are for half a row later, as in SciPy.")
          .required()
          .param("order", &Params::order, at_least(0).at_most(kMaxOrder),
                 "The polynomial's degree, which must be less than window.")
          .param("deriv", &Params::deriv, at_least(0).at_most(kMaxOrder),
                 "Which derivative to give. Those above order are 0.")
          .param("delta", &Params::delta, above(0), "The spacing of the rows, for a derivative.")
          .output("value", "The polynomial's value or derivative at the row.")
          .details(
              "The results are those of SciPy's savgol_filter in its mode `interp`: the first and "
              "last window / 2 rows are read off the polynomials through the first and last full "
              "windows. "
              "So nothing is answered until the window fills, and then each row waits for window / "
              "2 more. "
              "A segment shorter than the window gets one polynomial, of a lower degree if it has "
              "too few rows. "
              "Rows count as evenly spaced, whatever their times. A row costs O(w). State: at most "
              "24 bytes a row.")
          .example({{"window", 11}})
          .example({{"window", 8}, {"order", 3}, {"deriv", 1}, {"delta", 0.5}})
          .example({{"window", 1}, {"order", 0}});
  return declared;
}

Savgol::Savgol(const Params& params)
    : OperatorBase(params), weights_(static_cast<std::size_t>(params.window.value_or(0))) {
  if (std::cmp_greater_equal(params.order, window())) {
    refuse("order must be less than window, which is " + std::to_string(window()));
  }
  const Gram gram{window(), params.order};
  const Terms at_middle = gram.at(static_cast<double>(window() - 1) / 2, params.deriv);
  for (std::size_t i = 0; i < window(); ++i) {
    weights_[i] = dot(at_middle, gram.at(static_cast<double>(i)));
  }
}

double Savgol::middle(const Ring<double>& values) const {
  const double origin = origin_of(values);
  double sum = 0;
  for (std::size_t i = 0; i < values.size(); ++i) sum += weights_[i] * (values[i] - origin);
  return in_units(sum, values);
}

void Savgol::slide(State& state, std::span<const double> xs, double* results) const {
  detail::convolve(weights_, window() / 2, xs, results);
  if (params().deriv == 0) {
    const double* const origins = xs.data() - ((window() - 1) / 2);
    for (std::size_t row = 0; row < xs.size(); ++row) results[row] = origins[row] + results[row];
  }
  const double delta = params().delta;
  for (std::int64_t d = 0; d < params().deriv; ++d) {
    for (double& result : std::span{results, xs.size()}) result /= delta;
  }
  detail::slide_ring(state.values, xs);
}

Terms Savgol::fit(const Ring<double>& values) const {
  const Gram gram{values.size(), params().order};
  const double origin = origin_of(values);
  Terms polynomial{};
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Terms terms = gram.at(static_cast<double>(i));
    for (std::size_t k = 0; k < terms.size(); ++k) polynomial[k] += terms[k] * (values[i] - origin);
  }
  return polynomial;
}

double Savgol::evaluate(const Terms& polynomial, const Ring<double>& values,
                        std::size_t row) const {
  const Gram gram{values.size(), params().order};
  return in_units(dot(polynomial, gram.at(static_cast<double>(row), params().deriv)), values);
}

double Savgol::in_units(double result, const Ring<double>& values) const {
  if (params().deriv == 0) return origin_of(values) + result;
  for (std::int64_t d = 0; d < params().deriv; ++d) result /= params().delta;
  return result;
}

void Savgol::check(const State& state) const {
  detail::check_window(state.values, {}, window(), false);
  const std::size_t held = state.values.size();
  require(state.waiting.size() == (held < window() ? held : window() / 2),
          "every row must wait until the window is full, and then half of them");
}

}  // namespace stillwell
