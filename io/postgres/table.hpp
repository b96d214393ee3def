#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/postgres/copy_format.hpp"
#include "state/store/postgres/connection.hpp"

namespace stillwell::detail::postgres {

/// A `postgresql://` URL with a `table`.
struct TableAddress {
  /// Throws `UsageError` for an invalid URL, without quoting it.
  static TableAddress parse(const std::string& location);

  /// `table`, or `schema.table`.
  [[nodiscard]] std::string qualified() const {
    return schema.empty() ? table : schema + '.' + table;
  }

  Url url;
  /// Empty for the first schema of the search path that has the table, or else the first of all.
  std::string schema;
  std::string table;
  Duration patience;
};

/// A connection to an output table. Beside the table, `stillwell_batches` has the number of each
/// outbox's last batch, which changes in one transaction with the batch's rows.
class OutputTable {
 public:
  /// `outbox` is the outbox's random name.
  OutputTable(const TableAddress& address, std::string outbox);

  [[nodiscard]] int socket() const { return connection_.socket(); }

  /// Empty if the table does not exist.
  [[nodiscard]] std::vector<TableColumn> columns();
  [[nodiscard]] std::int64_t last_batch();
  /// Throws `UsageError` if the catalog shows that no row with these columns can be added.
  void check_writable(std::span<const std::string> columns);

  /// Creates the table of batches and, unless `columns` is empty, the table, if they are absent.
  void create(std::span<const TableColumn> columns);
  void set_last_batch(std::int64_t batch);
  /// Adds the rows of a batch, unless the table has them.
  void append(std::int64_t batch, std::span<const TableColumn> columns, std::string_view rows);

 private:
  [[nodiscard]] bool exists(const std::string& relation);
  void check_schema();
  void check_relation();
  void check_columns(std::span<const std::string> columns);
  [[noreturn]] void refuse(std::string_view reason) const;

  Connection connection_;
  std::string name_;
  std::string outbox_;
  /// Quoted.
  std::string schema_;
  /// Quoted, with their schema.
  std::string table_;
  std::string batches_;
};

}  // namespace stillwell::detail::postgres
