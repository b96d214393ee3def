#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/state/job.hpp"

namespace stillwell::detail {

/// The keys of a job, or those of one stage that has a key of its own. All spaces share one index
/// in memory and the per-key system tables in the store, so a stage's keys start with a prefix.
struct KeySpace {
  /// A prefix is this marker, and then four bytes of a hash of the stage's name. In a job with
  /// several spaces, a row whose key starts with the marker is bad.
  static constexpr std::string_view kMarker{"\xFF\0\xFE", 3};

  /// The space of the job's key.
  explicit KeySpace(std::vector<std::string> key) : columns(std::move(key)) {}
  KeySpace(std::vector<std::string> by, std::string stage_name);

  /// Encodes one value per column as a stored key. Throws `UsageError` if the counts differ.
  [[nodiscard]] std::string encode(std::span<const std::string> parts) const;
  [[nodiscard]] std::vector<std::string> decode(std::string_view key) const;
  /// Formats a key for error messages.
  [[nodiscard]] std::string describe(std::string_view key) const;

  std::vector<std::string> columns;
  /// Both are empty for the job's key.
  std::string stage;
  std::string prefix;
};

/// The space of a stage's keys. The job must be resolved by its `Plan`.
KeySpace key_space(const Job& job, const Stage& stage);
/// The space of a stage's keys, by a stored job description.
KeySpace key_space(const Value& job, const std::string& stage);
/// The job's space, followed by that of each stage that has its own.
std::vector<KeySpace> key_spaces(const Value& job);
/// The space of a stored key. `spaces` starts with the job's.
const KeySpace& space_of(std::span<const KeySpace> spaces, std::string_view key);

}  // namespace stillwell::detail
