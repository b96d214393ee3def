#pragma once

#include "state/location.hpp"

namespace stillwell::postgres {

std::shared_ptr<Store> open_store(const std::string& location, const StoreOptions& options);
std::unique_ptr<Snapshot> open_snapshot(const std::string& location);
std::string identity(const std::string& location);
std::string name(const std::string& location);
detail::Partitions partitions(const std::string& location);
void make_group_store(const std::string& location, const detail::GroupName& name);
bool has_writer(const std::string& location);
std::shared_ptr<Store> take_partition(const std::string& location, std::int32_t partition);

}  // namespace stillwell::postgres
