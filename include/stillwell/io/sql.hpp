#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/pipeline.hpp"
#include "stillwell/state/table.hpp"

// A store as tables, in SQLite's SQL. docs/state.md has the tables and the rules for edits.
//
// A statement that is wrong throws `UsageError`, and a change that a schema, an operator or a file
// refuses throws `InputError`. Nothing is changed then.

namespace stillwell {

struct SqlOptions {
  /// For the statement's `?` marks: nulls, flags, numbers, texts and times.
  std::vector<Value> parameters{};
  /// Checks an edit and lists what it would change, but commits nothing.
  bool dry_run = false;
  /// The states of its operators get their derived columns, and are checked by them when edited.
  const Catalogue* catalogue = nullptr;
  /// Called now and then during a long statement. It may throw to end that, with nothing changed.
  std::function<void()> check{};
};

struct SqlResult {
  /// A query's rows. For a dry run: `table`, `change`, `key`, and the cells that differ, as
  /// `before` and `after`.
  StateTable table{};
  bool is_edit = false;
  /// How many rows an edit has, or would have, changed.
  std::uint64_t changed = 0;
  /// The commit that an edit made, or else the one that was read.
  std::uint64_t commit = 0;
};

/// Runs a query on one commit, or an edit as a dry run.
SqlResult sql(const Snapshot& snapshot, std::string_view statement, const SqlOptions& options = {});

/// Each runs a query on the newest commit, or an edit as one commit. `edit_store` says how.
SqlResult sql(const std::string& location, std::string_view statement,
              const SqlOptions& options = {});
SqlResult sql(Store& store, std::string_view statement, const SqlOptions& options = {});
/// Here the pipeline's own operators take the place of a catalogue.
SqlResult sql(Pipeline& pipeline, std::string_view statement, const SqlOptions& options = {});

}  // namespace stillwell
