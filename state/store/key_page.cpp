#include "state/store/key_page.hpp"

#include <algorithm>

#include "stillwell/state/shards.hpp"

namespace stillwell::detail {

KeyPageBuilder::KeyPageBuilder(const KeySearch& search) : search_(&search) {
  Buffer prefix;
  prefix.append(search.space);
  for (std::size_t i = 0; i + 1 < search.prefix.size(); ++i) {
    append_text_with_length(prefix, search.prefix[i]);
  }
  if (search.columns == 1 && !search.prefix.empty()) prefix.append(search.prefix.front());
  prefix_ = prefix.view();
  start_ = search.after ? std::max(prefix_, *search.after + '\0') : prefix_;
}

// In a multi-column key each column is length-prefixed, so the matches are not a contiguous range.
bool KeyPageBuilder::next_column_matches(std::string_view key) const {
  return search_->columns == 1 || search_->prefix.empty() ||
         ByteReader{key.substr(prefix_.size())}.take_text().starts_with(search_->prefix.back());
}

void KeyPageBuilder::add(std::string_view key) {
  keys_.emplace(key);
  if (keys_.size() > search_->limit) keys_.erase(std::prev(keys_.end()));
}

std::vector<std::string> scan_for_keys(const Snapshot& snapshot, const KeySearch& search) {
  KeyPageBuilder page{search};
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    search.check();
    snapshot.scan({search.table, shard}, [&](std::string_view key, std::string_view /*value*/) {
      if (page.wants(key)) page.add(key);
    });
  }
  return page.keys();
}

}  // namespace stillwell::detail
