#pragma once

#include "state/format/changes.hpp"
#include "state/store/group_name.hpp"

namespace stillwell::detail::postgres {

std::shared_ptr<Store> open_store(const std::string& location, const StoreOptions& options);
std::unique_ptr<Snapshot> open_snapshot(const std::string& location);
std::string identity(const std::string& location);
std::string name(const std::string& location);
Partitions partitions(const std::string& location);
std::shared_ptr<Store> take_partition(const std::string& location, std::int32_t partition);

}  // namespace stillwell::detail::postgres
