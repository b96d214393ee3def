#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "stillwell/core/column.hpp"
#include "stillwell/core/inputs.hpp"
#include "stillwell/core/outputs.hpp"

namespace stillwell::detail {

class Zone;

namespace formula {
struct Program;
}  // namespace formula

/// An immutable, thread-safe formula over columns, such as `errors / total > 0.05`: the language of
/// the `expr` operator and of `where`, `when` and `during`. See docs/expressions.md.
class Expression {
 public:
  /// Takes every column's role as unknown. Throws a `UsageError` that shows a mistake's position.
  explicit Expression(std::string_view text);

  /// Each column once, in order of first mention.
  [[nodiscard]] const std::vector<NamedInput>& inputs() const;
  /// The same formula over inputs with these roles. Throws a `UsageError` for a type mistake.
  [[nodiscard]] Expression specialised(std::span<const ColumnRole> roles) const;
  /// How to read each input: `Number`, `Scalar`, `Value` or `Time`.
  [[nodiscard]] std::vector<InputKind> kinds() const;
  [[nodiscard]] OutputColumn output() const;
  /// Whether the formula has no text, and no function of texts or times.
  [[nodiscard]] bool is_arithmetic() const;

  /// Replaces the contents of `out`. Any input may also be given as numbers. A null zone is UTC.
  void evaluate(std::span<const Column> columns, std::size_t rows, const Zone* zone,
                OwnedColumn& out) const;
  /// Gives a condition as 1 or 0, and a result that is not a number as missing.
  void evaluate(std::span<const Column> columns, std::size_t rows, const Zone* zone,
                double* results) const;
  /// The same for one row of numbers.
  [[nodiscard]] double evaluate(std::span<const double> inputs) const;

 private:
  std::shared_ptr<const formula::Program> program_;
};

}  // namespace stillwell::detail
