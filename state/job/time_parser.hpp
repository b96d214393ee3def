#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <cctz/time_zone.h>

#include "core/data/convert.hpp"
#include "stillwell/core/any_operator.hpp"
#include "stillwell/state/source.hpp"

namespace stillwell::detail {

/// A row whose local time occurs twice when the clocks go back. It is parsed as the earlier time.
struct RepeatedTime {
  std::size_t row = 0;
  /// The later time minus the earlier one.
  Duration shift{};
};

/// Joins a date column and a time-of-day column into one text column.
class JoinedTimes {
 public:
  /// The result is valid until the next call.
  Column join(const Column& dates, const Column& times_of_day);

 private:
  Buffer bytes_;
  std::vector<std::string_view> texts_;
};

/// Parses a time column according to a job's `time_format`, `timezone` and `ambiguous_time`.
class TimeParser final : Zone {
 public:
  /// Throws `UsageError` if a setting is invalid.
  TimeParser(std::string format, const std::string& timezone, std::string ambiguous_time);

  [[nodiscard]] bool has_format() const { return !format_.empty(); }

  /// Whether a local time can occur twice, with no `ambiguous_time` setting to resolve it.
  [[nodiscard]] bool has_repeated_times() const { return zone_ && ambiguous_.empty(); }
  /// The error message for a repeated time that cannot be resolved.
  [[nodiscard]] std::string repeated_time_reason() const;

  /// Writes a time in the job's format and zone, or in ISO 8601 if that would lose part of it.
  [[nodiscard]] std::string write(Time time) const;

  /// The job's time zone, or null.
  [[nodiscard]] const Zone* zone() const { return zone_ ? this : nullptr; }

  /// Like `read_times`, with `origins` as in `Rows`. Repeated times are appended to `repeated`, or
  /// to `problems` if `repeated` is null.
  const Time* read(const Column& column, const std::string& name,
                   std::span<const Origin* const> origins, TimeScale& scale,
                   std::vector<Time>& scratch, Problems& problems,
                   std::vector<RepeatedTime>* repeated = nullptr) const;

 private:
  class Spelling;

  [[nodiscard]] Duration offset(Time time) const override;

  std::string format_;
  /// `format_` in cctz's syntax.
  std::string pattern_;
  bool pattern_has_zone_ = false;
  std::optional<cctz::time_zone> zone_;
  std::string ambiguous_;
};

}  // namespace stillwell::detail
