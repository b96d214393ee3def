#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace stillwell::detail {

/// XXH3, 64 bits. Shards, checksums and fingerprints are stored, so this never changes.
std::uint64_t hash_bytes(std::string_view bytes, std::uint64_t seed = 0);

/// The eight bytes to store after `bytes`. They cover `name` too, so a record found under another
/// name is detected as corrupt.
std::string checksum(std::string_view name, std::string_view bytes);

/// `sealed` without its checksum. Throws `StoreError` if the checksum is wrong.
std::string_view verified(std::string_view name, std::string_view sealed);

}  // namespace stillwell::detail
