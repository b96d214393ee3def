#include "state/store/postgres/schema.hpp"

#include <fmt/format.h>

#include "core/data/checksum.hpp"
#include "state/format/stored_tables.hpp"

namespace stillwell::detail::postgres {
namespace {

using Role = Relation::Role;

/// A trigger condition that matches external clients. The writer's session sets this variable.
constexpr std::string_view kWhenExternal =
    "WHEN (current_setting('stillwell.writer', true) IS DISTINCT FROM 'on')";

// No user-supplied name appears in a function body.
constexpr std::string_view kOwnTables = R"(
CREATE TABLE {schema}._owner (format bigint NOT NULL, id text NOT NULL, epoch bigint NOT NULL,
  commit bigint NOT NULL);
INSERT INTO {schema}._owner VALUES ({format}, md5(random()::text || clock_timestamp()::text), 0, 0);
CREATE TABLE {schema}._stages (name text, position bigint, op text, operator json, input json,
  target text, state_version json, schema json);
CREATE TABLE {schema}._history (commit bigint PRIMARY KEY, time text NOT NULL, rows bigint,
  keys bigint, size bigint NOT NULL, changes bytea);
ALTER TABLE {schema}._history ALTER changes SET STORAGE EXTERNAL;

CREATE FUNCTION {schema}._refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  RAISE EXCEPTION 'stillwell: % of table % is read-only', TG_ARGV[0], TG_TABLE_NAME;
END $$;

CREATE FUNCTION {schema}._admit() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE made bigint; holds boolean;
BEGIN
  IF NOT pg_try_advisory_xact_lock_shared({lock}) THEN
    RAISE EXCEPTION 'stillwell: a job is running on this store'
      USING ERRCODE = 'object_in_use', HINT = 'Stop it, or use `stillwell state sql`.';
  END IF;
  EXECUTE format('SELECT EXISTS (SELECT FROM %I._entries WHERE _table = $1 AND '
                 'substr(value, 2, 1) <> decode(''00'', ''hex''))', TG_TABLE_SCHEMA)
    INTO holds USING TG_ARGV[0]::bigint;
  IF holds THEN
    RAISE EXCEPTION 'stillwell: this stage holds rows, which its states must answer'
      USING HINT = 'Drain first, or use `stillwell state sql` for a key that has none.';
  END IF;
  EXECUTE format('UPDATE %I._owner SET epoch = epoch + 1, commit = commit + 1 RETURNING commit',
                 TG_TABLE_SCHEMA) INTO made;
  EXECUTE format('INSERT INTO %I._edits VALUES ($1, $2, $3, $4, NULL, 0)', TG_TABLE_SCHEMA)
    USING made::text, to_char(now() AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'),
          'outside', left(current_query(), 16384);
  RETURN NULL;
END $$;
REVOKE EXECUTE ON FUNCTION {schema}._admit FROM PUBLIC;

CREATE FUNCTION {schema}._forget() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  RETURN json_populate_record(NEW, TG_ARGV[0]::json);
END $$;

CREATE FUNCTION {schema}._check_offset() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  IF ARRAY[OLD.kind, NEW.kind] && ARRAY['output', 'rejects', 'sink', 'outbox', 'columns'] THEN
    RAISE EXCEPTION 'stillwell: a position of kind % is read-only', coalesce(OLD.kind, NEW.kind);
  ELSIF TG_OP = 'DELETE' THEN
    RETURN OLD;
  ELSIF 'input' IN (OLD.kind, NEW.kind) AND
        (OLD.kind, OLD.name, OLD.value::text) IS DISTINCT FROM (NEW.kind, NEW.name, NEW.value::text)
  THEN
    RAISE EXCEPTION 'stillwell: of an input file, only position and rows can be set';
  ELSIF OLD.value::text IS DISTINCT FROM NEW.value::text AND OLD.position = NEW.position THEN
    NEW.position := NULL;
  END IF;
  NEW._shard := 0;
  RETURN NEW;
END $$;
)";

constexpr std::string_view kCommitsView = R"(
CREATE VIEW {schema}._commits AS
  SELECT commit, coalesce(e.time, h.time) AS time, coalesce(kind, 'run') AS kind, rows, keys,
         statement, changed
  FROM {schema}._history AS h
  FULL JOIN (SELECT commit::bigint, time, kind, statement, changed FROM {schema}._edits) AS e
  USING (commit);
)";

class Script {
 public:
  Script(Connection& connection, const Url& url)
      : connection_(&connection), schema_(quote_identifier(url.schema)) {}

  [[nodiscard]] const std::string& schema() const { return schema_; }
  void add(const std::string& statement) { text_.append(statement).append(";\n"); }
  void run() { connection_->script(std::exchange(text_, "SELECT;")); }

  void trigger(std::string_view name, std::string_view events, const std::string& table,
               std::string_view each, std::string_view function, std::string_view argument = {}) {
    add(fmt::format(
        "CREATE OR REPLACE TRIGGER {} BEFORE {} ON {} FOR EACH {} {} EXECUTE FUNCTION {}.{}({})",
        name, events, table, each, kWhenExternal, schema_, function,
        argument.empty() ? "" : connection_->literal(argument)));
  }

