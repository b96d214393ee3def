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

/// A row whose local time the zone's clocks showed twice. It is read as the earlier of the two.
struct RepeatedTime {
  std::size_t row = 0;
  /// How much later the other is.
  Duration shift{};
};

/// A date column and a time-of-day column as one column of texts.
class JoinedTimes {
 public:
  /// Valid until the next call.
  Column join(const Column& dates, const Column& times_of_day);

 private:
  Buffer bytes_;
  std::vector<std::string_view> texts_;
};

/// Reads a time column by a job's `time_format`, `timezone` and `ambiguous_time`.
class TimeParser final : Zone {
 public:
  /// Throws `UsageError` if one of those is wrong.
  TimeParser(std::string format, const std::string& timezone, std::string ambiguous_time);

  [[nodiscard]] bool has_format() const { return !format_.empty(); }

  /// Whether a local time can be one of two, with no `ambiguous_time` to say which.
  [[nodiscard]] bool has_repeated_times() const { return zone_ && ambiguous_.empty(); }
  /// Why such a time is refused.
  [[nodiscard]] std::string repeated_time_reason() const;

  /// The job's time zone, or null.
  [[nodiscard]] const Zone* zone() const { return zone_ ? this : nullptr; }

  /// As `read_times`. `origins` are as in `Rows`. Repeated times go to `repeated`, or are problems
  /// if that is null.
  const Time* read(const Column& column, const std::string& name,
                   std::span<const Origin* const> origins, TimeScale& scale,
                   std::vector<Time>& scratch, Problems& problems,
                   std::vector<RepeatedTime>* repeated = nullptr) const;

 private:
  class Spelling;

  [[nodiscard]] Duration offset(Time time) const override;

  std::string format_;
  /// The same as cctz has it.
  std::string pattern_;
  bool pattern_has_zone_ = false;
  std::optional<cctz::time_zone> zone_;
  std::string ambiguous_;
};

}  // namespace stillwell::detail
