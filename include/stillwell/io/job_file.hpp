#pragma once

#include <string>
#include <string_view>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/job.hpp"

// Jobs as text. Whatever is wrong throws a `UsageError` that says where.

namespace stillwell {

/// Reads a job from TOML. `origin` is what messages call the text.
Job parse_job(std::string_view toml, const std::string& origin, const Catalogue& catalogue);
Job read_job(const std::string& path, const Catalogue& catalogue);

/// The TOML that `parse_job` reads back as the same job.
std::string format_job(const Job& job);

/// Reads a stage such as `smooth=ema(temp, alpha=0.1)`. Inputs come first, then `name=value`
/// arguments, which may include `target` and `pick`. Further steps follow a `|`.
Stage parse_stage(std::string_view text, const Catalogue& catalogue);

}  // namespace stillwell
