#pragma once

#include "state/store/rocks/database.hpp"

namespace stillwell::detail::rocks {

/// Adds a commit's header and records to the log, atomically and durably.
Header append(const Database& database, std::uint64_t commit, std::span<const Changes> all);

}  // namespace stillwell::detail::rocks
