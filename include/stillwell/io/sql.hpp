#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/pipeline.hpp"
#include "stillwell/state/table.hpp"

// Queries and edits a store with SQLite's SQL. docs/state.md lists the tables and the edit rules.
//
// An invalid statement throws `UsageError`. A change that a schema, an operator or a file rejects
// throws `InputError`. In either case nothing is changed.

namespace stillwell {

struct SqlOptions {
  /// Values for the statement's `?` placeholders: nulls, flags, numbers, strings and times.
  std::vector<Value> parameters{};
  /// Checks an edit and lists what it would change, but commits nothing.
  bool dry_run = false;
  /// If given, the catalogue's operators compute the derived columns and validate edited states.
  const Catalogue* catalogue = nullptr;
  /// Called periodically during a long statement. It may throw to cancel, with nothing changed.
  std::function<void()> check{};
};

struct SqlResult {
  /// A query's rows. For a dry run: `table`, `change`, `key`, and the cells that differ, as
  /// `before` and `after`.
  StateTable table{};
  bool is_edit = false;
  /// The number of rows that an edit changed, or that a dry run would change.
  std::uint64_t changed = 0;
  /// The commit that an edit made, or else the one that was read.
  std::uint64_t commit = 0;
};

/// Runs a query on one commit, or an edit as a dry run.
SqlResult sql(const Snapshot& snapshot, std::string_view statement, const SqlOptions& options = {});

/// These overloads run a query on the newest commit, or apply an edit as one commit.
SqlResult sql(const std::string& location, std::string_view statement,
              const SqlOptions& options = {});
SqlResult sql(Store& store, std::string_view statement, const SqlOptions& options = {});
/// Uses the pipeline's own operators instead of `options.catalogue`.
SqlResult sql(Pipeline& pipeline, std::string_view statement, const SqlOptions& options = {});

}  // namespace stillwell
