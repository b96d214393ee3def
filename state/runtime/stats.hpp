#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "stillwell/state/stats.hpp"

namespace stillwell::detail {

struct Counter {
  std::string_view name;
  std::uint64_t Counters::* member;
  std::string_view help;
};

/// The declaration of every counter. Python's `stats`, the HTTP API, the Prometheus metrics, a
/// group's totals and docs/settings.md all follow from it.
std::span<const Counter> counters();

/// Selects the warnings that have not been shown yet. A warning whose count has grown is not new.
class NewWarnings {
 public:
  /// Only warnings that have persisted for `after` seconds are returned. A run that follows its
  /// input uses that to skip passing conditions, such as an unfinished last line.
  std::vector<std::string> take(const Stats& stats, double after = 0);

 private:
  /// When each warning was first seen, by `Stats::seconds`, or infinity once it has been shown.
  std::map<std::string, double> since_;
};

}  // namespace stillwell::detail
