#pragma once

#include <bitset>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace stillwell {

/// The number of shards. A key's shard never changes.
inline constexpr std::uint32_t kShards = 512;

using ShardSet = std::bitset<kShards>;

/// Returns a key's shard. `key` has one string per key column.
std::uint32_t shard_of(std::span<const std::string> key);

/// Parses numbers and ranges such as `0-127,300`. Throws `UsageError` for anything else.
ShardSet parse_shards(std::string_view text);
std::string format_shards(const ShardSet& shards);

}  // namespace stillwell
