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

/// An immutable, thread-safe formula over columns, such as `errors / total > 0.05`: the language of
/// the `expr` operator and of a job's `where`. See docs/expressions.md.
class Expression {
 public:
  /// A number that the expression reads from each row.
  struct Term {
    NamedInput column;
    /// If set, the term is whether the cell equals this text. Otherwise it is the cell's number.
    std::optional<std::string> text{};
    /// `text` as a typed value, if it is the canonical form of a number, a flag or a time.
    Cell meaning{};

    /// Evaluates the term. Missing if the cell is missing, or is not the number that it should be.
    [[nodiscard]] double of(const Cell& cell) const;
  };

  /// Throws a `UsageError` that shows the position of a syntax error.
  explicit Expression(std::string_view text);

  /// The distinct terms, in order of first appearance.
  [[nodiscard]] const std::vector<Term>& terms() const { return terms_; }
  /// Whether its results are true and false, as 1 and 0.
  [[nodiscard]] bool is_condition() const { return is_condition_; }

  /// `terms` has an array of `rows` numbers for each term.
  void evaluate(std::span<const double* const> terms, std::size_t rows, double* results) const;
  [[nodiscard]] double evaluate(std::span<const double> terms) const;

 private:
  class Parser;

  /// An instruction of a stack machine that processes a block of rows at a time. It applies a
  /// function to the top `arguments` entries, or pushes a term, or pushes a constant.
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
