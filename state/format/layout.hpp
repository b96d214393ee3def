#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "state/format/changes.hpp"
#include "stillwell/state/job.hpp"
#include "stillwell/state/positions.hpp"
#include "stillwell/state/shards.hpp"

// The assignment of a pipeline's data to the buckets of a store. See docs/format.md.

namespace stillwell::detail {

/// Holds `kJobEntry`, `kProgressEntry`, `kOwnedEntry` and `kRejectsEntry`.
inline constexpr Bucket kMetaBucket{.table = 0};
inline constexpr Bucket kPositionsBucket{.table = 1};
inline constexpr Bucket kRowSchemasBucket{.table = 2};
inline constexpr Bucket kOutboxBucket{.table = 3};
inline constexpr Bucket kIdsBucket{.table = 4};

/// These tables have an entry for each key.
inline constexpr std::uint32_t kKeyTimesTable = 5;
inline constexpr std::uint32_t kReorderTable = 6;
inline constexpr std::uint32_t kSuspectsTable = 7;

/// Has an entry, keyed by commit number, for each commit that changed states but consumed no rows.
inline constexpr Bucket kEditsBucket{.table = 8};

/// Has the `kOutboxCells` of each position that has any, so that `_offsets` stays short.
inline constexpr Bucket kUnsentBucket{.table = 9};

/// Has an entry for each key that had rows in a repeated local hour (when the clocks go back).
inline constexpr std::uint32_t kIntervalsTable = 10;

/// Has a `KeyDeadline` for each key that waits for the stream clock.
inline constexpr std::uint32_t kDeadlinesTable = 11;

/// A stage has two tables: one for its states, and the next for its held rows or its timers. The
/// tables before the first are kept for the pipeline's own use.
inline constexpr std::uint32_t kFirstStageTable = 16;
constexpr bool is_stage_table(std::uint32_t table) {
  return table >= kFirstStageTable && table % 2 == 0;
}

constexpr bool is_sharded(std::uint32_t table) {
  return table >= kKeyTimesTable && table != kEditsBucket.table && table != kUnsentBucket.table;
}

inline constexpr std::string_view kJobEntry = "job";
inline constexpr std::string_view kProgressEntry = "progress";
/// The shards that a store owns, as `format_shards` writes them. Absent if it owns all shards.
inline constexpr std::string_view kOwnedEntry = "owned";
/// A list of the last rejected rows. It is absent if there have been none.
inline constexpr std::string_view kRejectsEntry = "rejects";

/// The name prefix of a position that a caller gives as an offset.
inline constexpr std::string_view kOffsetPrefix = "offset:";
/// The name prefix of the position that identifies the source of a lookup stage's table.
inline constexpr std::string_view kLookupPrefix = "lookup:";
/// The name prefix of an outbox sink's position, and the position's member that holds the rows.
inline constexpr std::string_view kOutboxPrefix = "outbox:";
inline constexpr std::string_view kOutboxCells = "cells";

std::uint32_t shard_of(std::string_view key, std::uint32_t shards = kShards);
inline EntryKey entry_key(std::uint32_t table, std::string_view key) {
  return {{table, is_sharded(table) ? shard_of(key) : 0}, key};
}

/// Encodes one value per key column as a stored key. Throws `UsageError` if the counts differ.
std::string encode_key(std::span<const std::string> columns, std::span<const std::string> parts);
std::vector<std::string> decode_key(std::size_t columns, std::string_view key);

/// Formats a key for error messages.
std::string describe_key(std::size_t columns, std::string_view key);

std::optional<std::string> read_entry(const Snapshot& snapshot, const EntryKey& wanted);

/// An entry of `kMetaBucket`, or null.
Value read_meta(const Snapshot& snapshot, std::string_view entry);
/// Reads a whole bucket whose entries are encoded `Value`s.
std::map<std::string, Value> read_values(const Snapshot& snapshot, Bucket bucket);
/// Reads all positions, including their unsent rows.
Positions::Map read_positions(const Snapshot& snapshot);
/// Adds a position to the changes of `kPositionsBucket` and `kUnsentBucket`.
void write_position(const std::string& name, const Value& position, Changes& places,
                    Changes& unsent);

}  // namespace stillwell::detail
