#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "stillwell/core/missing.hpp"

namespace stillwell::detail {

/// The evaluation stack's number of entries, and the rows per entry.
inline constexpr std::size_t kStackDepth = 32;
inline constexpr std::size_t kStackRows = 64;

inline double finite_or_missing(double x) { return is_missing(x) ? kMissing : x; }

struct Function {
  std::string_view name;
  std::size_t arguments;
  bool is_condition;
  /// Takes its arguments from consecutive entries of the stack, and leaves its result in the first.
  void (*apply)(double* arguments, std::size_t rows);
};

/// The infix and prefix operators. Unary minus is named `negate`.
std::span<const Function> expression_operators();
std::span<const Function> expression_functions();

}  // namespace stillwell::detail
