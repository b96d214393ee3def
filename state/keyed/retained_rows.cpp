#include "state/keyed/retained_rows.hpp"

#include <algorithm>
#include <utility>

namespace stillwell::detail {

const RetainedRows::Entry* RetainedRows::find(const std::string& name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second;
}

void RetainedRows::add(const std::string& name, const Entry& more) {
  const auto [found, is_new] = entries_.try_emplace(name);
  if (!is_new && more.count == 0) return;
  Entry& entry = found->second;
  if (is_new) {
    entry.serial = next_serial_++;
    order_.push_back(&*found);
  }
  entry.rows += more.rows;
  entry.count += more.count;
  rows_ += more.count;
  if (tracked_) changed_.insert(name);
}

void RetainedRows::keep_newest(std::size_t count) {
  for (; order_.size() > count; order_.pop_front()) {
    const auto oldest = entries_.find(order_.front()->first);
    rows_ -= oldest->second.count;
    if (tracked_) changed_.insert(oldest->first);
    entries_.erase(oldest);
  }
}

void RetainedRows::take_changes(std::vector<Changes>& changes) {
  if (changed_.empty()) return;
  Changes& changed = changes.emplace_back(bucket_);
  Buffer bytes;
  for (const std::string& name : std::exchange(changed_, {})) {
    const Entry* const entry = find(name);
    if (entry == nullptr) {
      changed.erase(name);
      continue;
    }
    bytes.clear();
    append_length(bytes, entry->serial);
    append_length(bytes, entry->count);
    bytes.append(entry->rows);
    changed.put(name, bytes.view());
  }
}

void RetainedRows::load(const Snapshot& snapshot) {
  snapshot.scan(bucket_, [&](std::string_view name, std::string_view bytes) {
    ByteReader in{bytes};
    const std::uint64_t serial = in.take_length();
    const std::uint64_t count = in.take_length();
    order_.push_back(
        &*entries_.emplace(name, Entry{std::string{in.take_rest()}, count, serial}).first);
    rows_ += count;
    next_serial_ = std::max(next_serial_, serial + 1);
  });
  std::ranges::sort(order_, {}, [](const auto* entry) { return entry->second.serial; });
}

}  // namespace stillwell::detail
