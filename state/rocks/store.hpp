#pragma once

#include "stillwell/state/store.hpp"

namespace stillwell::rocks {

std::shared_ptr<Store> open_store(const std::string& location, const StoreOptions& options);
std::unique_ptr<Snapshot> open_snapshot(const std::string& location);
/// That of the folder itself, so any path to it gives the same.
std::string identity(const std::string& location);

}  // namespace stillwell::rocks
