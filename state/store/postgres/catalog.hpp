#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "state/store/postgres/connection.hpp"
#include "state/store/relation.hpp"

namespace stillwell::detail::postgres {

/// Maps one of a store's tables to a PostgreSQL table, and builds its SQL statements. States,
/// positions and edits have typed tables of their own. All others share `_entries`, as raw bytes.
///
/// In each statement, $1 is the table number. A result row has the key cells, then the fields.
class TableMapping {
 public:
  /// `relation` is null for `_entries`.
  TableMapping(const std::string& schema, std::shared_ptr<const Relation> relation);

  [[nodiscard]] const Relation* relation() const { return relation_.get(); }
  /// The quoted, schema-qualified table name.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// A key for which this is false must not be passed to `push_key`. The table never has it.
  [[nodiscard]] bool can_hold(std::string_view key) const {
    return !relation_ || relation_->can_hold(key);
  }
  [[nodiscard]] bool can_search() const { return relation_ && keys_ > 0; }

  /// Return empty parameter arrays: for the key columns and the shard, or for all columns.
  [[nodiscard]] std::vector<Array> key_arrays() const { return empty_arrays(keys_ + 1); }
  [[nodiscard]] std::vector<Array> row_arrays() const { return empty_arrays(columns_.size()); }
  void push_key(const EntryKey& lookup, std::vector<Array>& arrays) const;
  void push_row(const EntryKey& lookup, std::string_view bytes, std::vector<Array>& arrays) const;

  /// Converts a result row to a stored key and value. Throws `StoreError` if a cell is invalid.
  [[nodiscard]] std::pair<std::string, std::string> read(const Result& result, int row) const;

  // These statements take the arrays from $2 on. `find` also selects each key's 1-based index,
  // last.
  [[nodiscard]] std::string find() const;
  [[nodiscard]] std::string upsert() const;
  [[nodiscard]] std::string erase() const;
  [[nodiscard]] std::string set_shards() const;
  /// Takes a shard as $2.
  [[nodiscard]] std::string scan() const;
  /// Returns a key search and its parameters, from $1 on. Requires `can_search`.
  [[nodiscard]] std::pair<std::string, std::vector<std::string>> search(
      const KeySearch& wanted) const;
  [[nodiscard]] std::string read_key(const Result& result, int row) const;
  /// Selects the rows that external clients wrote, which have no shard yet.
  [[nodiscard]] std::string unsharded_rows() const;

  /// The column and primary key definitions for CREATE TABLE. `index` names the key's index.
  [[nodiscard]] std::string definition(std::string_view index) const;

 private:
  struct Column {
    std::string name;
    Wire wire;
    /// The column's SQL type, if it differs from the wire type.
    std::string_view stored{};
    bool is_nullable = false;
  };

  [[nodiscard]] std::vector<Array> empty_arrays(std::size_t count) const;
  [[nodiscard]] std::string selected() const;
  [[nodiscard]] std::string unnested(std::size_t count) const;
  [[nodiscard]] std::string matches() const;
  [[nodiscard]] std::string unique() const;
  [[nodiscard]] std::string table_filter() const;

  std::shared_ptr<const Relation> relation_;
  std::string name_;
  /// The key columns, `_shard`, the fields, and the derived columns, in that order.
  std::vector<Column> columns_;
  std::size_t keys_ = 1;
  std::size_t fields_ = 1;
};

/// The table mappings of a store for one job. Immutable, so threads may share it.
class Catalog {
 public:
  /// The job may be null.
  Catalog(const std::string& schema, const Value& job, const Operators& operators);

  [[nodiscard]] const Value& job() const { return job_; }
  [[nodiscard]] const TableMapping& mapping(std::uint32_t table) const;
  /// The stages' mappings, by table number.
  [[nodiscard]] const std::map<std::uint32_t, TableMapping>& stages() const { return stages_; }

 private:
  Value job_;
  TableMapping entries_;
  TableMapping offsets_;
  TableMapping edits_;
  std::map<std::uint32_t, TableMapping> stages_;
};

Result run(Connection& connection, const std::string& statement, std::uint32_t table,
           std::span<const Array> arrays = {});

}  // namespace stillwell::detail::postgres
