#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include <cctz/time_zone.h>

#include "stillwell/state/job.hpp"
#include "stillwell/state/source.hpp"

namespace stillwell::detail {

/// Reads a time column by a job's `time_format`, `timezone` and `ambiguous_time`.
class Calendar {
 public:
  /// Throws `UsageError` if one of those is wrong.
  explicit Calendar(const Job& job);

  [[nodiscard]] bool has_format() const { return !format_.empty(); }

  /// As `read_times`. `origins` are as in `Rows`.
  const Time* read(const Column& column, const std::string& name,
                   std::span<const Origin* const> origins, std::optional<Duration>& unit,
                   std::vector<Time>& scratch, Problems& problems) const;

 private:
  class Spelling;

  std::string format_;
  /// The same as cctz has it.
  std::string pattern_;
  bool pattern_has_zone_ = false;
  std::optional<cctz::time_zone> zone_;
  std::string ambiguous_;
};

}  // namespace stillwell::detail
