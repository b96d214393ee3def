#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/any_operator.hpp"

namespace stillwell::detail {

/// Whether and how a stage can reuse the states that an earlier version of the stage stored.
struct StateCompatibility {
  enum class Verdict : std::uint8_t { Freely, OnRequest, Never };

  Verdict verdict = Verdict::Freely;
  /// The reason for a verdict of `Never`.
  std::string reason{};
  /// Converts a stored state. Null if no conversion is needed.
  std::function<std::string(std::string_view)> convert{};
  /// The fields that are dropped.
  std::vector<std::string> lost{};
};

/// `before` and `now` are the stage's old and new descriptions, and `op` is its new operator.
StateCompatibility check_compatibility(const Value& before, const Value& now,
                                       const AnyOperator& op);

}  // namespace stillwell::detail
