#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "stillwell/core/column.hpp"

// Reads columns as the types that operators take. Files and frames go through the same functions,
// so they give the same bits. A result points into the column or into `scratch`.

namespace stillwell {

/// Why a row cannot be processed.
struct Problem {
  std::size_t row = 0;
  std::string reason;
  /// Both are empty if the row as a whole is at fault.
  std::string column{};
  std::string value{};

  /// Such as `column "temp": "warm" is not a number`.
  [[nodiscard]] std::string text() const;
};

using Problems = std::vector<Problem>;

/// Adds a problem that is about one cell.
void report(Problems& problems, const Column& column, const std::string& name, std::size_t row,
            std::string reason);

const double* read_numbers(const Column& column, const std::string& name,
                           std::vector<double>& scratch, Problems& problems);

/// Integers too large for a double become text, kept in `digits`, so that they stay distinct.
const Scalar* read_scalars(const Column& column, std::vector<Scalar>& scratch, Buffer& digits);

/// Numbers count `unit`s since 1970. If `unit` is empty, the first number settles it: nanoseconds
/// for an integer column; otherwise seconds below 1e11, then ms, us and ns at each factor of 1000.
const Time* read_times(const Column& column, const std::string& name, std::optional<Duration>& unit,
                       std::vector<Time>& scratch, Problems& problems);

}  // namespace stillwell
