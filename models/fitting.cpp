#include "fitting.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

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

}  // namespace

std::vector<double> minimise(const Objective& objective, std::vector<std::vector<double>> starts) {
  constexpr std::size_t kSearches = 4;
  std::vector<SearchPoint> points;
  points.reserve(starts.size());
  for (std::vector<double>& start : starts) {
    points.push_back(
        evaluate_at(objective, Eigen::Map<Eigen::VectorXd>(start.data(), std::ssize(start))));
  }
  std::erase_if(points, [](const SearchPoint& point) { return std::isinf(point.value); });
  if (points.empty()) throw InputError("the model gives the history no finite likelihood");
  std::ranges::stable_sort(points, {}, &SearchPoint::value);
  points.resize(std::min(points.size(), kSearches));
  for (SearchPoint& point : points) point = descend(objective, point);
  const Eigen::VectorXd& best = std::ranges::min_element(points, {}, &SearchPoint::value)->x;
  return {best.begin(), best.end()};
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

double rounded_estimate(double estimate) {
  return parse_number(fmt::format("{:.7g}", estimate)).value_or(estimate);
}

}  // namespace stillwell::detail
