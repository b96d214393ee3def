#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "state/store/postgres/connection.hpp"
#include "state/store/relation.hpp"

namespace stillwell::detail::postgres {

/// Where one of a store's tables is in the schema, and the statements that read and write it.
/// States, positions and edits have tables of their own, with a relation's columns. All others
/// share `_entries`, as bytes.
///
/// In each statement, $1 is the table's number. A row's cells are its key's and then its fields'.
class TableMapping {
 public:
  /// `relation` may be null.
  TableMapping(const std::string& schema, std::shared_ptr<const Relation> relation);

  [[nodiscard]] const Relation* relation() const { return relation_.get(); }
  /// With its schema, and quoted.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Empty arrays for the keys' cells and shards, and for those followed by all other cells.
  [[nodiscard]] std::vector<Array> key_arrays() const;
  [[nodiscard]] std::vector<Array> row_arrays() const;
  /// Adds to such arrays.
  void push_key(const EntryKey& lookup, std::vector<Array>& arrays) const;
  void push_row(const EntryKey& lookup, std::string_view bytes, std::vector<Array>& arrays) const;

  /// A result's row as a key and its bytes. Throws `StoreError` if a cell does not fit.
  [[nodiscard]] std::pair<std::string, std::string> read(const Result& result, int row) const;

  // These take the arrays, from $2 on. The last cell of what is found is the key's place, from 1.
  [[nodiscard]] std::string find() const;
  [[nodiscard]] std::string upsert() const;
  [[nodiscard]] std::string erase() const;
  [[nodiscard]] std::string set_shards() const;
  /// Takes a shard as $2.
  [[nodiscard]] std::string scan() const;
  /// For a relation with key columns: a statement, and its parameters from $1 on.
  [[nodiscard]] std::pair<std::string, std::vector<std::string>> search(
      const KeySearch& wanted) const;
  /// The key in a result's row.
  [[nodiscard]] std::string read_key(const Result& result, int row) const;
  /// The rows that came from outside, and so have no shard yet.
  [[nodiscard]] std::string strays() const;

  /// The definitions of its columns, and of its key, whose index gets that name.
  [[nodiscard]] std::string definition(std::string_view index) const;

 private:
  struct Column {
    std::string name;
    Wire wire;
    /// What the table has, if that is not the wire type.
    std::string_view stored{};
    bool is_nullable = false;
  };

  [[nodiscard]] std::string selected() const;
  [[nodiscard]] std::string unnested(std::size_t count) const;
  [[nodiscard]] std::string matches() const;
  [[nodiscard]] std::string unique() const;
  [[nodiscard]] std::string mine() const;

  std::shared_ptr<const Relation> relation_;
  std::string name_;
  /// The key's, `_shard`, the fields', and the derived.
  std::vector<Column> columns_;
  std::size_t keys_ = 1;
  std::size_t fields_ = 1;
};

/// The shelves of a store with some job. It does not change, so threads may share it.
class Catalog {
 public:
  /// The job may be null.
  Catalog(const std::string& schema, const Value& job, const Operators& operators);

  [[nodiscard]] const Value& job() const { return job_; }
  [[nodiscard]] const TableMapping& mapping(std::uint32_t table) const;
  /// The stages', by table.
  [[nodiscard]] const std::map<std::uint32_t, TableMapping>& stages() const { return stages_; }

 private:
  Value job_;
  TableMapping entries_;
  TableMapping offsets_;
  TableMapping edits_;
  std::map<std::uint32_t, TableMapping> stages_;
};

/// Runs one of a shelf's statements.
Result run(Connection& connection, const std::string& statement, std::uint32_t table,
           std::span<const Array> arrays = {});

}  // namespace stillwell::detail::postgres
