#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "state/format/changes.hpp"
#include "state/store/group_name.hpp"

namespace stillwell::detail {

inline bool is_url(std::string_view location) {
  return location.find("://") != std::string_view::npos;
}

/// What `Store::identity` gives for the store there. It does not open it for writing.
std::string store_identity(const std::string& location);

/// The locations of the partitions of a group's store, by number. Any other store has none.
Partitions partitions_of(const std::string& location);

/// Keeps others in this process from a store, for as long as it lives.
class StoreClaim {
 public:
  /// The store may be null. Throws `StoreError` if another has it.
  explicit StoreClaim(Store* store) : store_(store) {
    if (store != nullptr && !store->claim()) {
      throw StoreError(store->name() + " is in use by another pipeline");
    }
  }
  StoreClaim(const StoreClaim&) = delete;
  StoreClaim& operator=(const StoreClaim&) = delete;
  ~StoreClaim() {
    if (store_ != nullptr) store_->release();
  }

 private:
  Store* store_;
};

/// Makes a group's store if it is new. Throws `UsageError` unless the location is a PostgreSQL
/// URL, and if another group or a single job has it.
void make_group_store(const std::string& location, const GroupName& name);

/// Whether any member, on any machine, has the partition at that location.
bool is_partition_taken(const std::string& location);
/// Opens one partition of such a store for writing. A writer that still has it after a second loses
/// it, and gets `FencedError` from then on.
std::shared_ptr<Store> take_partition(const std::string& location, std::int32_t partition);

/// A location as messages may show it, without its password.
std::string store_name(const std::string& location);

/// Whether the path is a store's folder.
bool is_store_folder(const std::string& path);

}  // namespace stillwell::detail
