#include "stillwell/state/shards.hpp"

#include <charconv>
#include <vector>

#include <fmt/format.h>

#include "state/format/layout.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {

std::uint32_t shard_of(std::span<const std::string> key) {
  return detail::shard_of(detail::encode_key(key, key));
}

ShardSet parse_shards(std::string_view text) {
  const auto refuse = [&] {
    throw UsageError(fmt::format("expected shards from 0 to {}, such as 0-127,300; found {}",
                                 kShards - 1, detail::quote(text)));
  };
  const auto number = [&](std::string_view digits) {
    std::uint32_t shard = 0;
    const char* const end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, shard);
    if (stop != end || error != std::errc{} || shard >= kShards) refuse();
    return shard;
  };
  ShardSet shards;
  for (std::size_t begin = 0, end = 0; begin <= text.size(); begin = end + 1) {
    end = std::min(text.find(',', begin), text.size());
    const std::string_view range = detail::trim(text.substr(begin, end - begin));
    const std::size_t dash = range.find('-');
    const std::uint32_t first = number(range.substr(0, dash));
    const std::uint32_t last =
        dash == std::string_view::npos ? first : number(range.substr(dash + 1));
    if (last < first) refuse();
    for (std::uint32_t shard = first; shard <= last; ++shard) shards.set(shard);
  }
  return shards;
}

std::string format_shards(const ShardSet& shards) {
  std::vector<std::string> ranges;
  for (std::uint32_t first = 0, end = 0; first < kShards; first = end + 1) {
    end = first;
    while (end < kShards && shards[end]) ++end;
    if (end == first + 1) ranges.push_back(std::to_string(first));
    if (end > first + 1) ranges.push_back(fmt::format("{}-{}", first, end - 1));
  }
  return fmt::format("{}", fmt::join(ranges, ","));
}

}  // namespace stillwell
