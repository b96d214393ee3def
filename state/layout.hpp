#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "stillwell/state/job.hpp"
#include "stillwell/state/positions.hpp"
#include "stillwell/state/store.hpp"

// What a pipeline keeps in which bucket of a store. docs/format.md describes it.

namespace stillwell::detail {

inline constexpr std::uint32_t kShards = 512;

/// Holds `kJobEntry` and `kProgressEntry`.
inline constexpr Bucket kMetaBucket{.table = 0};
inline constexpr Bucket kPositionsBucket{.table = 1};
/// The tables below this are kept for the pipeline's own use.
inline constexpr std::uint32_t kFirstStageTable = 16;

inline constexpr std::string_view kJobEntry = "job";
inline constexpr std::string_view kProgressEntry = "progress";

std::uint32_t shard_of(std::string_view key, std::uint32_t shards = kShards);

/// Adds one part of a key that has several.
inline void append_key_part(Buffer& key, std::string_view part) {
  append_length(key, part.size());
  key.append(part);
}

/// The stored key for a text in each key column. Throws `UsageError` for too few or too many.
std::string encode_key(std::span<const std::string> columns, std::span<const std::string> parts);

/// The value of `kJobEntry`: all that a reader needs to know, and that a writer must agree with.
Value describe_job(const Job& job);

/// An entry of `kMetaBucket`, or null.
Value read_meta(const Snapshot& snapshot, std::string_view entry);
Positions::Map read_positions(const Snapshot& snapshot);

}  // namespace stillwell::detail
