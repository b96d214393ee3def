#include "io/sql/virtual_table.hpp"

#include <array>

#include <fmt/format.h>

#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

/// SQL type names, indexed by `ColumnType`. SQLite derives affinities from their substrings.
constexpr std::array kDeclared{"INTEGER", "UNSIGNED INTEGER", "REAL", "BOOLEAN",
                               "TEXT",    "TIME TEXT",        "BLOB", "JSON TEXT"};

/// Flags in a query plan's `idxNum`.
constexpr int kByKey = 1;
constexpr int kWithDerived = 2;

struct Table : sqlite3_vtab {
  CallbackData* shared = nullptr;
  SqlTable* rows = nullptr;

  [[nodiscard]] std::size_t width() const { return rows->columns.size() + 1; }
};

struct Cursor : sqlite3_vtab_cursor {
  std::vector<Value> cells;
  std::size_t at = 0;
  std::size_t next_partition = 0;
  bool with_derived = false;
};

// The casts are safe, because SQLite passes back the objects that this module created.
Table& impl(sqlite3_vtab* table) { return *static_cast<Table*>(table); }
Cursor& impl(sqlite3_vtab_cursor* cursor) { return *static_cast<Cursor*>(cursor); }

int connect(sqlite3* database, void* data, int /*count*/, const char* const* arguments,
            sqlite3_vtab** made, char** /*error*/) {
  auto& shared = *static_cast<CallbackData*>(data);
  return run_callback(shared, [&] {
    auto table = std::make_unique<Table>();
    table->shared = &shared;
    table->rows = shared.tables.at(std::stoul(arguments[3])).get();
    std::string columns;
    for (const TableColumn& column : table->rows->columns) {
      const char* const type = kDeclared.at(static_cast<std::size_t>(column.type));
      columns += fmt::format("{} {}, ", quote_identifier(column.name), type);
    }
    const std::string definition =
        fmt::format("CREATE TABLE x ({}_id BLOB HIDDEN PRIMARY KEY) WITHOUT ROWID", columns);
    if (sqlite3_declare_vtab(database, definition.c_str()) != SQLITE_OK) {
      throw UsageError(
          fmt::format("table {}: {}", quote(table->rows->name), sqlite3_errmsg(database)));
    }
    *made = table.release();
  });
}

/// Must differ from `connect`, or SQLite would expose the module as an eponymous table.
int create(sqlite3* database, void* data, int count, const char* const* arguments,
           sqlite3_vtab** made, char** error) {
  return connect(database, data, count, arguments, made, error);
}

int disconnect(sqlite3_vtab* table) {
  delete &impl(table);
  return SQLITE_OK;
}

int choose_plan(sqlite3_vtab* base, sqlite3_index_info* plan) {
  constexpr std::size_t kLastBit = 63;
  const SqlTable& table = *impl(base).rows;
  std::vector<int> given(table.keys, -1);
  for (int i = 0; i < plan->nConstraint; ++i) {
    const auto& constraint = plan->aConstraint[i];
    if (constraint.usable != 0 && constraint.op == SQLITE_INDEX_CONSTRAINT_EQ &&
        constraint.iColumn >= 0 && std::cmp_less(constraint.iColumn, table.keys) &&
        sqlite3_stricmp(sqlite3_vtab_collation(plan, i), "BINARY") == 0) {
      given[static_cast<std::size_t>(constraint.iColumn)] = i;
    }
  }
  const bool by_key = table.keys > 0 && std::ranges::count(given, -1) == 0;
  plan->idxNum = by_key ? kByKey : 0;
  plan->estimatedCost = by_key ? 10 : 1e7;
  plan->estimatedRows = by_key ? 1 : 1'000'000;
  for (std::size_t i = 0; by_key && i < given.size(); ++i) {
    plan->aConstraintUsage[given[i]].argvIndex = static_cast<int>(i + 1);
  }
  for (std::size_t i = table.columns.size() - table.derived; i < table.columns.size(); ++i) {
    if (((plan->colUsed >> std::min(i, kLastBit)) & 1U) != 0) plan->idxNum |= kWithDerived;
  }
  plan->idxStr = sqlite3_mprintf(by_key ? "by key" : "scan");
  plan->needToFreeIdxStr = 1;
  return SQLITE_OK;
}

int open(sqlite3_vtab* table, sqlite3_vtab_cursor** made) {
  return run_callback(*impl(table).shared, [&] { *made = new Cursor{}; });
}

int close(sqlite3_vtab_cursor* cursor) {
  delete &impl(cursor);
  return SQLITE_OK;
}

void fill_cursor(Cursor& cursor, const SqlTable& table) {
  while (cursor.at == cursor.cells.size() && cursor.next_partition < table.partitions()) {
    cursor.cells.clear();
    cursor.at = 0;
    table.read(cursor.next_partition++, cursor.with_derived, cursor.cells);
  }
}

