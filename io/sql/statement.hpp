#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "io/sql/table.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace stillwell::detail {

/// One SQL statement, run in a private in-memory SQLite database that cannot access files.
class SqlStatement {
 public:
  /// Throws `UsageError` unless the text is one query, INSERT, UPDATE or DELETE.
  SqlStatement(std::vector<std::unique_ptr<SqlTable>> tables, std::string_view text,
               std::span<const Value> parameters);
  SqlStatement(const SqlStatement&) = delete;
  SqlStatement& operator=(const SqlStatement&) = delete;
  ~SqlStatement() = default;

  [[nodiscard]] bool is_edit() const;
  /// Runs the statement, calling `check` (if set) periodically. Rethrows from tables and `check`.
  StateTable run(const std::function<void()>& check);

 private:
  void make_tables();
  void prepare(std::string_view text);
  void bind(std::span<const Value> parameters);
  [[noreturn]] void fail() const;

  CallbackData shared_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

}  // namespace stillwell::detail
