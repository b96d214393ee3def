#include "fitting.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include <Eigen/Cholesky>
#include <Eigen/Core>

#include "features.hpp"
#include "stillwell/core/operator.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

struct SearchPoint {
  Eigen::VectorXd x;
  double value;
};

SearchPoint evaluate_at(const Objective& objective, Eigen::VectorXd x) {
  const double value = objective({x.data(), static_cast<std::size_t>(x.size())});
  return {std::move(x), std::isfinite(value) ? value : std::numeric_limits<double>::infinity()};
}

Eigen::VectorXd gradient_at(const Objective& objective, const Eigen::VectorXd& x) {
  constexpr double kStep = 1e-5;
  Eigen::VectorXd gradient(x.size());
  for (Eigen::Index i = 0; i < x.size(); ++i) {
    const Eigen::VectorXd step = kStep * Eigen::VectorXd::Unit(x.size(), i);
    const double rise =
        evaluate_at(objective, x + step).value - evaluate_at(objective, x - step).value;
    gradient[i] = std::isfinite(rise) ? rise / (2 * kStep) : 0;
  }
  return gradient;
}

/// BFGS, with a backtracking line search.
SearchPoint descend(const Objective& objective, SearchPoint at) {
  constexpr int kIterations = 300;
  constexpr double kTolerance = 1e-8;
  Eigen::MatrixXd inverse = Eigen::MatrixXd::Identity(at.x.size(), at.x.size());
  Eigen::VectorXd gradient = gradient_at(objective, at.x);
  for (int i = 0; i < kIterations; ++i) {
    Eigen::VectorXd step = -inverse.lazyProduct(gradient);
    step /= std::max(1.0, step.norm());
    SearchPoint next = evaluate_at(objective, at.x + step);
    while (next.value > at.value + (1e-4 * gradient.dot(step)) && step.norm() > kTolerance) {
      step /= 3;
      next = evaluate_at(objective, at.x + step);
    }
    if (!(at.value - next.value > kTolerance)) break;
    at = std::move(next);
    const Eigen::VectorXd change = gradient_at(objective, at.x) - gradient;
    gradient += change;
    if (const double curvature = change.dot(step); curvature > 0) {
      const Eigen::VectorXd image = inverse.lazyProduct(change) / curvature;
      const Eigen::VectorXd part = ((1 + change.dot(image)) / curvature * step) - image;
      inverse += part.lazyProduct(step.transpose()) - step.lazyProduct(image.transpose());
    }
  }
  return at;
}

Eigen::VectorXd residuals_at(const Residuals& residuals, const Eigen::VectorXd& x) {
  std::vector<double> found = residuals({x.data(), static_cast<std::size_t>(x.size())});
  return Eigen::Map<Eigen::VectorXd>(found.data(), std::ssize(found));
}

/// J' J and J' r, for the residuals r and their Jacobian J.
struct NormalEquations {
  Eigen::MatrixXd curvature;
  Eigen::VectorXd gradient;
};

/// A share is held if `holds_shares`, or if it is at a bound that the gradient presses it against.
NormalEquations linearise(const Residuals& residuals, const Eigen::VectorXd& x, Eigen::Index shares,
                          bool holds_shares) {
  const Eigen::VectorXd r = residuals_at(residuals, x);
  const Eigen::Index n = x.size();
  Eigen::MatrixXd J = Eigen::MatrixXd::Zero(r.size(), n);
  NormalEquations equations{Eigen::MatrixXd::Zero(n, n), Eigen::VectorXd::Zero(n)};
  for (Eigen::Index i = holds_shares ? shares : 0; i < n; ++i) {
    const double step = i < shares ? std::copysign(1e-6, 0.5 - x[i]) : 1e-3;
    const Eigen::VectorXd moved = residuals_at(residuals, x + (step * Eigen::VectorXd::Unit(n, i)));
    if (moved.size() != r.size()) continue;
    const double slope = (moved - r).dot(r) / step;
    if (i < shares && x[i] == (slope > 0 ? 0 : 1)) continue;
    J.col(i) = (moved - r) / step;
    equations.gradient[i] = slope;
    for (Eigen::Index j = 0; j <= i; ++j) equations.curvature(i, j) = J.col(i).dot(J.col(j));
  }
  return equations;
}

