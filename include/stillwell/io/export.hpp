#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/shards.hpp"
#include "stillwell/state/store.hpp"

// Exports a store to JSON Lines, and imports it again. Neither needs the job's code. See
// docs/split.md for the rules and docs/export.md for the format.

namespace stillwell {

/// A summary of an export or an import.
struct Transfer {
  ShardSet shards{};
  std::uint64_t keys = 0;
  std::uint64_t held = 0;
  std::uint64_t timers = 0;
  std::uint64_t pending = 0;
  std::vector<std::string> warnings{};
};

struct ExportOptions {
  /// The shards to export. The default is all of the store's shards.
  std::optional<ShardSet> shards{};
  /// Whether a file that is not empty may be replaced.
  bool overwrite = false;
};

/// Writes one commit to a file, or to standard output if `path` is `-`. Only one shard is in memory
/// at a time. Throws `UsageError` for a shard that the store does not have.
Transfer export_state(const Snapshot& snapshot, const std::string& path,
                      const ExportOptions& options = {});

/// Which source positions a store keeps after an import.
enum class SourcePositions : std::uint8_t {
  /// A new store takes the file's positions. Parts of a split job must have equal positions. Two
  /// complete stores are joined as with `Both`.
  Check,
  /// Keeps the positions of both. An input that both have read must be at the same position.
  Both,
  Store,
  File,
};

namespace detail {

/// Parses `check`, `both`, `store` or `file`. Throws `UsageError` for anything else.
SourcePositions parse_source_positions(std::string_view name);

}  // namespace detail

struct ImportOptions {
  SourcePositions positions = SourcePositions::Check;
  /// If given, the catalogue's operators validate their states and compute the derived values.
  const Catalogue* catalogue = nullptr;
};

/// Adds an export to a store in one commit, which is built in memory. `-` is standard input.
///
/// Throws `InputError` if the file is corrupt, truncated or of a newer format. Throws `UsageError`
/// if it is from a different job, overlaps the store, or has conflicting positions. In either case
/// nothing is written.
Transfer import_state(Store& store, const std::string& path, const ImportOptions& options = {});

/// Imports into the store at `location`. A new store is created only after the file is validated.
Transfer import_state(const std::string& location, const std::string& path,
                      const ImportOptions& options = {});

}  // namespace stillwell
