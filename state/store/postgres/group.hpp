#pragma once

#include <string>
#include <vector>

#include "state/store/group_name.hpp"
#include "state/store/postgres/catalog.hpp"

// The schema that a consumer group shares. Each partition is a whole store, in a schema of its own.

namespace stillwell::detail::postgres {

/// Their locations. There are none unless the schema is a group's.
Partitions read_partitions(Connection& connection, const Url& url);
/// Throws `UsageError` if the schema is a group's.
void refuse_group(Connection& connection, const Url& url);

/// Whether any process has the store open for writing.
bool is_locked(const Url& url);
/// Ends the session of the store's writer, whose open transaction is then undone.
void end_writer(const Url& url);

/// Keeps other partitions from changing tables until the transaction ends.
void lock_group(Connection& connection, const Url& group);
/// Makes a partition's tables inherit from the group's, which thus show the rows of all.
void show_in_group(Connection& connection, const Url& group, const Catalog& partition);

void make_group_store(const std::string& location, const GroupName& name);

}  // namespace stillwell::detail::postgres
