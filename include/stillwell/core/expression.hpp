#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/cell.hpp"
#include "stillwell/core/inputs.hpp"

namespace stillwell::detail {

/// A formula over named columns, such as `errors / total > 0.05 and host != "test"`. It is the
/// language of the `expr` operator and of a job's `where`, and docs/expressions.md describes it.
/// It is immutable, so threads may share it.
class Expression {
 public:
  /// One of the numbers that it needs of each row.
  struct Term {
    NamedInput column;
    /// If given, the term is whether the cell is this text, and else it is the cell's number.
    std::optional<std::string> text{};
    /// What that text spells, if it is the usual way to write a number, a flag or a time.
    Cell meaning{};

    /// Missing for a missing cell, and for one that should be a number and is none.
    [[nodiscard]] double of(const Cell& cell) const;
  };

  /// Throws a `UsageError` that points at the place of a mistake.
  explicit Expression(std::string_view text);

  /// Each once, in the order in which they first appear.
  [[nodiscard]] const std::vector<Term>& terms() const { return terms_; }
  /// Whether its results are true and false, as 1 and 0.
  [[nodiscard]] bool is_condition() const { return is_condition_; }

  /// `terms` has an array of `rows` numbers for each term.
  void evaluate(std::span<const double* const> terms, std::size_t rows, double* results) const;
  /// The same for one row.
  [[nodiscard]] double evaluate(std::span<const double> terms) const;

 private:
  class Parser;

  /// A step of a stack machine, which works on a few rows at once. It applies a function to the top
  /// so many entries, or else pushes a term, or else a constant.
  struct Instruction {
    void (*apply)(double* arguments, std::size_t rows) = nullptr;
    std::size_t arguments = 0;
    std::optional<std::size_t> term{};
    double constant = 0;
  };

  static Cell meaning_of(std::string_view text);
  template <class Read>
  void run(std::size_t rows, const Read& read, double* results) const;

  std::vector<Term> terms_;
  std::vector<Instruction> program_;
  bool is_condition_ = false;
};

}  // namespace stillwell::detail
