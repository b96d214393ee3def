#pragma once

#include "stillwell/state/store.hpp"

namespace stillwell::postgres {

std::shared_ptr<Store> open_store(const std::string& location, const StoreOptions& options);
std::unique_ptr<Snapshot> open_snapshot(const std::string& location);
std::string identity(const std::string& location);
std::string name(const std::string& location);

}  // namespace stillwell::postgres
