#include "state/store/postgres/group.hpp"

#include <fmt/format.h>

#include "state/format/layout.hpp"
#include "state/store/postgres/catalog.hpp"
#include "state/store/postgres/schema.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::postgres {
namespace {

constexpr std::string_view kGroupTables = R"(
CREATE TABLE {0}._group (format bigint NOT NULL, name text NOT NULL, topic text NOT NULL);
CREATE FUNCTION {0}._refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  RAISE EXCEPTION 'stillwell: % shows all partitions, and is read-only', TG_TABLE_NAME
    USING HINT = 'Edit the table that tableoid::regclass names, or use `stillwell state sql`.';
END $$;
)";

std::optional<GroupName> read_group(Connection& connection, const Url& url) {
  const std::string table = quote_identifier(url.schema) + "._group";
  // to_regclass could answer from a cache that predates the lock that we waited for.
  if (connection
          .run("SELECT FROM pg_tables WHERE schemaname = $1::text AND tablename = '_group'",
               {url.schema})
          .rows() == 0) {
    return std::nullopt;
  }
  const Result found = connection.run("SELECT format, name, topic FROM " + table);
  if (found.rows() != 1) throw StoreError(fmt::format("store {}: _group is damaged", url.name));
  check_format(url, found.count(0, 0));
  return GroupName{std::string{found.bytes(0, 1)}, std::string{found.bytes(0, 2)}};
}

/// Selects the expression `what` for the session that holds the store's lock, if there is one.
Result query_writer(const Url& url, std::string_view what) {
  return Connection{url}.run(
      fmt::format("SELECT {} FROM pg_locks WHERE locktype = 'advisory' AND "
                  "granted AND mode = 'ExclusiveLock' AND objsubid = 1 AND "
                  "(classid::bigint << 32 | objid::bigint) = {} AND "
                  "database = (SELECT oid FROM pg_database WHERE datname = current_database())",
                  what, lock_key("$1::text")),
      {url.schema});
}

/// Returns a signature of the table's columns, or an empty string if the table does not exist.
std::string columns_of_table(Connection& connection, const std::string& table) {
  return std::string{
      connection
          .run("SELECT coalesce(string_agg(concat_ws(' ', quote_ident(attname), atttypid, "
               "attnotnull), ',' ORDER BY attnum), '') FROM pg_attribute "
               "WHERE attrelid = to_regclass($1::text) AND attnum > 0",
               {table})
          .bytes(0, 0)};
}

// Makes a partition's table inherit from the group's. After a job change, partitions that still
// have the old columns are detached until they migrate.
void attach_table(Connection& connection, const std::string& schema, const TableMapping& mapping) {
  const std::string parent = schema + '.' + quote_identifier(mapping.relation()->name());
  const Result children = connection.run(
      "SELECT inhrelid::regclass::text, (inhrelid = to_regclass($2::text))::int::bigint "
      "FROM pg_inherits WHERE inhparent = to_regclass($1::text)",
      {parent, mapping.name()});
  for (int i = 0; i < children.rows(); ++i) {
    if (children.count(i, 1) == 1) return;
  }
  if (columns_of_table(connection, parent) != columns_of_table(connection, mapping.name())) {
    for (int i = 0; i < children.rows(); ++i) {
      connection.script(fmt::format("ALTER TABLE {} NO INHERIT {}", children.bytes(i, 0), parent));
    }
    connection.script(fmt::format(
        "DROP TABLE IF EXISTS {0}; CREATE TABLE {0} (LIKE {1}); CREATE TRIGGER own BEFORE INSERT "
        "OR UPDATE OR DELETE OR TRUNCATE ON {0} EXECUTE FUNCTION {2}._refuse()",
        parent, mapping.name(), schema));
  }
  connection.script(fmt::format("ALTER TABLE {} INHERIT {}", mapping.name(), parent));
}

}  // namespace

Partitions read_partitions(Connection& connection, const Url& url) {
  if (!read_group(connection, url)) return {};
  const Result found = connection.run(
      "SELECT number::bigint FROM pg_tables, substr(schemaname, length($1::text) + 2) AS number "
      "WHERE tablename = '_owner' AND schemaname = $1::text || '/' || number AND "
      "number ~ '^[0-9]{1,9}$'",
      {url.schema});
  Partitions locations;
  for (int row = 0; row < found.rows(); ++row) {
    const auto number = static_cast<std::int32_t>(found.count(row, 0));
    locations[number] = url.partition(number);
  }
  return locations;
}

void refuse_group(Connection& connection, const Url& url) {
  const std::optional<GroupName> name = read_group(connection, url);
  if (!name) return;
  throw UsageError(fmt::format(
      "{0} is the store of the group {1}. Run as a member of it, or name one partition: {0}/N",
      url.name, quote(name->group)));
}

bool has_writer(const std::string& location) {
  return query_writer(Url::of_primary(location), "pid").rows() > 0;
}

void terminate_writer(const Url& url) { query_writer(url, "pg_terminate_backend(pid)"); }

void lock_group(Connection& connection, const Url& group) {
  // A member that stalls while holding the lock must not block the others for long.
  connection.script("SET LOCAL idle_in_transaction_session_timeout = '10s'");
  connection.run(fmt::format("SELECT FROM pg_advisory_xact_lock({})", lock_key("$1::text")),
                 {group.schema + "/tables"});
}

void attach_to_group(Connection& connection, const Url& group, const Catalog& partition) {
  lock_group(connection, group);
  const std::string schema = quote_identifier(group.schema);
  attach_table(connection, schema, partition.mapping(kPositionsBucket.table));
  for (const auto& [table, mapping] : partition.stages()) attach_table(connection, schema, mapping);
  set_replica_identities(connection, group);
}

void make_group_store(const std::string& location, const GroupName& name) {
  constexpr std::size_t kLongestSchema = 56;
  const Url url = Url::of_primary(location);
  if (url.schema.size() > kLongestSchema) {
    throw UsageError("a group's schema has at most 56 bytes, to leave room for a partition");
  }
  Connection connection{url};
  connection.script("BEGIN");
  lock_group(connection, url);
  if (const std::optional<GroupName> found = read_group(connection, url)) {
    if (found->group != name.group || found->topic != name.topic) {
      throw UsageError(fmt::format("{} is the store of the group {} on the topic {}", url.name,
                                   quote(found->group), quote(found->topic)));
    }
  } else if (read_owner(connection, url)) {
    throw UsageError(url.name + " is the store of a single job. Give the group another schema");
  } else {
    const std::string schema = quote_identifier(url.schema);
    make_schema(connection, url);
    connection.script(fmt::format(kGroupTables, schema));
    connection.run(fmt::format("INSERT INTO {}._group VALUES ($1, $2, $3)", schema),
                   {encode_integer(kFormat), name.group, name.topic});
  }
  connection.script("COMMIT");
}

}  // namespace stillwell::detail::postgres
