#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace stillwell::detail {

/// The statistic that a rolling operator computes from its window's summary.
struct Statistic {
  enum class Kind : std::uint8_t { Sum, Mean, Least, Greatest, Variance, Deviation };

  Kind kind;
  double ddof = 0;
};

/// The maximum number of cycles that `slide_cycles` computes in parallel.
inline constexpr std::size_t kCyclesAtOnce = 4;

/// Computes the statistic of each window of `cycle + 1` values that ends in `xs`, bit-identical to
/// a `Window` that splits every `cycle` rows. `xs` must hold at least `kCyclesAtOnce` whole cycles,
/// and one more cycle must precede it in memory.
///
/// Returns the number of rows done, in whole cycles. It stops short of a missing value.
std::size_t slide_cycles(Statistic statistic, std::size_t cycle, std::span<const double> xs,
                         double* results);

}  // namespace stillwell::detail
