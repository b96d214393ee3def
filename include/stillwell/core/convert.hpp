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

namespace detail {

/// A job's own way to read texts as times.
class TimeSpelling {
 public:
  virtual ~TimeSpelling() = default;

  /// Nothing if it is none, and then an objection, unless it may be a missing value or a count of
  /// units. `has_unit` says whether what those count is settled.
  virtual std::optional<Time> read(std::string_view text, std::size_t row, bool has_unit,
                                   std::string& objection) const = 0;
  /// Whether integers are texts to it, as in 20260304.
  [[nodiscard]] virtual bool reads_integers() const = 0;
};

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
                       std::vector<Time>& scratch, Problems& problems,
                       const TimeSpelling* spelling = nullptr);

}  // namespace detail

}  // namespace stillwell
