#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <variant>

#include "stillwell/io/job_file.hpp"

namespace stillwell::detail {

/// The declaration of one member of `RunSettings`. The job file, the command's flags, Python's
/// `from_job` and docs/settings.md all follow from it.
struct RunSetting {
  using Field =
      std::variant<bool*, std::string*, std::optional<std::string>*, std::vector<std::string>*>;
  enum Trait : std::uint8_t {
    /// In a job file, the value may have `${VARIABLE}`.
    Expands = 1,
    /// So may a path, which is also relative to the job file.
    Path = 2,
    /// It describes the input, so `stillwell fit` has the flag too.
    OfInput = 4,
    /// The flag accepts a comma-separated list.
    CommaSeparated = 8,
    /// A reload cannot change it.
    NeedsRestart = 16,
    /// Its variables' values are not secrets.
    Shown = 32,
  };

  std::string_view name;
  Field (*field)(RunSettings& settings);
  /// What `--help` shows for the value. Empty for a flag that takes none.
  std::string_view placeholder;
  std::string_view help;
  unsigned traits = 0;
  /// Another spelling of the flag, in CLI11's syntax.
  std::string_view alias{};

  [[nodiscard]] bool has(Trait trait) const { return (traits & trait) != 0; }
  [[nodiscard]] bool expands() const { return has(Expands) || has(Path); }
  [[nodiscard]] bool is_list() const;
  /// The value in job-file form, or null for the default.
  [[nodiscard]] Value get(RunSettings settings) const;
  /// Throws `UsageError` for a value of another type.
  void set(RunSettings& settings, const Value& value) const;
};

std::span<const RunSetting> run_settings();
/// Null for an unknown name.
const RunSetting* find_run_setting(std::string_view name);

/// Applies `change` to a text, or to each text of a list.
Value map_texts(const Value& value, const std::function<std::string(const std::string&)>& change);

}  // namespace stillwell::detail
