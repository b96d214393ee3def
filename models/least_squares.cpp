#include "least_squares.hpp"

namespace stillwell::detail::least_squares {
namespace {

/// Row `i` of U to the right of its diagonal, then t.
std::span<const double> factor_row(const Rls::State& state, std::size_t i) {
  const std::size_t width = state.weights.size() - i;
  return std::span{state.factor}.last(triangle(width)).first(width);
}

/// Adds the weighted rows of `other`'s U and t, which summarise its data, to `into`, with their
/// weights multiplied by `sign`. Returns the change in the sum of squared residuals.
double add_rows(Rls::State& into, const Rls::State& other, double sign) {
  const std::size_t terms = other.weights.size();
  // An entry's rounding error scales with the norm of its data column, not with the entry.
  std::vector<double> lengths(terms + 1);
  double squares = 0;
  for (std::size_t i = 0; i < terms; ++i) {
    const double root = std::sqrt(other.weights[i]);
    if (root == 0) continue;
    Row row{};
    row.x[i] = 1;
    std::ranges::copy(factor_row(other, i), row.x.begin() + i + 1);
    for (std::size_t k = i + 1; k <= terms; ++k) {
      lengths[k] = std::hypot(lengths[k], root * row.x[k]);
      row.magnitude[k] = lengths[k] / root;
    }
    squares += rotate(into, row, sign * other.weights[i]).squares;
  }
  return squares;
}

}  // namespace

Rls::State prior(const RlsParams& params, std::size_t features) {
  const std::size_t terms = features + (params.intercept ? 1 : 0);
  Rls::State state{std::vector(terms, params.l2), std::vector(triangle(terms), 0.0)};
  if (params.intercept) state.weights[0] = 0;
  return state;
}

// Downdating a factor is unstable when little weight remains. Here at least half remains in every
// direction, since the penalty is added twice before it is removed once.
double merge(Rls::State& into, const Rls::State& other, const RlsParams& params) {
  if (into.weights.empty()) {
    into = other;
    return 0;
  }
  const double added = add_rows(into, Rls::State{other}, 1);  // A copy, as the two may be one.
  return added + add_rows(into, prior(params, features(into, params)), -1);
}

std::vector<double> coefficients(const Rls::State& state) {
  std::vector<double> solved(state.weights.size());
  for (std::size_t i = solved.size(); i-- > 0;) {
    const auto u = factor_row(state, i);
    solved[i] = u.back();
    for (std::size_t k = 0; k + 1 < u.size(); ++k) solved[i] -= u[k] * solved[i + 1 + k];
  }
  return solved;
}

void check(const Rls::State& state, const RlsParams& params) {
  const std::size_t count = features(state, params);
  require(state.weights.empty() || (count >= 1 && count <= Rls::kMostFeatures),
          "there must be a weight for each of 1 to 512 features, and one for an intercept");
  require(state.factor.size() == triangle(state.weights.size()),
          "factor must have p (p + 1) / 2 numbers for p weights");
  require(std::ranges::none_of(state.weights, [](double weight) { return weight < 0; }),
          "no weight may be negative");
  require(all_finite(state.weights) && all_finite(state.factor), "no number may be missing");
}

}  // namespace stillwell::detail::least_squares
