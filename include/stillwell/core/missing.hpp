#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

namespace stillwell {

inline constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();

/// NaN and the infinities count as missing.
inline bool is_missing(double x) { return !std::isfinite(x); }

/// True, false or missing. It starts as missing, and only true passes an `if`.
class Flag {
 public:
  constexpr Flag() = default;
  constexpr Flag(bool value) : value_(value ? 1 : 0) {}

  constexpr explicit operator bool() const { return value_ == 1; }
  [[nodiscard]] constexpr bool missing() const { return value_ < 0; }
  constexpr bool operator==(const Flag&) const = default;

 private:
  std::int8_t value_ = -1;
};

namespace detail {

/// An output as a number: a flag is 1, 0 or missing.
constexpr double as_number(double x) { return x; }

constexpr double as_number(Flag flag) {
  return flag.missing() ? kMissing : static_cast<double>(static_cast<bool>(flag));
}

}  // namespace detail

}  // namespace stillwell
