#pragma once

#include <cstdint>
#include <iterator>
#include <random>

namespace stillwell {

/// Seeded numbers that are the same with any standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::int64_t below(std::int64_t end) { return static_cast<std::int64_t>(engine_() >> 1) % end; }
  double fraction() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  const auto& pick(const auto& choices) {
    return choices[static_cast<std::size_t>(below(std::ssize(choices)))];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace stillwell
