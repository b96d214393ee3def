#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "state/format/changes.hpp"
#include "state/store/group_name.hpp"

namespace stillwell::detail {

inline bool is_url(std::string_view location) {
  return location.find("://") != std::string_view::npos;
}

/// Returns the `Store::identity` of the store at `location`, without opening it for writing.
std::string store_identity(const std::string& location);

/// Returns the partitions of a consumer group's store. Empty for any other store.
Partitions partitions_of(const std::string& location);

/// A scoped claim that stops other pipelines in this process from using a store.
class StoreClaim {
 public:
  /// `store` may be null. Throws `StoreError` if the store is already claimed.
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

/// Creates a group's store if it does not exist. Throws `UsageError` if the location is not a
/// PostgreSQL URL, or belongs to another group or to a single job.
void make_group_store(const std::string& location, const GroupName& name);

/// Whether any group member, on any machine, has the partition at `location` open for writing.
bool partition_has_writer(const std::string& location);
/// Opens one partition of a group's store for writing. If the previous writer still holds the
/// partition after a second, that writer is fenced and gets `FencedError` from then on.
std::shared_ptr<Store> take_partition(const std::string& location, std::int32_t partition);

/// Returns the location without its password, for use in messages.
std::string store_name(const std::string& location);

bool is_store_folder(const std::string& path);

}  // namespace stillwell::detail
