#include "io/sql/statement.hpp"

#include <set>

#include <fmt/format.h>

#include "io/sql/virtual_table.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

int authorise(void* /*data*/, int action, const char* first, const char* /*second*/,
              const char* /*database*/, const char* /*trigger*/) {
  if (action == SQLITE_PRAGMA) {
    return sqlite3_stricmp(first, "table_info") == 0 ? SQLITE_OK : SQLITE_DENY;
  }
  const bool is_allowed = action == SQLITE_SELECT || action == SQLITE_READ ||
                          action == SQLITE_FUNCTION || action == SQLITE_RECURSIVE ||
                          action == SQLITE_INSERT || action == SQLITE_UPDATE ||
                          action == SQLITE_DELETE;
  return is_allowed ? SQLITE_OK : SQLITE_DENY;
}

int progress_callback(void* data) {
  auto& shared = *static_cast<CallbackData*>(data);
  return run_callback(shared, shared.check);
}

/// Converts a cell to the given column type. Returns nullopt if the cell does not fit the type.
std::optional<Value> as_declared(const Value& cell, ColumnType type) {
  if (cell.is_null()) return cell;
  if (type == ColumnType::Flag) {
    return cell == Value{0} || cell == Value{1} ? std::optional<Value>{cell == Value{1}}
                                                : std::nullopt;
  }
  if (type == ColumnType::Time) {
    return cell.is<std::string>() ? parse_time(cell.as_string()) : std::nullopt;
  }
  const bool is_whole = type == ColumnType::Integer || type == ColumnType::Unsigned;
  if (cell.is<std::int64_t>()) {
    return is_whole || type == ColumnType::Real ? std::optional{cell} : std::nullopt;
  }
  if (cell.is<double>()) return type == ColumnType::Real ? std::optional{cell} : std::nullopt;
  return type != ColumnType::Integer && type != ColumnType::Real ? std::optional{cell}
                                                                 : std::nullopt;
}

/// Gives a column the first type that fits all its cells. The fallback, Text, allows numbers too.
void infer_column_type(StateTable& table, std::size_t column, std::optional<ColumnType> declared) {
  const std::size_t width = table.columns.size();
  const auto fits = [&](ColumnType type) {
    for (std::size_t i = column; i < table.cells.size(); i += width) {
      if (!as_declared(table.cells[i], type)) return false;
    }
    return true;
  };
  for (const ColumnType type :
       {declared.value_or(ColumnType::Integer), ColumnType::Integer, ColumnType::Real}) {
    if (!fits(type)) continue;
    table.columns[column].type = type;
    if (type != ColumnType::Flag && type != ColumnType::Time) return;
    for (std::size_t i = column; i < table.cells.size(); i += width) {
      table.cells[i] = as_declared(table.cells[i], type).value_or(Value{});
    }
    return;
  }
}

}  // namespace

SqlStatement::SqlStatement(std::vector<std::unique_ptr<SqlTable>> tables, std::string_view text,
                           std::span<const Value> parameters)
    : shared_{std::move(tables)},
      database_(nullptr, sqlite3_close),
      statement_(nullptr, sqlite3_finalize) {
  sqlite3* opened = nullptr;
  const int status =
      sqlite3_open_v2(":memory:", &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  database_.reset(opened);
  if (status != SQLITE_OK) fail();
  make_tables();
  sqlite3_limit(opened, SQLITE_LIMIT_ATTACHED, 0);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, nullptr);
  // Otherwise a misspelt "column" would be a string literal, and silently match nothing.
  sqlite3_db_config(opened, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
  sqlite3_set_authorizer(opened, authorise, nullptr);
  prepare(text);
  bind(parameters);
}

void SqlStatement::make_tables() {
  sqlite3_create_module(database_.get(), "stillwell", &table_module(), &shared_);
  SqlNames names;
  for (std::size_t i = 0; i < shared_.tables.size(); ++i) {
    SqlTable& table = *shared_.tables[i];
    const bool is_reserved = sqlite3_strnicmp(table.name.c_str(), "sqlite_", 7) == 0;
    table.name = names.take(is_reserved ? '_' + table.name : table.name);
    const std::string made =
        fmt::format("CREATE VIRTUAL TABLE {} USING stillwell({})", quote_identifier(table.name), i);
    if (sqlite3_exec(database_.get(), made.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) fail();
  }
}

void SqlStatement::prepare(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) throw UsageError("the statement has a zero byte");
  const std::string whole{text};
  for (const char* rest = whole.c_str(); *rest != '\0';) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(database_.get(), rest, -1, &prepared, &rest) != SQLITE_OK) fail();
    if (prepared == nullptr) continue;
    const bool is_second = statement_ != nullptr;
    statement_.reset(prepared);
    if (is_second) throw UsageError("give one statement at a time: each is a commit of its own");
  }
  if (!statement_) throw UsageError("there is no statement");
}

