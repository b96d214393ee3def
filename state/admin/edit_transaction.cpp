#include "state/admin/edit_transaction.hpp"

#include <algorithm>

#include "state/format/escapes.hpp"
#include "state/format/key_times.hpp"
#include "state/store/relation.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {

const std::optional<std::string>* EditTransaction::find(const EntryKey& wanted) const {
  const auto entries = changes_.find(wanted.bucket);
  if (entries == changes_.end()) return nullptr;
  const auto found = entries->second.find(wanted.key);
  return found == entries->second.end() ? nullptr : &found->second;
}

std::optional<std::string> EditTransaction::get(std::uint32_t table, std::string_view key) const {
  const EntryKey wanted = entry_key(table, key);
  const std::optional<std::string>* const changed = find(wanted);
  return changed != nullptr ? *changed : read_entry(*base_, wanted);
}

void EditTransaction::set(std::uint32_t table, std::string_view key,
                          std::optional<std::string> bytes) {
  changes_[entry_key(table, key).bucket].insert_or_assign(std::string{key}, std::move(bytes));
}

std::int64_t EditTransaction::prune_empty_keys(std::vector<StoredTable> parts) {
  constexpr std::size_t kKeysPerRead = 4096;
  std::erase_if(parts, [](const StoredTable& part) { return part.is_lookup; });
  std::ranges::sort(noted_keys_);
  noted_keys_.erase(std::ranges::unique(noted_keys_).begin(), noted_keys_.end());
  std::int64_t grown = 0;
  for (std::span<const std::string> rest{noted_keys_}; !rest.empty();) {
    const auto keys = rest.first(std::min(rest.size(), kKeysPerRead));
    rest = rest.subspan(keys.size());
    std::vector<EntryKey> wanted;
    for (const std::string& key : keys) {
      for (const StoredTable& part : parts) wanted.push_back(entry_key(part.table, key));
    }
    std::vector<std::optional<std::string>> before(wanted.size());
    base_->get(wanted, [&](std::size_t i, std::string_view bytes) { before[i] = bytes; });
    for (std::size_t i = 0; i < keys.size(); ++i) {
      grown +=
          settle_key(keys[i], parts, std::span{before}.subspan(i * parts.size(), parts.size()));
    }
  }
  noted_keys_.clear();
  return grown;
}

std::int64_t EditTransaction::settle_key(std::string_view key,
                                         const std::vector<StoredTable>& parts,
                                         std::span<const std::optional<std::string>> before) {
  const bool was = std::ranges::any_of(before, [](const auto& bytes) { return bytes.has_value(); });
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::optional<std::string>* const changed = find(entry_key(parts[i].table, key));
    const std::optional<std::string>& now = changed != nullptr ? *changed : before[i];
    if (!now || parts[i].kind == StoredTable::Kind::Times) continue;
    if (!parts[i].is_buffer() || for_each_held(*now) > 0) return was ? 0 : 1;
  }
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (before[i] || find(entry_key(parts[i].table, key)) != nullptr) {
      set(parts[i].table, key, std::nullopt);
    }
  }
  return was ? -1 : 0;
}

void EditTransaction::start_expiry(std::string_view key) {
  if (!clock_) clock_ = read_meta(*base_, kProgressEntry)["clock"];
  if (!clock_->is<Time>() || get(kKeyTimesTable, key)) return;
  set(kKeyTimesTable, key, KeyTimes{.mark = std::get<Time>(clock_->variant())}.bytes());
}

void EditTransaction::wake(std::string_view key) {
  KeyDeadline deadline{.due = kNoTime + Duration{1}};
  if (const auto old = get(kDeadlinesTable, key)) {
    deadline.behind = ByteReader{*old}.take_as<Duration>();
  }
  OutputArchive archive;
  archive(deadline);
  set(kDeadlinesTable, key, std::string{archive.bytes.view()});
}

std::vector<Changes> EditTransaction::finish(const Value& progress, std::string_view kind,
                                             std::string_view statement, const Value& changed) {
  constexpr std::size_t kMaxStatementBytes = 16'384;
  const std::string commit = std::to_string(base_->commit() + 1);
  const std::vector<Value> edit{commit, wall_clock(), kind,
                                json::escape_bytes(cut(statement, kMaxStatementBytes)), changed};
  set(kEditsBucket.table, commit, edits_relation()->bytes_of(edit));
  set(kMetaBucket.table, kProgressEntry, encode_value(progress));

  std::vector<Changes> all;
  for (; !changes_.empty(); changes_.erase(changes_.begin())) {
    Changes& changes = all.emplace_back(changes_.begin()->first);
    for (const auto& [key, bytes] : changes_.begin()->second) changes.add({key, bytes});
  }
  return all;
}

}  // namespace stillwell::detail
