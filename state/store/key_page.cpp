#include "state/store/key_page.hpp"

#include <algorithm>

#include "stillwell/state/shards.hpp"

namespace stillwell::detail {

KeyPageBuilder::KeyPageBuilder(const KeySearch& search) : search_(&search) {
  Buffer lead;
  for (std::size_t i = 0; i + 1 < search.prefix.size(); ++i) {
    append_text_with_length(lead, search.prefix[i]);
  }
  if (search.columns == 1 && !search.prefix.empty()) lead.append(search.prefix.front());
  lead_ = lead.view();
  start_ = search.after ? std::max(lead_, *search.after + '\0') : lead_;
}

// Where a key has several columns, each one's length comes first, so the matches are no one range.
bool KeyPageBuilder::next_column_matches(std::string_view key) const {
  return search_->columns == 1 || search_->prefix.empty() ||
         ByteReader{key.substr(lead_.size())}.take_text().starts_with(search_->prefix.back());
}

void KeyPageBuilder::add(std::string_view key) {
  kept_.emplace(key);
  if (kept_.size() > search_->limit) kept_.erase(std::prev(kept_.end()));
}

std::vector<std::string> scan_for_keys(const Snapshot& snapshot, const KeySearch& search) {
  KeyPageBuilder least{search};
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    search.check();
    snapshot.scan({search.table, shard}, [&](std::string_view key, std::string_view /*value*/) {
      if (least.wants(key)) least.add(key);
    });
  }
  return least.keys();
}

}  // namespace stillwell::detail