/// Levenberg and Marquardt's method, with steps projected onto the shares' bounds.
SearchPoint descend_squares(const Residuals& residuals, const Objective& objective, SearchPoint at,
                            Eigen::Index shares, bool holds_shares) {
  constexpr double kLeastDamping = 1e-7;
  double damping = kLeastDamping;
  for (int i = 0; i < (holds_shares ? 1 : 60) && std::isfinite(at.value); ++i) {
    const auto [curvature, gradient] = linearise(residuals, at.x, shares, holds_shares);
    const double before = at.value;
    while (at.value == before && damping < 1e6) {
      Eigen::MatrixXd damped = curvature;
      damped.diagonal() *= 1 + damping;
      Eigen::VectorXd x = at.x - damped.ldlt().solve(gradient);
      x.head(shares) = x.head(shares).cwiseMax(0.0).cwiseMin(1.0);
      SearchPoint next = evaluate_at(objective, std::move(x));
      damping = std::max(kLeastDamping, next.value < before ? damping / 5 : damping * 8);
      if (next.value < before) at = std::move(next);
    }
    if (before - at.value <= 1e-9 * before) break;
  }
  return at;
}

std::vector<SearchPoint> evaluate_all(const Objective& objective,
                                      std::vector<std::vector<double>> starts) {
  std::vector<SearchPoint> points;
  points.reserve(starts.size());
  for (std::vector<double>& start : starts) {
    points.push_back(
        evaluate_at(objective, Eigen::Map<Eigen::VectorXd>(start.data(), std::ssize(start))));
  }
  return points;
}

/// The lowest of the minima that `search` finds from the few best points.
std::vector<double> best_minimum(std::vector<SearchPoint> points,
                                 const std::function<SearchPoint(const SearchPoint&)>& search) {
  constexpr std::size_t kSearches = 4;
  std::erase_if(points, [](const SearchPoint& point) { return std::isinf(point.value); });
  if (points.empty()) throw InputError("the model gives the history no finite likelihood");
  // Ties are broken by position, so that every standard library picks the same starts.
  std::ranges::sort(points, [](const SearchPoint& a, const SearchPoint& b) {
    return a.value != b.value ? a.value < b.value : std::ranges::lexicographical_compare(a.x, b.x);
  });
  points.resize(std::min(points.size(), kSearches));
  for (SearchPoint& point : points) point = search(point);
  const Eigen::VectorXd& best = std::ranges::min_element(points, {}, &SearchPoint::value)->x;
  return {best.begin(), best.end()};
}

}  // namespace

std::vector<double> minimise(const Objective& objective, std::vector<std::vector<double>> starts) {
  return best_minimum(evaluate_all(objective, std::move(starts)),
                      [&](const SearchPoint& point) { return descend(objective, point); });
}

std::vector<double> minimise_squares(const Residuals& residuals, std::size_t shares,
                                     std::vector<std::vector<double>> starts) {
  const Objective objective = [&](std::span<const double> x) {
    const std::vector<double> r = residuals(x);
    return r.empty() ? kMissing : std::inner_product(r.begin(), r.end(), r.begin(), 0.0);
  };
  const auto bounded = static_cast<Eigen::Index>(shares);
  std::vector<SearchPoint> points = evaluate_all(objective, std::move(starts));
  // Starts are compared with the linear variables at their best.
  for (SearchPoint& point : points) {
    if (point.x.size() > bounded)
      point = descend_squares(residuals, objective, point, bounded, true);
  }
  return best_minimum(std::move(points), [&](const SearchPoint& point) {
    return descend_squares(residuals, objective, point, bounded, false);
  });
}

void check_histories(const OperatorInfo& info, std::span<const History> histories, Arity arity,
                     bool needs_time, std::size_t least) {
  std::size_t most = 0;
  for (const History& history : histories) {
    arity.check(history.inputs, info.name);
    if ((needs_time || !history.times.empty()) && history.times.size() != history.rows()) {
      info.refuse("the fit needs each row's time");
    }
    const auto late = std::ranges::is_sorted_until(history.times);
    if (needs_time && late != history.times.end()) throw_late_row(*late, *(late - 1));
    std::size_t readings = 0;
    for (std::size_t i = 0; i < history.rows(); ++i) {
      if (std::ranges::any_of(history.row(i), is_usable)) ++readings;
    }
    most = std::max(most, readings);
  }
  if (most < least) {
    throw InputError(fmt::format("{}: the fit needs a series of at least {} readings, and found {}",
                                 info.name, least, most));
  }
}

double mean_squared_change(std::span<const History> histories, std::size_t input) {
  double mean = 0;
  double count = 0;
  for (const History& history : histories) {
    double last = kMissing;
    for (std::size_t i = 0; i < history.rows(); ++i) {
      const double x = history.row(i)[input];
      if (!is_usable(x)) continue;
      const double change = x - std::exchange(last, x);
      if (!is_missing(change)) mean += ((change * change) - mean) / ++count;
    }
  }
  return mean;
}

double rounded_estimate(double estimate, int digits) {
  return parse_number(fmt::format("{:.{}g}", estimate, digits)).value_or(estimate);
}

}  // namespace stillwell::detail
