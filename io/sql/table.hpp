#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "state/admin/edit_transaction.hpp"
#include "state/store/relation.hpp"

namespace stillwell::detail {

/// What the tables of one statement share.
struct SqlSession {
  SqlSession(const Snapshot& read, Value its_job, Operators its_operators)
      : snapshot(&read),
        job(std::move(its_job)),
        operators(std::move(its_operators)),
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
  /// The cells of a dry run's answer, if it is one.
  std::optional<std::vector<Value>> listed;
};

/// A table that SQL can read a piece at a time. Each row ends with a cell that only the table
/// reads.
class SqlTable {
 public:
  /// A row's new cells. Nothing stands for one that is not set.
  using Cells = std::span<const std::optional<Value>>;

  virtual ~SqlTable() = default;

  [[nodiscard]] virtual std::size_t pieces() const { return 1; }
  /// Adds a piece's rows. Cells that cost much may be null, unless `with_derived`.
  virtual void read(std::size_t piece, bool with_derived, std::vector<Value>& cells) const = 0;
  /// Adds the rows whose first `keys` cells are these texts.
  virtual void find(std::span<const Value> /*key*/, bool /*with_derived*/,
                    std::vector<Value>& /*cells*/) const {}
  /// Replaces the row that ends with `id`. With no id it inserts, and with no cells it deletes.
  virtual void change(const std::string* id, std::optional<Cells> cells);

  std::string name;
  std::vector<TableColumn> columns;
  /// If not 0, `find` spares a scan.
  std::size_t keys = 0;
  std::size_t derived = 0;
};

/// The stages' tables, and `_offsets`.
std::vector<std::unique_ptr<SqlTable>> entry_tables(SqlSession& session);
/// `_stages`, `_held`, `_timers`, `_shards` and `_commits`, which are read-only.
std::vector<std::unique_ptr<SqlTable>> own_tables(const SqlSession& session);

}  // namespace stillwell::detail
