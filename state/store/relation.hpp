#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "state/format/changes.hpp"
#include "state/format/field.hpp"

namespace stillwell::detail {

/// Allocates identifiers that are valid and distinct in both SQLite and PostgreSQL.
class SqlNames {
 public:
  /// Returns `name`, escaped if it is not valid text and shortened if it exceeds 63 bytes.
  static std::string fit(std::string_view name);
  /// Like `fit`, but appends `_` until the name differs from all earlier ones, ignoring case.
  std::string take(std::string_view name);

 private:
  std::vector<std::string> taken_;
};

std::string quote_identifier(std::string_view name);

/// Presents one of a store's tables as rows of typed cells, for SQL, Arrow and the PostgreSQL
/// store. Key columns come first and derived columns last.
class Relation {
 public:
  enum class Role : std::uint8_t { Key, Field, Derived };
  struct Column : TableColumn {
    Role role = Role::Field;
    bool is_nullable = true;
  };

  virtual ~Relation() = default;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint32_t table() const { return table_; }
  [[nodiscard]] const std::vector<Column>& columns() const { return columns_; }
  [[nodiscard]] std::size_t count(Role role) const;

  /// False for a key of another `KeySpace`, if the key columns cannot represent it.
  [[nodiscard]] virtual bool can_hold(std::string_view /*key*/) const { return true; }
  /// Appends one cell per key column to `row`.
  virtual void read_key(std::string_view key, std::vector<Value>& row) const = 0;
  /// Appends one cell per non-key column. Throws `StoreError` if `bytes` do not match the schema.
  virtual void read(std::string_view bytes, bool with_derived, std::vector<Value>& row) const = 0;

  // Encode a whole row as its stored key and value. Both throw `InputError` naming the bad column.
  [[nodiscard]] virtual std::string key_of(std::span<const Value> row) const = 0;
  [[nodiscard]] virtual std::string bytes_of(std::span<const Value> row) const = 0;

  /// Names a row's table and key, for error messages.
  [[nodiscard]] std::string describe(std::string_view key) const;

 protected:
  Relation(std::string_view name, std::uint32_t table);
  void add(std::string_view name, ColumnType type, Role role, bool is_nullable);
  /// Returns the unescaped text of a key cell.
  [[nodiscard]] std::string key_part(std::span<const Value> row, std::size_t column) const;

 private:
  std::string name_;
  std::uint32_t table_;
  std::vector<Column> columns_;
  SqlNames names_;
};

/// The table of a stage's states. Derived cells are null unless `operators` has its operator.
std::unique_ptr<Relation> stage_relation(const Value& job, const std::string& stage,
                                         const Operators& operators);
/// The `_edits` table: key `commit`, then `time`, `kind`, `statement` and `changed`.
std::unique_ptr<Relation> edits_relation();

StateTable stages_table(const Value& job);

void scan_in_order(const Snapshot& snapshot, Bucket bucket, const Snapshot::Visitor& visit);

}  // namespace stillwell::detail
