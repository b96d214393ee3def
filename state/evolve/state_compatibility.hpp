#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/any_operator.hpp"

namespace stillwell::detail {

/// Whether a stage can go on with the states that an earlier form of it has stored, and how.
struct StateCompatibility {
  enum class Verdict : std::uint8_t { Freely, OnRequest, Never };

  Verdict verdict = Verdict::Freely;
  /// Why not, if never.
  std::string reason{};
  /// Null if the bytes stay as they are.
  std::function<std::string(std::string_view)> convert{};
  /// The fields that are dropped.
  std::vector<std::string> lost{};
};

/// `before` and `now` are the stage's descriptions, and `op` is its operator now.
StateCompatibility check_compatibility(const Value& before, const Value& now,
                                       const AnyOperator& op);

}  // namespace stillwell::detail
