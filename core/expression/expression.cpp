#include "stillwell/core/expression.hpp"

#include <algorithm>
#include <array>

#include "functions.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {

// Cells from a file are text, while cells from a frame are typed. To get the same answer from both,
// a typed cell equals its canonical text, and flags and times are compared by value.
double Expression::Term::of(const Cell& cell) const {
  if (!text) return number_of(cell).value_or(kMissing);
  const std::string_view* const own = text_in(cell);
  if (own != nullptr && !own->empty()) {
    const bool by_meaning =
        std::holds_alternative<bool>(meaning) || std::holds_alternative<Time>(meaning);
    return static_cast<double>(*own == *text || (by_meaning && meaning_of(*own) == meaning));
  }
  if (std::holds_alternative<Time>(cell)) return static_cast<double>(cell == meaning);
  const double number = number_of(cell).value_or(kMissing);
  if (is_missing(number)) return text->empty() ? 1 : kMissing;
  return static_cast<double>(number_of(meaning) == number);
}

Cell Expression::meaning_of(std::string_view text) {
  if (const auto time = parse_time(text)) return *time;
  const Cell typed = with_type(text);
  return text_in(typed) == nullptr ? typed : Cell{};
}

template <class Read>
void Expression::run(std::size_t rows, const Read& read, double* results) const {
  std::array<double, kStackDepth * kStackRows> stack;
  double* next = stack.data();
  for (const Instruction& instruction : program_) {
    if (instruction.apply != nullptr) {
      next -= instruction.arguments * kStackRows;
      instruction.apply(next, rows);
    } else if (instruction.term) {
      const double* const numbers = read(*instruction.term);
      std::transform(numbers, numbers + rows, next, finite_or_missing);
    } else {
      std::fill_n(next, rows, instruction.constant);
    }
    next += kStackRows;
  }
  std::copy_n(next - kStackRows, rows, results);
}

void Expression::evaluate(std::span<const double* const> terms, std::size_t rows,
                          double* results) const {
  for (std::size_t first = 0; first < rows; first += kStackRows) {
    const auto read = [&](std::size_t term) { return terms[term] + first; };
    run(std::min(kStackRows, rows - first), read, results + first);
  }
}

double Expression::evaluate(std::span<const double> terms) const {
  double result = kMissing;
  run(1, [&](std::size_t term) { return &terms[term]; }, &result);
  return result;
}

}  // namespace stillwell::detail
