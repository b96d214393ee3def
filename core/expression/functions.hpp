#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "stillwell/core/missing.hpp"

// The operators and functions of an `Expression`.

namespace stillwell::detail {

/// The stack that an expression runs on: how many entries, and how many rows each has.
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

/// Those that are written between or before their arguments. The sign is called `negate`.
std::span<const Function> expression_operators();
/// Those that are called by name.
std::span<const Function> expression_functions();

}  // namespace stillwell::detail
