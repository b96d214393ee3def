#pragma once

#include <sqlite3.h>

#include "io/sql/statement.hpp"

namespace stillwell::detail {

/// Shows a `SqlTable` to SQLite. Its client data is a `SqlStatement::Shared`, and its one argument
/// the table's place there.
const sqlite3_module& table_module();

/// What a column is declared as, and the way back.
const char* declared_type(ColumnType type);
std::optional<ColumnType> column_type(const char* declared);

Value from_sqlite(sqlite3_value* value);

}  // namespace stillwell::detail
