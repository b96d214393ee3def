#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stillwell/state/job.hpp"

// The stages that emit rows as event time passes. See docs/windows.md.

namespace stillwell {

/// Groups each key's rows into windows. Give `every`, with or without `size`; or `gap`, `during` or
/// both.
struct Window {
  /// The time between the starts of two windows: a duration, or a number of the calendar's days,
  /// weeks, months, quarters or years, as in `1d`, `1w`, `1mo`, `1q` and `1y`.
  std::string every{};
  /// The length of a window. The default is `every`.
  std::string size{};
  /// A longer gap between two rows ends a window.
  std::optional<Duration> gap{};
  /// A condition. A window is a run of rows for which it is true.
  std::string during{};
  /// Each starts afresh with the window, and its last output that is not missing is the result.
  std::vector<Stage> aggregate{};
};

/// An operator whose stage emits one row for each window, in place of the window's rows. Throws
/// `UsageError` for parameters that cannot work.
AnyOperator window(Window definition);

/// An operator whose stage passes each row, and adds a row with `alarm` true when a key has had no
/// row for longer than `after`. Its other outputs are `resumed` and `gap`.
AnyOperator silence(Duration after);

}  // namespace stillwell
