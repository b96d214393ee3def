#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/io/files.hpp"
#include "stillwell/state/job.hpp"

// Parses and formats job files. Invalid text throws a `UsageError` that gives the location.

namespace stillwell {

/// Where and how a job runs. Each member has a flag of `stillwell run`, and docs/settings.md
/// describes it. A location may hold a password.
struct RunSettings {
  std::vector<std::string> input{};
  std::optional<std::string> state{};
  std::optional<std::string> rejects{};
  bool follow = false;
  bool keep_open = false;
  std::optional<std::string> commit_interval{};
  JobChange change{};
  std::optional<std::string> group{};
  std::optional<std::string> listen{};
  std::optional<std::string> token_file{};
  std::optional<std::string> input_format{};
  std::optional<std::string> output_format{};
  Dialect dialect{};
  bool guard_formulas = false;

  /// The options for `run_files`. Throws `UsageError` for an invalid format or duration.
  [[nodiscard]] FileRunOptions options() const;
};

/// All that a job file says.
struct JobFile {
  Job job{};
  RunSettings run{};
};

/// Parses a job file's text, expands `${VARIABLE}` in its locations, and reads its lookups' tables.
/// `origin` names the text in error messages. Paths are relative to `folder`.
JobFile parse_job_file(std::string_view toml, const std::string& origin, const Catalogue& catalogue,
                       const std::string& folder = {});
/// Like `parse_job_file`, with paths relative to the file.
JobFile read_job_file(const std::string& path, const Catalogue& catalogue);

/// As above, for a file that has only a job. If it has a run setting, such as `state`, these throw
/// rather than let the job run without it.
Job parse_job(std::string_view toml, const std::string& origin, const Catalogue& catalogue,
              const std::string& folder = {});
Job read_job(const std::string& path, const Catalogue& catalogue);

/// Returns TOML that `parse_job_file` reads back as the same. A location that came from a job file
/// has its variables, and not their values.
std::string format_job(const Job& job, const RunSettings& run = {});

/// Parses a stage such as `smooth=ema(temp, alpha=0.1)`. Inputs come first, then `name=value`
/// arguments, which may include `target`, `pick`, `by` and `when`. Chained operators follow a `|`.
/// In a window, an argument whose value is a call is an aggregate, as in `high=max(price)`.
Stage parse_stage(std::string_view text, const Catalogue& catalogue);

namespace detail {

/// Makes a stage from the members of a `[[stage]]` table. An aggregate may be a text such as
/// `max(price)`, and a lookup's `table` may be a path, which is relative to `folder`.
Stage read_stage(const Value& settings, const Catalogue& catalogue, const std::string& folder = {});

}  // namespace detail

}  // namespace stillwell
