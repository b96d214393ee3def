#include "io/postgres/table.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "io/messages/url.hpp"
#include "state/store/relation.hpp"
#include "stillwell/core/text.hpp"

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
  schema_ = quote_identifier(schema);
  table_ = schema_ + '.' + quote_identifier(address.table);
  batches_ = schema_ + ".stillwell_batches";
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

void OutputTable::refuse(std::string_view reason) const {
  throw UsageError(fmt::format("{}: {}", name_, reason));
}

void OutputTable::check_writable(std::span<const std::string> columns) {
  check_schema();
  if (!exists(table_)) return;
  check_relation();
  check_columns(columns);
}

void OutputTable::check_schema() {
  const Result rights = connection_.run(R"(
      SELECT has_schema_privilege(oid, 'USAGE'), has_schema_privilege(oid, 'CREATE')
      FROM pg_namespace WHERE oid = to_regnamespace($1::text))",
                                        {schema_});
  if (rights.rows() == 0) refuse(fmt::format("there is no schema {}. Create it", schema_));
  if (!rights.cell(0, 0).as_bool()) refuse("the user needs USAGE on the schema " + schema_);
  for (const std::string& relation : {table_, batches_}) {
    if (rights.cell(0, 1).as_bool() || exists(relation)) continue;
    refuse(fmt::format("the user needs CREATE on the schema {}, to make the table {}", schema_,
                       relation));
  }
  const Result lacking = connection_.run(R"(
      SELECT 1 FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE']) AS wanted
      WHERE NOT has_any_column_privilege(to_regclass($1::text), wanted))",
                                         {batches_});
  if (lacking.rows() > 0) refuse("the user needs SELECT, INSERT and UPDATE on " + batches_);
}

// In `tgtype`, 1 is FOR EACH ROW, 2 is BEFORE, 4 is INSERT and 64 is INSTEAD OF.
void OutputTable::check_relation() {
  const Result found = connection_.run(R"(
      SELECT relkind IN ('r', 'p', 'f') OR
             EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgtype & 69 = 69),
             row_security_active(c.oid)
      FROM pg_class c WHERE c.oid = $1::text::regclass)",
                                       {table_});
  if (!found.cell(0, 0).as_bool()) {
    refuse("it is neither a table nor a view with an INSTEAD OF INSERT trigger");
  }
  if (found.cell(0, 1).as_bool()) {
    refuse("row-level security applies to the user, and rules out COPY. Use another user");
  }
}

// A trigger may fill in a required column. COPY may write to any identity column.
void OutputTable::check_columns(std::span<const std::string> columns) {
  const Result found = connection_.run(R"(
      SELECT attname::text, attgenerated <> '', has_column_privilege(attrelid, attnum, 'INSERT'),
             attnotnull AND NOT atthasdef AND attidentity = '' AND typdefaultbin IS NULL AND
             NOT EXISTS (SELECT FROM pg_trigger WHERE tgtype & 7 = 7 AND (tgrelid = attrelid OR
                         tgrelid IN (SELECT relid FROM pg_partition_tree(attrelid))))
      FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
      WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum)",
                                       {table_});
  for (int row = 0; row < found.rows(); ++row) {
    const std::string_view column = found.bytes(row, 0);
    if (std::ranges::count(columns, column) == 0) {
      if (!found.cell(row, 3).as_bool()) continue;
      refuse(
          fmt::format("the column {} is NOT NULL and has no default, and the output lacks it. "
                      "Give it a default, or add it to the output",
                      quote(column)));
    }
    if (found.cell(row, 1).as_bool()) {
      refuse(fmt::format("the column {} is generated. Leave it out with `columns`", quote(column)));
    }
    if (!found.cell(row, 2).as_bool()) {
      refuse(fmt::format("the user needs INSERT on {}, for the column {}", table_, quote(column)));
    }
  }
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
