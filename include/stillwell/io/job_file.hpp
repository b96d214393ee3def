#pragma once

#include <string>
#include <string_view>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/job.hpp"

// Parses and formats job files. Invalid text throws a `UsageError` that gives the location.

namespace stillwell {

/// Parses a job from TOML. `origin` names the text in error messages.
Job parse_job(std::string_view toml, const std::string& origin, const Catalogue& catalogue);
Job read_job(const std::string& path, const Catalogue& catalogue);

/// Returns TOML that `parse_job` reads back as the same job.
std::string format_job(const Job& job);

/// Parses a stage such as `smooth=ema(temp, alpha=0.1)`. Inputs come first, then `name=value`
/// arguments, which may include `target` and `pick`. Chained operators follow a `|`.
Stage parse_stage(std::string_view text, const Catalogue& catalogue);

}  // namespace stillwell
