#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "io/export/format.hpp"
#include "state/keyed/retained_rows.hpp"
#include "stillwell/core/key_index.hpp"
#include "stillwell/io/export.hpp"

namespace stillwell::detail::exports {

/// An export that has proved sound in itself, in the bytes that a store has.
struct ParsedExport {
  using Rows = RetainedRows::Entry;

  /// What messages call the file.
  std::string name;
  Value job;
  std::vector<StoredTable> parts;
  Operators operators;
  /// The header's `rows`, `split_at`, `skipped`, `time_unit`, `clock` and `last_time`.
  Value progress;
  /// As counted in the lines.
  Transfer totals;

  Positions::Map positions;
  std::vector<Value> shapes;
  /// Both oldest first.
  std::vector<Rows> outbox;
  std::vector<std::pair<std::string, Rows>> ids;
  KeyIndex keys;
  std::map<Bucket, Changes> entries;
};

/// Reads a file, or for `-` standard input. Throws `InputError` with the file and the line.
ParsedExport parse_export(const std::string& path, const Catalogue* catalogue);

}  // namespace stillwell::detail::exports
