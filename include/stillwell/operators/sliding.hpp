#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace stillwell::detail {

/// What a rolling operator makes of its window's summary.
struct Statistic {
  enum class Kind : std::uint8_t { Sum, Mean, Least, Greatest, Variance, Deviation };

  Kind kind;
  double ddof = 0;
};

/// The most turns that `slide_turns` takes side by side.
inline constexpr std::size_t kTurnsAtOnce = 4;

/// The statistic of each window of `turn + 1` values that ends in `xs`, with the bits of a `Window`
/// that splits before every `turn` rows. `xs` is at least `kTurnsAtOnce` whole turns, and one more
/// lies just before it.
void slide_turns(Statistic statistic, std::size_t turn, std::span<const double> xs,
                 double* results);

}  // namespace stillwell::detail
