#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "machine.hpp"
#include "syntax.hpp"

namespace stillwell::detail::formula {

/// A formula, compiled for inputs with certain roles.
struct Program {
  std::shared_ptr<const Syntax> syntax;
  std::vector<InputKind> kinds;
  OutputColumn output;
  Code general;
  /// Code that uses no cells, and gives the same results as `general` if all inputs are numbers.
  /// Absent if the formula needs texts or times.
  std::optional<Code> arithmetic;
};

/// Throws a `UsageError` that shows the position of a type mistake.
Program compile(std::shared_ptr<const Syntax> syntax, std::span<const ColumnRole> roles);

}  // namespace stillwell::detail::formula
