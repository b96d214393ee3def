#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "state/store/postgres/catalog.hpp"

// The tables and triggers of a store's schema. docs/postgresql.md describes them.

namespace stillwell::detail::postgres {

inline constexpr std::uint64_t kFormat = 1;
/// Throws `StoreError` for one that is too new.
void check_format(const Url& url, std::uint64_t format);

/// The one row of `_owner`.
struct Owner {
  /// Goes up with each writer, and with each edit from outside.
  std::uint64_t epoch = 0;
  std::uint64_t commit = 0;
  /// The same for no two stores, even if one is a copy of the other.
  std::string identity{};
};

/// Nothing if the schema has no store. Throws `StoreError` for a format that is too new.
std::optional<Owner> read_owner(Connection& connection, const Url& url);
/// The stored description of the job, or null.
Value read_job(Connection& connection, const Url& url);

/// The key of the advisory lock that a writer holds, for the schema whose name `name` gives in SQL.
std::string lock_key(std::string_view name);

/// Each must be in a transaction. The first throws `StoreError` if the schema has other tables.
void make_schema(Connection& connection, const Url& url);
void make_store(Connection& connection, const Url& url);
/// Drops the tables of the stages that have gone, and makes those of the new ones.
void change_job(Connection& connection, const Url& url, const Catalog& before,
                const Catalog& after);

/// A database that publishes all its tables refuses to update one that has no replica identity.
void give_replica_identities(Connection& connection, const Url& url);

}  // namespace stillwell::detail::postgres
