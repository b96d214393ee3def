#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "stillwell/core/any_operator.hpp"
#include "stillwell/core/column.hpp"
#include "stillwell/core/missing.hpp"

// A formula runs on a stack machine, a block of rows at a time. Each stack entry has room for
// numbers and for cells, and the compiler knows which of the two it holds. Numbers and conditions
// are doubles, with NaN for missing. Texts, times and values of unknown type are cells, with null
// for missing.

namespace stillwell::detail::formula {

/// The stack's number of entries, and the rows per entry.
inline constexpr std::size_t kStackDepth = 32;
inline constexpr std::size_t kStackRows = 64;

/// Compilers vectorise this comparison, but not `std::isfinite`.
inline double finite_or_missing(double x) {
  return std::abs(x) <= std::numeric_limits<double>::max() ? x : kMissing;
}

#ifdef __x86_64__
template <class Loop>
[[gnu::target("avx2"), gnu::flatten]] void run_with_avx2(Loop loop) {
  loop();
}
#endif

/// Runs a loop over a block, compiled for wider vectors if the processor has them.
template <class Loop>
void run_vectorised([[maybe_unused]] std::size_t rows, Loop loop) {
#ifdef __x86_64__
  if (rows > 1 && __builtin_cpu_supports("avx2")) {
    run_with_avx2(loop);
    return;
  }
#endif
  loop();
}

/// What an instruction on cells works with.
struct Block {
  /// The entry of the first argument, which is also that of the result.
  double* numbers = nullptr;
  Cell* cells = nullptr;
  /// The block's range of rows in `columns`.
  std::size_t first = 0;
  std::size_t rows = 0;
  std::span<const Column> columns{};
  const Zone* zone = nullptr;
  /// Keeps computed texts until the end of the block.
  Arena* texts = nullptr;
};

struct Instruction;

/// Both take their arguments from consecutive entries, and leave their result in the first.
using NumberFunction = void (*)(double* arguments, std::size_t rows);
using CellFunction = void (*)(const Block& block, const Instruction& instruction);

/// Applies a function to the top `arguments` entries. With no function, it pushes an input's
/// numbers, or else `number`.
struct Instruction {
  NumberFunction on_numbers = nullptr;
  CellFunction on_cells = nullptr;
  std::size_t arguments = 0;
  std::optional<std::size_t> input{};
  double number = kMissing;
  /// A quoted text, and the number, flag or time that it spells.
  std::string_view text{};
  Cell meaning{};
};

struct Code {
  std::vector<Instruction> instructions;
  bool gives_cells = false;
};

}  // namespace stillwell::detail::formula
