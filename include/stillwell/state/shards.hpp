#pragma once

#include <bitset>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace stillwell {

/// Each key belongs to one of so many shards, for good.
inline constexpr std::uint32_t kShards = 512;

using ShardSet = std::bitset<kShards>;

/// The shard of the key that has these texts in its columns.
std::uint32_t shard_of(std::span<const std::string> key);

/// Reads numbers and ranges such as `0-127,300`. Throws `UsageError` for anything else.
ShardSet parse_shards(std::string_view text);
std::string format_shards(const ShardSet& shards);

}  // namespace stillwell
