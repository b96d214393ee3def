#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "state/format/changes.hpp"

// A whole commit as one string, which is how a store without a log of its own retains it.

namespace stillwell::detail {

std::uint64_t size_of(std::span<const Changes> commit);
std::string pack(std::span<const Changes> commit);
std::vector<Changes> unpack(std::string_view packed);

/// Adds the version that a packed commit, or some of one bucket's changes, made of a key, if any.
void find_in_packed(std::string_view packed, const EntryKey& wanted, Version version,
                    std::vector<Version>& found);
bool find_in_changes(std::string_view changes, std::string_view key, Version version,
                     std::vector<Version>& found);

}  // namespace stillwell::detail
