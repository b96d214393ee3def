#pragma once

#include <string>
#include <string_view>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/job.hpp"

// Parses and formats job files. Invalid text throws a `UsageError` that gives the location.

namespace stillwell {

/// Parses a job from TOML, and reads its lookups' tables. `origin` names the text in error
/// messages. The paths of tables and outputs are relative to `folder`.
Job parse_job(std::string_view toml, const std::string& origin, const Catalogue& catalogue,
              const std::string& folder = {});
/// Like `parse_job`, with paths relative to the job file.
Job read_job(const std::string& path, const Catalogue& catalogue);

/// Returns TOML that `parse_job` reads back as the same job.
std::string format_job(const Job& job);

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
