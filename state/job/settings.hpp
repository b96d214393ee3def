#pragma once

#include <span>
#include <string_view>

#include "stillwell/state/job.hpp"

namespace stillwell::detail {

/// The declaration of one job setting. The job file, the command's flags, Python's keywords and
/// their types, the stored description and docs/settings.md all follow from it.
struct Setting {
  enum class Type : std::uint8_t { Text, Names, Flag, Duration, Count, Size, Workers };
  enum Trait : std::uint8_t {
    /// The job must have a time column.
    NeedsTime = 1,
    /// The setting is part of the job's description in the store.
    Stored = 2,
    /// Zero is allowed. Other numbers and durations must be positive.
    MayBeZero = 4,
    /// The flag accepts a comma-separated list.
    CommaSeparated = 8,
    /// The setting has no flag, because it applies only to `Pipeline::process`.
    NoFlag = 16,
    /// The states depend on it, so a new value needs `--evolve`. It must also be `Stored`.
    NeedsEvolve = 32,
  };

  /// Accessors for the setting. Values have the form that the job file uses.
  struct Access {
    Type type;
    /// Returns null for the default.
    Value (*get)(const Job& job);
    /// Throws `UsageError` for a value of another type.
    void (*set)(Job& job, const Value& value);
    /// The number, or duration in nanoseconds, whose sign is checked. 1 for other types.
    std::int64_t (*amount)(const Job& job) = [](const Job& /*job*/) { return std::int64_t{1}; };
  };

  std::string_view name;
  Access access;
  /// What `--help` shows for the value. Choices are separated by `|`.
  std::string_view placeholder;
  std::string_view help;
  unsigned traits = 0;

  [[nodiscard]] bool has(Trait trait) const { return (traits & trait) != 0; }
};

std::span<const Setting> settings();

/// Throws `UsageError` if a setting is out of range, or lacks the time column that it needs.
void check_settings(const Job& job);

}  // namespace stillwell::detail
