#include "io/postgres/table.hpp"

#include <fmt/format.h>

#include "io/messages/url.hpp"
#include "state/store/relation.hpp"

namespace stillwell::detail::postgres {
namespace {

std::string column_list(std::span<const TableColumn> columns, bool with_types) {
  std::string list;
  for (const TableColumn& column : columns) {
    list += fmt::format("{}{} {}", list.empty() ? "" : ", ", quote_identifier(column.name),
                        with_types ? quote_identifier(column.type) : "");
  }
  return list;
}

}  // namespace

TableAddress TableAddress::parse(const std::string& location) {
  UrlSettings own{"output's", "postgresql://[USER[:PASSWORD]@]HOST[:PORT]/DATABASE?table=NAME"};
  const std::size_t query = std::min(location.find('?'), location.size());
  std::string for_libpq = location.substr(0, query);
  for (std::size_t start = query + 1, end = 0; start < location.size(); start = end + 1) {
    end = std::min(location.find('&', start), location.size());
    const std::string_view part = std::string_view{location}.substr(start, end - start);
    if (part.starts_with("table=") || part.starts_with("schema=") ||
        part.starts_with("patience=")) {
      own.parse(part);
    } else {
      for_libpq.append(for_libpq.size() == query ? "?" : "&").append(part);
    }
  }
  TableAddress address{Url{for_libpq, "output"}, own.take("schema").value_or(""),
                       own.take("table").value_or(""), own.take_patience()};
  if (const std::size_t dot = address.table.find('.');
      dot != std::string::npos && address.schema.empty()) {
    address.schema = address.table.substr(0, dot);
    address.table.erase(0, dot + 1);
  }
  const bool is_schema_valid =
      address.schema.empty() || SqlNames::fit(address.schema) == address.schema;
  if (SqlNames::fit(address.table) != address.table || !is_schema_valid) {
    own.refuse("needs a table, whose name has 1 to 63 bytes of text");
  }
  Url& url = address.url;
  url.needs_primary = true;
  url.name = url.name.substr(0, url.name.rfind('?')) + "?table=" + address.qualified();
  return address;
}

OutputTable::OutputTable(const TableAddress& address, std::string outbox)
    : connection_(address.url), name_(address.url.name), outbox_(std::move(outbox)) {
  connection_.script("RESET search_path");  // The table's triggers and defaults may need it.
  std::string schema = address.schema;
  if (schema.empty()) {
    const Result found = connection_.run(R"(
        SELECT coalesce((SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                         WHERE c.oid = to_regclass($1::text)), current_schema(), 'public')::text)",
                                         {quote_identifier(address.table)});
    schema = found.bytes(0, 0);
  }
  table_ = quote_identifier(schema) + '.' + quote_identifier(address.table);
  batches_ = quote_identifier(schema) + ".stillwell_batches";
}

bool OutputTable::exists(const std::string& relation) {
  return connection_.run("SELECT to_regclass($1::text) IS NOT NULL", {relation})
      .cell(0, 0)
      .as_bool();
}

std::vector<TableColumn> OutputTable::columns() {
  const Result found = connection_.run(R"(
      SELECT attname::text, coalesce(base.typname, own.typname)::text, attnotnull,
             CASE WHEN own.typname IN ('varchar', 'bpchar') THEN atttypmod - 4 ELSE 0 END::int8
      FROM pg_attribute JOIN pg_type own ON own.oid = atttypid
           LEFT JOIN pg_type base ON base.oid = own.typbasetype
      WHERE attrelid = to_regclass($1::text) AND attnum > 0 AND NOT attisdropped)",
                                       {table_});
  std::vector<TableColumn> columns;
  columns.reserve(static_cast<std::size_t>(found.rows()));
  for (int row = 0; row < found.rows(); ++row) {
    columns.push_back({std::string{found.bytes(row, 0)}, std::string{found.bytes(row, 1)},
                       found.cell(row, 2).as_bool(), found.cell(row, 3).as_integer()});
  }
  return columns;
}

std::int64_t OutputTable::last_batch() {
  if (!exists(batches_)) return 0;
  const Result found =
      connection_.run(fmt::format("SELECT batch FROM {} WHERE outbox = $1", batches_), {outbox_});
  return found.rows() > 0 ? found.cell(0, 0).as_integer() : 0;
}

// IF NOT EXISTS needs the right to create even if the table exists, and it fails in a race.
void OutputTable::create(std::span<const TableColumn> columns) {
  std::string statements;
  if (!exists(batches_)) {
    statements += fmt::format(
        "CREATE TABLE IF NOT EXISTS {} (outbox text PRIMARY KEY, target text, batch bigint NOT "
        "NULL);",
        batches_);
  }
  if (!columns.empty() && !exists(table_)) {
    statements +=
        fmt::format("CREATE TABLE IF NOT EXISTS {} ({});", table_, column_list(columns, true));
  }
  if (statements.empty()) return;
  connection_.script("SELECT pg_advisory_xact_lock(hashtext('stillwell_batches'));" + statements);
}

void OutputTable::set_last_batch(std::int64_t batch) {
  connection_.run(fmt::format("INSERT INTO {} VALUES ($1, $2, $3) ON CONFLICT (outbox) DO UPDATE "
                              "SET batch = excluded.batch",
                              batches_),
                  {outbox_, table_, encode_integer(batch)});
}

// The first statement locks the outbox's row, so it waits for a killed job's last transaction.
void OutputTable::append(std::int64_t batch, std::span<const TableColumn> columns,
                         std::string_view rows) {
  connection_.script("BEGIN");
  const Result before = connection_.run(
      fmt::format("INSERT INTO {} AS stored VALUES ($1, $2, 0) ON CONFLICT (outbox) DO UPDATE SET "
                  "batch = stored.batch RETURNING batch",
                  batches_),
      {outbox_, table_});
  const std::int64_t last = before.cell(0, 0).as_integer();
  if (last == batch - 1) {
    connection_.copy(fmt::format("COPY {} ({}) FROM STDIN", table_, column_list(columns, false)),
                     rows);
    set_last_batch(batch);
  } else if (last != batch) {
    throw IoError(fmt::format("{} has batches up to {}, and the next one is {}. Has the database "
                              "lost commits, or is a copy of this job running?",
                              name_, last, batch),
                  EPROTO);
  }
  connection_.script("COMMIT");
}

}  // namespace stillwell::detail::postgres
