#pragma once

#include <sqlite3.h>

#include "io/sql/table.hpp"

namespace stillwell::detail {

/// Returns the virtual table module for `SqlTable`. Its client data is a `CallbackData`,
/// and its only argument is an index into `CallbackData::tables`.
const sqlite3_module& table_module();

/// Exceptions must not cross SQLite's frames, so they are stored for the statement to rethrow.
template <class Work>
int run_callback(CallbackData& shared, const Work& work) {
  try {
    work();
    return SQLITE_OK;
  } catch (...) {
    shared.thrown = std::current_exception();
    return SQLITE_ERROR;
  }
}

/// Maps a declared SQL type name, which may be null, to a column type.
std::optional<ColumnType> column_type(const char* declared);

Value from_sqlite(sqlite3_value* value);

}  // namespace stillwell::detail
