#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "functions.hpp"
#include "stillwell/core/inputs.hpp"

namespace stillwell::detail::formula {

/// A call, a column, a quoted text, or else a constant, which is missing for `null`.
struct Node {
  /// The byte offset in the formula.
  std::size_t at = 0;
  const Function* function = nullptr;
  std::optional<std::size_t> input{};
  std::optional<std::string_view> text{};
  double number = kMissing;
  bool is_condition = false;

  [[nodiscard]] std::size_t arguments() const {
    return function != nullptr ? function->arguments : 0;
  }
  [[nodiscard]] bool is_null() const {
    return function == nullptr && !input && !text && is_missing(number);
  }
};

/// A parsed formula. The nodes point into `text`, so it must not be copied or moved.
struct Syntax {
  std::string text;
  /// In postfix order.
  std::vector<Node> nodes;
  std::vector<NamedInput> inputs;

  /// Throws a `UsageError` that shows the position `at`.
  [[noreturn]] void fail(const std::string& reason, std::size_t at) const;
};

/// Throws a `UsageError` that shows the position of a syntax error.
std::shared_ptr<const Syntax> parse_syntax(std::string_view text);

}  // namespace stillwell::detail::formula
