#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillwell/core/time.hpp"

namespace stillwell::testing {

/// Synthetic input rows. A seed produces the same rows on every machine.
struct Sample {
  enum class Kind : std::uint8_t {
    /// Noise around 0, one row a second.
    Steady,
    /// With level shifts, spikes, ties, and times that repeat, jump and step back.
    Rough,
    /// Rough, and with numbers from 1e-300 to the largest double.
    Extreme,
  };

  Sample(Kind kind, std::size_t width, std::size_t rows, std::uint64_t seed);

  [[nodiscard]] std::size_t rows() const { return times.size(); }

  std::vector<std::vector<double>> columns;
  std::vector<Time> times;
};

}  // namespace stillwell::testing
