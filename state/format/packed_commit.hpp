#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "state/format/changes.hpp"

// Serialises a whole commit as one string. Stores without their own commit log retain this form.

namespace stillwell::detail {

std::uint64_t size_of(std::span<const Changes> commit);
std::string pack(std::span<const Changes> commit);
std::vector<Changes> unpack(std::string_view packed);

/// If the packed commit, or one bucket's changes, wrote the key, appends that version to `found`.
void find_in_packed(std::string_view packed, const EntryKey& wanted, Version version,
                    std::vector<Version>& found);
bool find_in_changes(std::string_view changes, std::string_view key, Version version,
                     std::vector<Version>& found);

}  // namespace stillwell::detail