void SqlStatement::bind(std::span<const Value> parameters) {
  sqlite3_stmt* const statement = statement_.get();
  if (const int wanted = sqlite3_bind_parameter_count(statement);
      std::cmp_not_equal(wanted, parameters.size())) {
    throw UsageError(fmt::format("the statement takes {}, not {}",
                                 counted(static_cast<std::uint64_t>(wanted), "parameter"),
                                 parameters.size()));
  }
  int place = 0;
  for (const Value& value : parameters) {
    ++place;
    if (value.is<double>()) {
      sqlite3_bind_double(statement, place, value.as_number());
    } else if (value.is<std::int64_t>() || value.is<bool>()) {
      sqlite3_bind_int64(statement, place,
                         value.is<bool>() ? std::int64_t{value.as_bool()} : value.as_integer());
    } else if (!value.is_null()) {
      std::string text = value.is<std::string>() ? value.as_string() : value.json();
      if (value.is<Time>()) text = format_time(std::get<Time>(value.variant()));
      if (sqlite3_bind_text64(statement, place, text.data(), text.size(), SQLITE_TRANSIENT,
                              SQLITE_UTF8) != SQLITE_OK) {
        fail();
      }
    }
  }
}

bool SqlStatement::is_edit() const {
  return sqlite3_stmt_readonly(statement_.get()) == 0 &&
         sqlite3_stmt_isexplain(statement_.get()) == 0;
}

StateTable SqlStatement::run(const std::function<void()>& check) {
  constexpr int kStepsPerCheck = 10'000;
  shared_.check = check;
  if (check) {
    sqlite3_progress_handler(database_.get(), kStepsPerCheck, progress_callback, &shared_);
  }
  sqlite3_stmt* const statement = statement_.get();
  const auto width = static_cast<std::size_t>(sqlite3_column_count(statement));
  StateTable table;
  std::vector<std::optional<ColumnType>> declared;
  std::set<std::string> names;
  for (int i = 0; std::cmp_less(i, width); ++i) {
    // Rows are returned as objects, so column names must be unique.
    std::string name = sqlite3_column_name(statement, i);
    while (!names.insert(name).second) name += '_';
    table.columns.push_back({name});
    declared.push_back(column_type(sqlite3_column_decltype(statement, i)));
  }
  int status = SQLITE_ROW;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
    for (std::size_t i = 0; i < width; ++i) {
      sqlite3_value* const value = sqlite3_column_value(statement, static_cast<int>(i));
      if (sqlite3_value_type(value) == SQLITE_BLOB) declared[i] = ColumnType::Bytes;
      table.cells.push_back(from_sqlite(value));
    }
  }
  if (status != SQLITE_DONE) fail();
  for (std::size_t i = 0; i < width; ++i) infer_column_type(table, i, declared[i]);
  return table;
}

void SqlStatement::fail() const {
  if (shared_.thrown) std::rethrow_exception(shared_.thrown);
  if (sqlite3_errcode(database_.get()) == SQLITE_AUTH) {
    throw UsageError("only SELECT, INSERT, UPDATE and DELETE can be run on a store");
  }
  std::string message = sqlite3_errmsg(database_.get());
  std::vector<std::string> names;
  const std::size_t colon = message.find(": ");
  for (const auto& table : shared_.tables) {
    if (message.starts_with("no such table")) names.push_back(table->name);
    for (const TableColumn& column : table->columns) {
      if (message.starts_with("no such column")) names.push_back(column.name);
    }
  }
  if (message.starts_with("no such table")) {
    throw UsageError(unknown_name("table", message.substr(colon + 2), names));
  }
  if (const auto near = names.empty() ? std::nullopt : nearest(message.substr(colon + 2), names)) {
    message += "; did you mean " + quote(*near) + "?";
  } else if (!names.empty()) {
    message += ". String literals need single quotes";
  }
  for (const std::string word : {R"("commit")", R"("values")"}) {
    if (message.starts_with("near " + word)) {
      message += ". As a column's name it needs double quotes: " + word;
    }
  }
  throw UsageError("SQL: " + message);
}

}  // namespace stillwell::detail