  /// Adds triggers that reject an external edit while a job runs, or while the table numbered
  /// `buffers` has held rows. An accepted edit counts as a commit.
  void guard(const TableMapping& mapping, std::string_view buffers = {}) {
    trigger("admit", "INSERT OR UPDATE OR DELETE OR TRUNCATE", mapping.name(), "STATEMENT",
            "_admit", buffers);
    if (const std::string derived = names(mapping, Role::Derived); !derived.empty()) {
      trigger("derived", "UPDATE OF " + derived, mapping.name(), "STATEMENT", "_refuse",
              "a derived column");
    }
  }

  /// Adds a trigger that rejects a new or renamed key, which would have no timer.
  void fix_keys(const TableMapping& mapping) {
    const std::string key = names(mapping, Role::Key);
    trigger("keys", key.empty() ? "INSERT" : "INSERT OR UPDATE OF " + key, mapping.name(),
            "STATEMENT", "_refuse", "only rows can start a window or a silence, so the key");
  }

  void make_stage(const TableMapping& mapping) {
    const Relation& relation = *mapping.relation();
    const std::string& table = mapping.name();
    // Rows are updated often, and free space in their pages lets updates skip the indexes. Indexes
    // are named explicitly, because a generated name could collide with a later stage's table.
    const std::string index = fmt::format("_index_{}", relation.table());
    const std::string key = names(mapping, Role::Key);
    add(fmt::format("CREATE TABLE {} ({}) WITH (fillfactor = 50)", table,
                    mapping.definition(index)));
    if (key.empty()) add(fmt::format("CREATE UNIQUE INDEX {} ON {} ((true))", index, table));
    add(fmt::format("CREATE INDEX {}_shard ON {} (_shard)", index, table));
    // SQL cannot compute derived columns or shards, so external edits clear them for the writer.
    Value derived;
    for (const Relation::Column& column : relation.columns()) {
      if (column.role == Role::Derived) derived.set(column.name, {});
    }
    if (!derived.is_null()) {
      trigger("stale", "INSERT OR UPDATE", table, "ROW", "_forget", derived.json());
    }
    trigger("shard", "INSERT OR UPDATE OF _shard" + (key.empty() ? "" : ", " + key), table, "ROW",
            "_forget", R"({"_shard": null})");
  }

 private:
  static std::string names(const TableMapping& mapping, Role role) {
    std::vector<std::string> found;
    for (const Relation::Column& column : mapping.relation()->columns()) {
      if (column.role == role) found.push_back(quote_identifier(column.name));
    }
    return fmt::format("{}", fmt::join(found, ", "));
  }

  Connection* connection_;
  std::string schema_;
  std::string text_ = "SELECT;";
};

void drop_table(Connection& connection, const TableMapping& mapping) try {
  connection.script(fmt::format(
      "SET LOCAL lock_timeout = '5s'; DROP TABLE {}; SET LOCAL lock_timeout = 0", mapping.name()));
} catch (const Disconnected&) {
  throw;
} catch (const StoreError& error) {
  throw StoreError(
      fmt::format("{}. The changed job must drop the table {}: end the transactions and snapshots "
                  "that have read it, and drop any view on it. Nothing was changed",
                  error.what(), mapping.name()));
}

void list_stages(Connection& connection, const std::string& schema, const Value& job) {
  connection.script(fmt::format("DELETE FROM {}._stages", schema));
  const StateTable stages = stages_table(job);
  std::vector<Array> arrays;
  arrays.reserve(stages.columns.size());
  for (const TableColumn& column : stages.columns) arrays.emplace_back(wire_of(column.type));
  for (std::size_t i = 0; i < stages.cells.size(); ++i) {
    arrays[i % arrays.size()].push(stages.cells[i]);
  }
  std::vector<std::string> parameters;
  std::ranges::transform(arrays, std::back_inserter(parameters), &Array::encode);
  connection.run(
      fmt::format("INSERT INTO {}._stages SELECT * FROM unnest($1::text[], $2::bigint[], "
                  "$3::text[], $4::text[]::json[], $5::text[]::json[], $6::text[], "
                  "$7::text[]::json[], $8::text[]::json[])",
                  schema),
      parameters);
}

}  // namespace

std::string lock_key(std::string_view name) {
  return fmt::format("('x' || left(md5('stillwell ' || {}), 16))::bit(64)::bigint", name);
}

void check_format(const Url& url, std::uint64_t format) {
  if (format <= kFormat) return;
  throw StoreError(fmt::format("store {} has format {}, and this release reads up to format {}",
                               url.name, format, kFormat));
}

