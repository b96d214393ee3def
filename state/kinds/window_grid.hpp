#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/any_operator.hpp"

namespace stillwell::detail {

/// `time + span`, limited to the range of real times.
Time shifted(Time time, Duration span);

/// A duration, or a number of calendar units, whose length varies with months and clock changes.
struct Period {
  enum class Unit : std::uint8_t { Nanoseconds, Days, Weeks, Months };

  /// Throws `UsageError`, starting with the parameter's `name`, unless `text` is a positive period.
  static Period parse(std::string_view name, std::string_view text);
  [[nodiscard]] std::string text() const;
  /// The usual length, with a month as a twelfth of a year.
  [[nodiscard]] Duration nominal() const;

  bool operator==(const Period&) const = default;

  Unit unit = Unit::Nanoseconds;
  std::int64_t count = 0;
};

/// The tumbling or hopping windows of a time zone. They start where the local time is a multiple of
/// `every` since 1970. Weeks start on Monday.
class WindowGrid {
 public:
  struct Bounds {
    Time start;
    Time end;
  };

  /// `zone` is null for UTC.
  WindowGrid(Period every, Period size, const Zone* zone)
      : every_(every), size_(size), zone_(zone) {}

  [[nodiscard]] bool is_tumbling() const { return every_ == size_; }
  /// The windows that contain `time`, earliest first. They are valid until the next call.
  std::span<const Bounds> covering(Time time);
  /// The same for the windows that contain any time in [from, to]. Empty if those times span more
  /// than `kMostSpanned` steps.
  std::span<const Bounds> overlapping(Time from, Time to);

  static constexpr std::uint64_t kMostSpanned = 1'000'000;

 private:
  [[nodiscard]] Duration offset(Time time) const;
  [[nodiscard]] Time instant(Time local) const;
  [[nodiscard]] Time clock_change(Time before, Time after) const;
  [[nodiscard]] Time start_at(Time time) const;
  [[nodiscard]] Time start_after(Time time) const;
  [[nodiscard]] Time end_of(Time start) const;

  Period every_;
  Period size_;
  const Zone* zone_;
  /// The last result, and the range of times that it is valid for.
  std::vector<Bounds> windows_;
  Bounds valid_{};
  std::vector<Bounds> overlapping_;
};

}  // namespace stillwell::detail
