#include "stillwell/testing/sample.hpp"

#include <array>
#include <cmath>
#include <limits>
#include <random>

namespace stillwell::testing {

// The standard fixes the bits of its engines, but not those of its distributions.
Sample::Sample(Kind kind, std::size_t width, std::size_t rows, std::uint64_t seed)
    : columns(width, std::vector<double>(rows)), times(rows) {
  using std::chrono::milliseconds;
  std::mt19937_64 random{seed};
  const auto uniform = [&] { return static_cast<double>(random() >> 11) * 0x1p-53; };
  const auto chance = [&](double p) { return kind != Kind::Steady && uniform() < p; };
  constexpr double kLargest = std::numeric_limits<double>::max();
  constexpr std::array kExtremes{kLargest, -kLargest, 1e300, -1e150, 1e100, 1e-300, -1e-100, 0.0};

  for (std::vector<double>& column : columns) {
    double level = 0;
    for (double& x : column) {
      if (chance(0.01)) level += 20 * (uniform() - 0.5);
      x = level;
      for (int i = 0; i < 3; ++i) x += (2 * uniform()) - 1;
      if (chance(0.3)) x = std::round(x);
      if (chance(0.01)) x *= 1e6;
      if (kind == Kind::Extreme && chance(0.1)) x = kExtremes[random() % kExtremes.size()];
    }
  }
  Time time{std::chrono::seconds{1'700'000'000}};
  for (Time& row_time : times) {
    constexpr std::array kSteps{0, 1, 250, 3'000, -2'000, 60'000};
    time += milliseconds{chance(0.5) ? kSteps[random() % kSteps.size()] : 1000};
    row_time = time;
  }
}

}  // namespace stillwell::testing
