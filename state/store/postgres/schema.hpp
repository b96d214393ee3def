#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "state/store/postgres/catalog.hpp"

// The tables and triggers of a store's schema. docs/postgresql.md describes them.

namespace stillwell::detail::postgres {

inline constexpr std::uint64_t kFormat = 1;
void check_format(const Url& url, std::uint64_t format);

/// The one row of `_owner`.
struct Owner {
  /// Incremented by each new writer and each external edit.
  std::uint64_t epoch = 0;
  std::uint64_t commit = 0;
  /// Unique to the store: even a copy has a different identity.
  std::string identity{};
};

/// Returns nullopt if the schema has no store. Throws `StoreError` if the format is too new.
std::optional<Owner> read_owner(Connection& connection, const Url& url);
/// The stored description of the job, or null.
Value read_job(Connection& connection, const Url& url);

/// An SQL expression for the writer's advisory lock key. `name` is SQL that yields the schema name.
std::string lock_key(std::string_view name);

/// Both must run in a transaction, and throw `StoreError` if the schema has other tables.
void make_schema(Connection& connection, const Url& url);
void make_store(Connection& connection, const Url& url);
void change_job(Connection& connection, const Url& url, const Catalog& before,
                const Catalog& after);

/// Gives each table a replica identity, which updates need if the database publishes all tables.
void set_replica_identities(Connection& connection, const Url& url);

}  // namespace stillwell::detail::postgres
