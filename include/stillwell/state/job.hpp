#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stillwell/core/any_operator.hpp"

namespace stillwell {

/// An operator at work on named columns: the input's, or those of earlier stages.
struct Stage {
  std::string name;
  AnyOperator op;
  std::vector<std::string> inputs;
  /// The column that a model learns to predict.
  std::string target{};

  /// `<name>` for an operator with one output, and `<name>_<output>` for each of several.
  [[nodiscard]] std::vector<OutputColumn> outputs() const;
};

/// What a pipeline computes.
struct Job {
  /// The columns whose text tells one state from another. With none, there is one state.
  std::vector<std::string> key{};
  std::string time{};
  /// What numbers in the time column count. Unless given, the first such number settles it.
  std::optional<Duration> time_unit{};
  std::vector<Stage> stages{};

  /// Throws `UsageError` unless the stages fit their operators and each other.
  void check() const;
  /// The columns that the stages add, in order.
  [[nodiscard]] std::vector<OutputColumn> outputs() const;
};

/// Reads `s`, `ms`, `us` or `ns`, and throws `UsageError` for anything else.
Duration parse_time_unit(std::string_view name);
std::string time_unit_name(Duration unit);

}  // namespace stillwell
