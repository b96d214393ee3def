#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "state/format/changes.hpp"
#include "state/format/field.hpp"

namespace stillwell::detail {

/// Gives out names that SQLite and PostgreSQL both take, and that neither confuses.
class SqlNames {
 public:
  /// The name itself, unless it is not text or has over 63 bytes.
  static std::string fit(std::string_view name);
  /// The same, with a `_` added for as long as an earlier one differs from it at most by case.
  std::string take(std::string_view name);

 private:
  std::vector<std::string> taken_;
};

std::string quote_identifier(std::string_view name);

/// One of a store's tables as rows of typed cells. SQL, Arrow and the PostgreSQL store all show it
/// this way. The key's columns come first, and the derived ones last.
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

  /// Adds a cell for each key column.
  virtual void read_key(std::string_view key, std::vector<Value>& row) const = 0;
  /// Adds one for each other column. Throws `StoreError` if the bytes do not fit.
  virtual void read(std::string_view bytes, bool with_derived, std::vector<Value>& row) const = 0;

  // The way back, from a whole row. Each throws `InputError`, which names the column.
  [[nodiscard]] virtual std::string key_of(std::span<const Value> row) const = 0;
  [[nodiscard]] virtual std::string bytes_of(std::span<const Value> row) const = 0;

  /// A row as messages give it.
  [[nodiscard]] std::string describe(std::string_view key) const;

 protected:
  Relation(std::string_view name, std::uint32_t table);
  void add(std::string_view name, ColumnType type, Role role, bool is_nullable);
  /// A key column's cell as the text that it stands for.
  [[nodiscard]] std::string key_part(std::span<const Value> row, std::size_t column) const;

 private:
  std::string name_;
  std::uint32_t table_;
  std::vector<Column> columns_;
  SqlNames names_;
};

/// A stage's states. Derived cells are null unless `operators` has the stage's.
std::unique_ptr<Relation> stage_relation(const Value& job, const std::string& stage,
                                         const Operators& operators);
/// The edits: `commit`, then `time`, `kind`, `statement` and `changed`.
std::unique_ptr<Relation> edits_relation();

/// What `_stages` shows of a job.
StateTable stages_table(const Value& job);

/// Calls `visit(key, bytes)` for a bucket's entries, in the order of their keys.
void scan_in_order(const Snapshot& snapshot, Bucket bucket, const Snapshot::Visitor& visit);

}  // namespace stillwell::detail