std::optional<Owner> read_owner(Connection& connection, const Url& url) {
  const std::string table = quote_identifier(url.schema) + "._owner";
  if (connection.run("SELECT WHERE to_regclass($1::text) IS NOT NULL", {table}).rows() == 0) {
    return std::nullopt;
  }
  const Result found = connection.run(
      fmt::format("SELECT format, epoch, commit, concat_ws(' ', id, tableoid, current_database(), "
                  "current_setting('port')) FROM {}",
                  table));
  if (found.rows() != 1) throw StoreError(fmt::format("store {}: _owner is damaged", url.name));
  check_format(url, found.count(0, 0));
  return Owner{found.count(0, 1), found.count(0, 2),
               fmt::format("pg-{:016x}", hash_bytes(found.bytes(0, 3)))};
}

Value read_job(Connection& connection, const Url& url) {
  const Result found = connection.run(
      fmt::format("SELECT value FROM {}._entries WHERE _table = 0 AND _shard = 0 AND key = $1",
                  quote_identifier(url.schema)),
      {std::string{kJobEntry}});
  return found.rows() == 0 ? Value{} : decode_value(found.bytes(0, 0));
}

void make_schema(Connection& connection, const Url& url) {
  const Result existing = connection.run(
      "SELECT (SELECT count(*) FROM pg_class WHERE relnamespace = n.oid) FROM pg_namespace AS n "
      "WHERE nspname = $1::text",
      {url.schema});
  if (existing.rows() > 0 && existing.count(0, 0) > 0) {
    throw StoreError(fmt::format(
        "{} is not a store: its schema has no _owner table, and is not empty", url.name));
  }
  if (existing.rows() == 0) connection.script("CREATE SCHEMA " + quote_identifier(url.schema));
}

void make_store(Connection& connection, const Url& url) {
  make_schema(connection, url);
  Script script{connection, url};
  const std::string& schema = script.schema();
  script.add(fmt::format(kOwnTables, fmt::arg("schema", schema), fmt::arg("format", kFormat),
                         fmt::arg("lock", lock_key("TG_TABLE_SCHEMA"))));
  const Catalog catalog{url.schema, {}, {}};
  for (const Bucket bucket : {kMetaBucket, kPositionsBucket, kEditsBucket}) {
    const TableMapping& mapping = catalog.mapping(bucket.table);
    script.add(fmt::format("CREATE TABLE {} ({})", mapping.name(),
                           mapping.definition(fmt::format("_index_{}", bucket.table))));
  }
  script.add(fmt::format("ALTER TABLE {}._entries ALTER value SET STORAGE EXTERNAL", schema));
  script.add(fmt::format(kCommitsView, fmt::arg("schema", schema)));
  const TableMapping& offsets = catalog.mapping(kPositionsBucket.table);
  script.guard(offsets);
  script.trigger("valid", "INSERT OR UPDATE OR DELETE", offsets.name(), "ROW", "_check_offset");
  script.trigger("whole", "TRUNCATE", offsets.name(), "STATEMENT", "_refuse", "a sink's position");
  for (const char* table : {"._entries", "._stages", "._history"}) {
    script.trigger("own", "INSERT OR UPDATE OR DELETE OR TRUNCATE", schema + table, "STATEMENT",
                   "_refuse", "every row");
  }
  script.run();
}

void set_replica_identities(Connection& connection, const Url& url) {
  const Result lacking = connection.run(
      "SELECT c.oid::regclass::text FROM pg_class AS c JOIN pg_namespace AS n "
      "ON n.oid = relnamespace WHERE nspname = $1::text AND relkind = 'r' AND relreplident = 'd' "
      "AND pg_has_role(relowner, 'USAGE') AND "
      "NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)",
      {url.schema});
  for (int row = 0; row < lacking.rows(); ++row) {
    connection.script(fmt::format("ALTER TABLE {} REPLICA IDENTITY FULL", lacking.bytes(row, 0)));
  }
}

// A table whose name and definition are unchanged is kept, with its readers, views and grants.
void change_job(Connection& connection, const Url& url, const Catalog& before,
                const Catalog& after) {
  const auto has_same_table = [](const Catalog& catalog, const TableMapping& mapping) {
    return std::ranges::any_of(catalog.stages(), [&](const auto& other) {
      return other.second.name() == mapping.name() &&
             other.second.definition("") == mapping.definition("");
    });
  };
  Script script{connection, url};
  for (const auto& [table, mapping] : before.stages()) {
    if (after.stages().contains(table)) continue;
    has_same_table(after, mapping) ? script.add("DELETE FROM " + mapping.name())
                                   : drop_table(connection, mapping);
  }
  for (const auto& [name, stage] : after.job()["stages"].as_object()) {
    const std::uint32_t table = table_of(stage);
    if (before.stages().contains(table)) continue;
    const TableMapping& mapping = after.mapping(table);
    if (!has_same_table(before, mapping)) script.make_stage(mapping);
    script.guard(mapping, stores_timers(stage) ? "" : std::to_string(table + 1));
    if (derives_timers(stage)) script.fix_keys(mapping);
  }
  script.run();
  list_stages(connection, script.schema(), after.job());
}

}  // namespace stillwell::detail::postgres
