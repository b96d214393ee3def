#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "stillwell/core/time.hpp"
#include "stillwell/core/value.hpp"

namespace stillwell {

/// One key's rows, in order, to fit a model to.
struct History {
  std::size_t inputs = 1;
  /// Row after row.
  std::vector<double> numbers{};
  /// One for each row, or empty.
  std::vector<Time> times{};

  [[nodiscard]] std::size_t rows() const { return inputs == 0 ? 0 : numbers.size() / inputs; }
  [[nodiscard]] std::span<const double> row(std::size_t i) const {
    return std::span{numbers}.subspan(i * inputs, inputs);
  }
  [[nodiscard]] Time time(std::size_t i) const { return times.empty() ? kNoTime : times[i]; }
};

/// Returns an operator's arguments: the `given` ones, and maximum-likelihood estimates of others,
/// which all the histories share. Throws `InputError` if the histories cannot determine them.
using Fit = Value (*)(const Value& given, std::span<const History> histories);

}  // namespace stillwell
