#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "state/format/layout.hpp"
#include "state/format/record.hpp"
#include "stillwell/core/catalogue.hpp"

// What a store has, by its own description of its job. None of this needs the job's code.

namespace stillwell::detail {

/// One of the tables that have an entry for each key.
struct StoredTable {
  enum class Kind : std::uint8_t { Times, State, Held, Timers };

  Kind kind;
  std::uint32_t table;
  /// The member of an export's line that has it. Parts of one member are neighbours.
  std::string_view member;
  /// Empty unless it is a stage's.
  std::string stage{};
  /// For times and states.
  Value schema{};

  [[nodiscard]] bool is_buffer() const { return kind == Kind::Held || kind == Kind::Timers; }
  /// What messages call it.
  [[nodiscard]] std::string label() const;
};

/// All that a job may have. Throws `UsageError` if the value does not describe one.
std::vector<StoredTable> stored_tables(const Value& job);

/// Throws `StoreError` if no job has committed.
Value read_job_entry(const Snapshot& snapshot);
/// What two stores must agree in to be of one job.
Value comparable(const Value& job);

inline std::uint32_t table_of(const Value& stage) {
  return static_cast<std::uint32_t>(stage["table"].as_integer());
}

/// The operators that wrote a job's states, as far as the catalogue has those very ones. It may be
/// null.
Operators operators_of(const Value& job, const Catalogue* catalogue);
/// The job without the derived values that none of the operators can give.
Value as_shown(const Value& job, const Operators& operators);

Retention retention_of(const Value& job);

ShardSet owned_shards(const Snapshot& snapshot);

/// What one shard has: `keys`, `held`, `timers` and `bytes`. It reads all of it.
Value count_shard(const Snapshot& snapshot, std::span<const StoredTable> parts,
                  std::uint32_t shard);

/// Whether a position is a sink's. Any other counts as a source's.
bool is_sink_position(std::string_view name);
/// Whether it is a file that is written, which a restart may cut back.
inline bool is_output_position(std::string_view name) {
  return name.starts_with("output:") || name.starts_with("rejects:");
}

/// A row in a hold or in the outbox: its record, and a cell for each column added so far.
struct StoredRow {
  Record record;
  std::string_view added;

  /// Both have the row after its length.
  static StoredRow read(ByteReader& in);
  void write(Buffer& out) const;
};

/// Calls `visit` with each of a stored hold's rows, in order. Returns how many there are.
std::uint64_t for_each_held(std::string_view buffer,
                            const std::function<void(Time, const StoredRow&)>& visit = {});

/// Writes a row's replacement.
using RowChange = std::function<void(const StoredRow& row, Buffer& out)>;
std::string change_held(std::string_view buffer, const RowChange& change);
/// The same for rows that follow each other, as in the outbox.
std::string change_rows(std::string_view rows, const RowChange& change);

}  // namespace stillwell::detail
