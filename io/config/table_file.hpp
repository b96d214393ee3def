#pragma once

#include <string>

#include "stillwell/state/frame.hpp"

namespace stillwell::detail {

/// Reads a whole CSV, TSV or JSON Lines file as text columns. In CSV and TSV, missing-value markers
/// become nulls, and numbers with commas are normalised. Throws `UsageError` for any failure.
Table read_table_file(const std::string& path);

/// Resolves a location in a job file against the file's folder. URLs and `-` are unchanged.
std::string resolve_location(const std::string& location, const std::string& folder);

}  // namespace stillwell::detail
