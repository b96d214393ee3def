#pragma once

#include <string>

#include "state/store/group_name.hpp"
#include "state/store/postgres/url.hpp"

// The schema that a consumer group shares. Each partition is a whole store, in a schema of its own.

namespace stillwell::detail::postgres {

// Their headers need libpq's, which a build without PostgreSQL lacks.
class Catalog;
class Connection;

/// Returns the locations of a group's partitions. Empty if the schema is not a group's.
Partitions read_partitions(Connection& connection, const Url& url);
/// Throws `UsageError` if the schema is a group's.
void refuse_group(Connection& connection, const Url& url);

bool has_writer(const std::string& location);
/// Terminates the session of the store's writer, which rolls back its open transaction.
void terminate_writer(const Url& url);

/// Keeps other partitions from changing tables until the transaction ends.
void lock_group(Connection& connection, const Url& group);
/// Makes a partition's tables inherit from the group's, which then show every partition's rows.
void attach_to_group(Connection& connection, const Url& group, const Catalog& partition);

void make_group_store(const std::string& location, const GroupName& name);

}  // namespace stillwell::detail::postgres
