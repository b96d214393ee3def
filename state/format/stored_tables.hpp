#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "state/format/key_space.hpp"
#include "state/format/layout.hpp"
#include "state/format/record.hpp"
#include "stillwell/core/catalogue.hpp"

// The tables of a store, derived from its stored job description without the job's code.

namespace stillwell::detail {

/// One of the tables that have an entry for each key.
struct StoredTable {
  enum class Kind : std::uint8_t { Times, State, Held, Timers };

  Kind kind;
  std::uint32_t table;
  /// The table's JSON member in a line of an export. Tables that share a member are adjacent.
  std::string_view member;
  /// Empty unless the table belongs to a stage.
  std::string stage{};
  /// Set only for `Times` and `State`.
  Value schema{};
  /// Whether the table has a lookup's rows, which are not counted as keys and never expire.
  bool is_lookup = false;
  /// Whether the table belongs to a stage that has a `KeySpace` of its own.
  bool has_own_keys = false;

  /// Whether the table can have keys of this space.
  [[nodiscard]] bool accepts(const KeySpace& space) const;
  [[nodiscard]] bool is_buffer() const { return kind == Kind::Held || kind == Kind::Timers; }
  /// The table's name in error messages.
  [[nodiscard]] std::string label() const;
};

/// Lists the per-key tables that a job may have. Throws `UsageError` for an invalid description.
std::vector<StoredTable> stored_tables(const Value& job);

/// Throws `StoreError` if no job has committed.
Value read_job_entry(const Snapshot& snapshot);
/// The parts of a description that must match for two stores to belong to the same job.
Value comparable(const Value& job);

std::vector<std::string> stored_stage_names(const Value& job);

inline std::uint32_t table_of(const Value& stage) {
  return static_cast<std::uint32_t>(stage["table"].as_integer());
}

// Predicates on a stage's stored description.
bool describes_map(const Value& stage);
bool describes_window(const Value& stage);
bool describes_lookup(const Value& stage);
/// A window or a silence, whose timer for a key is derived from the key's state.
bool derives_timers(const Value& stage);
/// Whether the stage's second table has timers, and not held rows.
inline bool stores_timers(const Value& stage) {
  return describes_map(stage) || derives_timers(stage);
}

/// Whether the job may have entries in `kDeadlinesTable`.
bool stores_deadlines(const Value& job);
/// If a stage has its own key, says why the job cannot be split by shard. Otherwise empty.
std::string reason_against_split(const Value& job);

/// The operators that wrote a job's states, for the stages whose schema and state version match the
/// catalogue's. A lookup has none. `catalogue` may be null.
Operators operators_of(const Value& job, const Catalogue* catalogue);
/// The description without the derived values of stages that have no entry in `operators`.
Value without_unavailable_derived(const Value& job, const Operators& operators);

Retention retention_of(const Value& job);

ShardSet owned_shards(const Snapshot& snapshot);

/// Scans a whole shard, and returns its counts: `keys`, `held`, `timers` and `bytes`.
Value count_shard(const Snapshot& snapshot, std::span<const StoredTable> parts,
                  std::uint32_t shard);

/// A position that belongs to neither a sink nor a lookup belongs to a source.
bool is_sink_position(std::string_view name);
inline bool is_lookup_position(std::string_view name) { return name.starts_with(kLookupPrefix); }
/// Whether a position belongs to an output file, which a restart may truncate.
inline bool is_output_position(std::string_view name) {
  return name.starts_with("output:") || name.starts_with("rejects:");
}

/// A row in a row buffer or the outbox: its record, and a cell for each column added so far.
struct StoredRow {
  Record record;
  std::string_view added;

  /// A stored row is prefixed with its length.
  static StoredRow read(ByteReader& in);
  void write(Buffer& out) const;
};

/// Calls `visit` with each row of a stored row buffer, in order. Returns the number of rows.
std::uint64_t for_each_held(std::string_view buffer,
                            const std::function<void(Time, const StoredRow&)>& visit = {});

/// Writes a row's replacement.
using RowChange = std::function<void(const StoredRow& row, Buffer& out)>;
std::string rewrite_held_rows(std::string_view buffer, const RowChange& change);
/// Like `rewrite_held_rows`, for a plain sequence of rows, as in the outbox.
std::string rewrite_rows(std::string_view rows, const RowChange& change);

}  // namespace stillwell::detail
