#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/shards.hpp"
#include "stillwell/state/store.hpp"

// A store's contents as JSON Lines, and back. Neither way needs the job's code. docs/split.md has
// the rules, and docs/export.md the format.

namespace stillwell {

/// What an export or an import has moved.
struct Transfer {
  ShardSet shards{};
  std::uint64_t keys = 0;
  std::uint64_t held = 0;
  std::uint64_t timers = 0;
  std::uint64_t pending = 0;
  std::vector<std::string> warnings{};
};

struct ExportOptions {
  /// All that the store has, unless given.
  std::optional<ShardSet> shards{};
  /// Whether a file that is not empty may be replaced.
  bool overwrite = false;
};

/// Writes one commit to a file, or for `-` to standard output. It has one shard in memory at a
/// time. Throws `UsageError` for a shard that the store does not have.
Transfer export_state(const Snapshot& snapshot, const std::string& path,
                      const ExportOptions& options = {});

/// Whose source positions a store has after an import.
enum class SourcePositions : std::uint8_t {
  /// A new store takes the file's. Parts of a split job must stand at the same place. Two whole
  /// stores are joined as by `Both`.
  Check,
  /// Each side's. An input that both have read must stand at the same place.
  Both,
  Store,
  File,
};

namespace detail {

/// Reads `check`, `both`, `store` or `file`. Throws `UsageError` for anything else.
SourcePositions parse_source_positions(std::string_view name);

}  // namespace detail

struct ImportOptions {
  SourcePositions positions = SourcePositions::Check;
  /// If given, the states of its operators are checked by those, and get their derived values.
  const Catalogue* catalogue = nullptr;
};

/// Adds an export to a store in one commit, which is built in memory. `-` is standard input.
///
/// Throws `InputError` for a file that is damaged, cut or of a newer format, and `UsageError` for
/// another job, an overlap, or positions that disagree. Nothing is written then.
Transfer import_state(Store& store, const std::string& path, const ImportOptions& options = {});

/// The same for the store at a location. A new one is made only once the file has proved sound.
Transfer import_state(const std::string& location, const std::string& path,
                      const ImportOptions& options = {});

}  // namespace stillwell
