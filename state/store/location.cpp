#include "state/store/location.hpp"

#include "state/store/postgres/group.hpp"
#include "state/store/postgres/store.hpp"
#include "state/store/rocks/marker.hpp"
#include "state/store/rocks/store.hpp"

namespace stillwell {
namespace {

struct Kind {
  decltype(detail::rocks::open_store)* open_store;
  decltype(detail::rocks::open_snapshot)* open_snapshot;
  decltype(detail::rocks::identity)* identity;
  std::string (*name)(const std::string& location);
  decltype(detail::postgres::partitions)* partitions;
  decltype(detail::postgres::make_group_store)* make_group_store = nullptr;
  decltype(detail::postgres::take_partition)* take_partition = nullptr;
  decltype(detail::postgres::has_writer)* has_writer = nullptr;
};

Kind kind_of(const std::string& location) {
  if (!detail::is_url(location)) {
    // Reject a mistyped URL without echoing it, or a password could end up in a folder name.
    for (const char* sign : {"postgresql:/", "postgres:/", "password=", "dbname="}) {
      if (location.find(sign) == std::string::npos) continue;
      throw UsageError(
          "the store looks like a database's address, but does not start with postgresql://. In "
          "Python, give a URL as a str, not a Path");
    }
    return {detail::rocks::open_store, detail::rocks::open_snapshot, detail::rocks::identity,
            [](const std::string& folder) { return folder; },
            [](const std::string&) { return detail::Partitions{}; }};
  }
  // Only the scheme is shown: the rest of a URL may hold a password.
  const std::string scheme = location.substr(0, location.find("://") + 3);
  if (scheme != "postgresql://" && scheme != "postgres://") {
    throw UsageError("a store is a folder or a postgresql:// URL; there is no store for " + scheme);
  }
#ifdef STILLWELL_POSTGRES
  return {detail::postgres::open_store,     detail::postgres::open_snapshot,
          detail::postgres::identity,       detail::postgres::name,
          detail::postgres::partitions,     detail::postgres::make_group_store,
          detail::postgres::take_partition, detail::postgres::has_writer};
#else
  throw UsageError("this build has no PostgreSQL store: it was made with STILLWELL_POSTGRES off");
#endif
}

Kind shared_kind_of(const std::string& location) {
  const Kind kind = kind_of(location);
  if (kind.take_partition != nullptr) return kind;
  throw UsageError(
      "a group needs a postgresql:// store. Its partitions move between processes, and a RocksDB "
      "folder can be written by only one");
}

}  // namespace

std::shared_ptr<Store> open_store(const std::string& location, const StoreOptions& options) {
  return kind_of(location).open_store(location, options);
}

std::unique_ptr<Snapshot> open_snapshot(const std::string& location) {
  return kind_of(location).open_snapshot(location);
}

void detail::make_group_store(const std::string& location, const GroupName& name) {
  shared_kind_of(location).make_group_store(location, name);
}

std::shared_ptr<Store> detail::take_partition(const std::string& location, std::int32_t partition) {
  return shared_kind_of(location).take_partition(location, partition);
}

bool detail::partition_has_writer(const std::string& location) {
  return shared_kind_of(location).has_writer(location);
}

detail::Partitions detail::partitions_of(const std::string& location) {
  return kind_of(location).partitions(location);
}

std::string detail::store_name(const std::string& location) {
  return kind_of(location).name(location);
}

std::string detail::store_identity(const std::string& location) {
  return kind_of(location).identity(location);
}

bool detail::is_store_folder(const std::string& path) { return detail::rocks::Marker::is_in(path); }

}  // namespace stillwell
