#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "stillwell/core/column.hpp"

// Reads columns as the types that operators take. Files and frames go through the same functions,
// so they give the same bits. A result points into the column or into `scratch`.

namespace stillwell::detail {

/// What is known of the numbers in a time column.
struct TimeScale {
  /// The unit of the numbers. Unless configured, it is inferred from the first number.
  std::optional<Duration> unit{};
  /// Whether a time in this century was seen, so the origin is 1970, not a recording's start.
  bool is_epoch = false;
};

/// Whether a time is from 2000 to 2099.
bool is_of_this_century(Time time);

/// Whether `text` is an integer of up to 64 bits that differs from `number`, its nearest double.
bool is_rounded_integer(std::string_view text, double number);

inline constexpr std::string_view kNotANumber = "is not a number";
inline constexpr std::string_view kRoundedInteger =
    "is an integer that a 64-bit float cannot hold exactly. Subtract an offset from it, or write "
    "it as a float if rounding does no harm";

/// A job-specific parser for times written as text.
class TimeTextParser {
 public:
  virtual ~TimeTextParser() = default;

  /// Returns `nullopt` if `text` is not a time, and sets `objection` unless the text may be a
  /// missing value or a count of units. `has_unit` is whether the unit of such counts is known.
  virtual std::optional<Time> read(std::string_view text, std::size_t row, bool has_unit,
                                   std::string& objection) const = 0;
  /// Whether integers are parsed as text, as in 20260304.
  [[nodiscard]] virtual bool reads_integers() const = 0;
};

void report(Problems& problems, const Column& column, const std::string& name, std::size_t row,
            std::string reason);

/// An integer that a double cannot hold is a problem, unless `may_round`.
const double* read_numbers(const Column& column, const std::string& name,
                           std::vector<double>& scratch, Problems& problems,
                           bool may_round = false);

/// Integers too large for a double become text, kept in `digits`, so that they stay distinct.
const Scalar* read_scalars(const Column& column, std::vector<Scalar>& scratch, Buffer& digits);

/// Numbers count the scale's unit since 1970. With no unit, it is inferred from the first number:
/// seconds below 1e11, then ms, us and ns at each factor of 1000. In a column of integers, that
/// number must be a time in this century.
const Time* read_times(const Column& column, const std::string& name, TimeScale& scale,
                       std::vector<Time>& scratch, Problems& problems,
                       const TimeTextParser* spelling = nullptr);

}  // namespace stillwell::detail
