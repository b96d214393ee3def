#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "state/admin/edit_transaction.hpp"
#include "state/store/relation.hpp"

namespace stillwell::detail {

/// The state shared by the tables of one statement.
struct SqlSession {
  SqlSession(const Snapshot& read, Value stored_job, Operators job_operators)
      : snapshot(&read),
        job(std::move(stored_job)),
        operators(std::move(job_operators)),
        parts(stored_tables(job)),
        owned(owned_shards(read)),
        edit(read) {}

  const Snapshot* snapshot;
  Value job;
  Operators operators;
  std::vector<StoredTable> parts;
  ShardSet owned;

  EditTransaction edit;
  std::uint64_t changed = 0;
  std::uint64_t deleted_timers = 0;
  /// The cells of the result. Set only in a dry run.
  std::optional<std::vector<Value>> dry_run_cells;
};

/// A table that SQL reads one partition at a time. Each row ends with a hidden id cell.
class SqlTable {
 public:
  /// A row's new cells, with nullopt for each cell that the statement does not set.
  using Cells = std::span<const std::optional<Value>>;

  virtual ~SqlTable() = default;

  [[nodiscard]] virtual std::size_t partitions() const { return 1; }
  /// Appends a partition's rows. Derived cells, which are costly, may be null unless requested.
  virtual void read(std::size_t partition, bool with_derived, std::vector<Value>& cells) const = 0;
  /// Appends the rows whose first `keys` cells equal `key`.
  virtual void find(std::span<const Value> /*key*/, bool /*with_derived*/,
                    std::vector<Value>& /*cells*/) const {}
  /// Updates the row with the given id. Inserts if `id` is null, and deletes if `cells` is nullopt.
  virtual void change(const std::string* id, std::optional<Cells> cells);

  std::string name;
  std::vector<TableColumn> columns;
  /// The number of key columns. If nonzero, `find` can replace a scan.
  std::size_t keys = 0;
  std::size_t derived = 0;
};

/// The stages' tables, and `_offsets`.
std::vector<std::unique_ptr<SqlTable>> entry_tables(SqlSession& session);
/// `_stages`, `_held`, `_timers`, `_shards` and `_commits`, which are read-only.
std::vector<std::unique_ptr<SqlTable>> own_tables(const SqlSession& session);

/// The data passed to SQLite callbacks.
struct CallbackData {
  std::vector<std::unique_ptr<SqlTable>> tables;
  std::exception_ptr thrown{};
  std::function<void()> check{};
};

}  // namespace stillwell::detail