int filter(sqlite3_vtab_cursor* base, int plan, const char* /*name*/, int count,
           sqlite3_value** arguments) {
  Cursor& cursor = impl(base);
  const Table& table = impl(base->pVtab);
  return run_callback(*table.shared, [&] {
    cursor.cells.clear();
    cursor.at = cursor.next_partition = 0;
    cursor.with_derived = (plan & kWithDerived) != 0;
    if ((plan & kByKey) == 0) {
      fill_cursor(cursor, *table.rows);
      return;
    }
    cursor.next_partition = table.rows->partitions();
    std::vector<Value> key;
    for (sqlite3_value* const argument : std::span{arguments, static_cast<std::size_t>(count)}) {
      const auto* const text = reinterpret_cast<const char*>(sqlite3_value_text(argument));
      if (text == nullptr) return;
      key.emplace_back(
          std::string_view{text, static_cast<std::size_t>(sqlite3_value_bytes(argument))});
    }
    table.rows->find(key, cursor.with_derived, cursor.cells);
  });
}

int next(sqlite3_vtab_cursor* base) {
  const Table& table = impl(base->pVtab);
  impl(base).at += table.width();
  return run_callback(*table.shared, [&] { fill_cursor(impl(base), *table.rows); });
}

int is_done(sqlite3_vtab_cursor* base) { return impl(base).at == impl(base).cells.size() ? 1 : 0; }

int column(sqlite3_vtab_cursor* base, sqlite3_context* out, int number) {
  const Table& table = impl(base->pVtab);
  const auto index = static_cast<std::size_t>(number);
  const bool is_id = index + 1 == table.width();
  // Returning no value lets `update` see which columns the UPDATE does not set.
  if (!is_id && sqlite3_vtab_nochange(out) != 0) return SQLITE_OK;
  const Value& cell = impl(base).cells[impl(base).at + index];
  return run_callback(*table.shared, [&] {
    if (cell.is<double>()) {
      sqlite3_result_double(out, cell.as_number());
    } else if (cell.is<std::int64_t>()) {
      sqlite3_result_int64(out, cell.as_integer());
    } else if (cell.is<bool>()) {
      sqlite3_result_int(out, cell.as_bool() ? 1 : 0);
    } else if (cell.is<Time>()) {
      sqlite3_result_text(out, format_time(std::get<Time>(cell.variant())).c_str(), -1,
                          SQLITE_TRANSIENT);
    } else if (!cell.is_null()) {
      const std::string& text = cell.as_string();
      if (is_id || table.rows->columns[index].type == ColumnType::Bytes) {
        sqlite3_result_blob64(out, text.data(), text.size(), SQLITE_TRANSIENT);
      } else {
        sqlite3_result_text64(out, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
      }
    }
  });
}

/// The arguments are the old row's id and, except for a DELETE, the new row's id and cells.
int update(sqlite3_vtab* base, int count, sqlite3_value** arguments, sqlite3_int64* /*rowid*/) {
  const Table& table = impl(base);
  return run_callback(*table.shared, [&] {
    const Value id = from_sqlite(arguments[0]);
    std::vector<std::optional<Value>> cells;
    for (int i = 2; i < count; ++i) {
      cells.emplace_back();
      if (sqlite3_value_nochange(arguments[i]) == 0) cells.back() = from_sqlite(arguments[i]);
    }
    table.rows->change(id.is_null() ? nullptr : &id.as_string(),
                       count == 1 ? std::nullopt : std::optional<SqlTable::Cells>{cells});
  });
}

}  // namespace

const sqlite3_module& table_module() {
  static const sqlite3_module calls = [] {
    sqlite3_module made{};
    made.xCreate = create;
    made.xConnect = connect;
    made.xBestIndex = choose_plan;
    made.xDisconnect = made.xDestroy = disconnect;
    made.xOpen = open;
    made.xClose = close;
    made.xFilter = filter;
    made.xNext = next;
    made.xEof = is_done;
    made.xColumn = column;
    made.xUpdate = update;
    return made;
  }();
  return calls;
}

std::optional<ColumnType> column_type(const char* declared) {
  const auto* const found =
      std::ranges::find(kDeclared, std::string_view{declared != nullptr ? declared : ""});
  if (found == kDeclared.end()) return std::nullopt;
  return static_cast<ColumnType>(found - kDeclared.begin());
}

Value from_sqlite(sqlite3_value* value) {
  const int type = sqlite3_value_type(value);
  if (type == SQLITE_NULL) return {};
  if (type == SQLITE_INTEGER) return sqlite3_value_int64(value);
  if (type == SQLITE_FLOAT) return sqlite3_value_double(value);
  const auto* const bytes = static_cast<const char*>(sqlite3_value_blob(value));
  return std::string_view{bytes, static_cast<std::size_t>(sqlite3_value_bytes(value))};
}

}  // namespace stillwell::detail
