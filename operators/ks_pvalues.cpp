#include "ks_pvalues.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <new>
#include <numeric>
#include <vector>

#include <boost/math/distributions/kolmogorov_smirnov.hpp>

namespace stillwell::detail {
namespace {

/// P(K > x), where K has Kolmogorov's distribution.
double kolmogorov_survival(double x) {
  // The width of long double differs between machines, so Boost must not compute in it.
  using Policy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return cdf(complement(boost::math::kolmogorov_smirnov_distribution<double, Policy>{1}, x));
}

}  // namespace

ExactKsPvalues::ExactKsPvalues(std::int64_t m, std::int64_t n)
    : m_(m),
      n_(n),
      steps_(std::lcm(m, n)),
      negated_(
          static_cast<double*>(std::calloc(static_cast<std::size_t>(steps_) + 1, sizeof(double))),
          &std::free) {
  if (!negated_) throw std::bad_alloc();
}

// Merging the two samples in order traces a path from (0, 0) to (m, n), and under the null
// hypothesis all paths are equally likely. Let c(i, j) be the share of the paths to (i, j) that
// have strayed `steps` or more from the diagonal. Outside that band c is 1, and inside it
//   c(i, j) = (i c(i - 1, j) + j c(i, j - 1)) / (i + j).
// Nothing is subtracted, so tiny p-values keep their digits.
double exact_ks_pvalue(std::int64_t steps, std::int64_t m, std::int64_t n) {
  if (steps == 0) return 1;
  const std::int64_t across = std::lcm(m, n) / m;
  const std::int64_t up = std::lcm(m, n) / n;
  std::array<double, ExactKsPvalues::kLargestSample + 1> column;
  std::fill_n(column.begin(), n + 1, 1.0);
  const auto c = [&](std::int64_t j) -> double& { return column[static_cast<std::size_t>(j)]; };
  std::int64_t first = 0;
  for (std::int64_t i = 0; i <= m; ++i) {
    for (; first <= n && (i * across) - (first * up) >= steps; ++first) c(first) = 1;
    for (std::int64_t j = first; j <= n && (j * up) - (i * across) < steps; ++j) {
      const double left = static_cast<double>(i) * c(j);
      const double below = j == 0 ? 0 : static_cast<double>(j) * c(j - 1);
      c(j) = i + j == 0 ? 0 : (left + below) / static_cast<double>(i + j);
    }
  }
  return std::min(c(n), 1.0);
}

double asymptotic_ks_pvalue(double statistic, double m, double n) {
  // The log p-value is nearly a parabola, so linear interpolation is accurate to 1e-6. Beyond the
  // table, only the first term of the series survives rounding.
  constexpr double kPerUnit = 1024;
  constexpr double kEnd = 3;
  static const std::vector<double> logs = [] {
    std::vector<double> table(static_cast<std::size_t>(kEnd * kPerUnit) + 1);
    for (std::size_t i = 1; i < table.size(); ++i) {
      table[i] = std::log(kolmogorov_survival(static_cast<double>(i) / kPerUnit));
    }
    return table;
  }();

  const double root = std::sqrt(m * n / (m + n));
  const double x = (root + 0.12 + (0.11 / root)) * statistic;
  if (x >= kEnd) return 2 * std::exp(-2 * x * x);
  const auto i = static_cast<std::size_t>(x * kPerUnit);
  return std::exp(std::lerp(logs[i], logs[i + 1], (x * kPerUnit) - static_cast<double>(i)));
}

}  // namespace stillwell::detail
