#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace stillwell::detail {

/// The exact two-sided p-value of the KS test for samples of m and n values, and a statistic of
/// `steps` / lcm(m, n). It takes time in proportion to m n, and n must be at most `kLargestSample`.
double exact_ks_pvalue(std::int64_t steps, std::int64_t m, std::int64_t n);

/// A thread-safe, lazily filled table of the exact p-values for samples of m and n values.
///
/// The statistic is always a whole number of steps of 1 / lcm(m, n).
class ExactKsPvalues {
 public:
  static constexpr std::size_t kLargestSample = 10'000;

  ExactKsPvalues(std::int64_t m, std::int64_t n);

  /// The number of steps in a statistic of 1.
  [[nodiscard]] std::int64_t steps() const { return steps_; }

  [[nodiscard]] double at(std::int64_t steps) const {
    const std::atomic_ref<double> kept{negated_[static_cast<std::size_t>(steps)]};
    double negated = kept.load(std::memory_order_relaxed);
    if (std::bit_cast<std::uint64_t>(negated) == 0) {
      negated = -exact_ks_pvalue(steps, m_, n_);
      kept.store(negated, std::memory_order_relaxed);
    }
    return -negated;
  }

 private:
  std::int64_t m_;
  std::int64_t n_;
  std::int64_t steps_;
  /// Allocated by `calloc`, so untouched pages use no memory. Values are stored negated, so that
  /// all-zero bits mean "not computed" even if a p-value underflows to 0.
  std::unique_ptr<double[], decltype(&std::free)> negated_;
};

/// The p-value by Kolmogorov's limiting distribution, with Stephens' correction for small samples.
/// It is read from a table.
double asymptotic_ks_pvalue(double statistic, double m, double n);

}  // namespace stillwell::detail
