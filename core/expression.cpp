#include "stillwell/core/expression.hpp"

#include <algorithm>
#include <array>

#include "functions.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace {

double finite_or_missing(double x) { return is_missing(x) ? kMissing : x; }

}  // namespace

// A file's cells are all texts, and a frame's have types. A typed cell therefore equals a text that
// spells it, and a missing one the empty text.
double Expression::Term::of(const Cell& cell) const {
  const double number = number_of(cell).value_or(kMissing);
  if (!text) return number;
  const std::string_view* const own = text_in(cell);
  const Time* const time = std::get_if<Time>(&cell);
  if (own != nullptr && !own->empty()) return static_cast<double>(*own == *text);
  if (time != nullptr) return static_cast<double>(parse_time(*text) == *time);
  if (is_missing(number)) return text->empty() ? 1 : kMissing;
  return static_cast<double>(parse_number(*text) == number);
}

template <class Read>
void Expression::run(std::size_t rows, const Read& read, double* results) const {
  using detail::kStackRows;
  std::array<double, detail::kStackDepth * kStackRows> stack;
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
  std::transform(next - kStackRows, next - kStackRows + rows, results, finite_or_missing);
}

void Expression::evaluate(std::span<const double* const> terms, std::size_t rows,
                          double* results) const {
  for (std::size_t first = 0; first < rows; first += detail::kStackRows) {
    const auto read = [&](std::size_t term) { return terms[term] + first; };
    run(std::min(detail::kStackRows, rows - first), read, results + first);
  }
}

double Expression::evaluate(std::span<const double> terms) const {
  double result = kMissing;
  run(1, [&](std::size_t term) { return &terms[term]; }, &result);
  return result;
}

}  // namespace stillwell
