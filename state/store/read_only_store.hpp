#pragma once

#include <memory>
#include <string>

#include "stillwell/state/store.hpp"

namespace stillwell::detail {

/// A store that stays at the newest commit of `location`, and refuses to commit. It takes no lock
/// and writes nothing, so a job may be running there. Where `open_store` would make a new store, it
/// is empty. Otherwise it throws as `open_store` does.
std::shared_ptr<Store> open_read_only_store(const std::string& location);

}  // namespace stillwell::detail
