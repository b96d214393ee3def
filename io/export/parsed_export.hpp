#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "io/export/format.hpp"
#include "state/keyed/retained_rows.hpp"
#include "stillwell/core/key_index.hpp"
#include "stillwell/io/export.hpp"

namespace stillwell::detail::exports {

/// The contents of an export file, validated and converted to the store's binary encoding.
struct ParsedExport {
  using Rows = RetainedRows::Entry;

  /// The file's name in messages.
  std::string name;
  Value job;
  std::vector<StoredTable> parts;
  Operators operators;
  /// The header's `rows`, `split_at`, `skipped`, `time_unit`, and its members about the clock.
  Value progress;
  Transfer totals;

  Positions::Map positions;
  std::vector<Value> shapes;
  /// The outbox and the ids are ordered oldest first.
  std::vector<Rows> outbox;
  std::vector<std::pair<std::string, Rows>> ids;
  /// The keys that have more than a lookup's row.
  KeyIndex keys;
  std::map<Bucket, Changes> entries;
};

/// Parses a file, or standard input for `-`. Throws `InputError` with the file name and line.
ParsedExport parse_export(const std::string& path, const Catalogue* catalogue);

}  // namespace stillwell::detail::exports
