#include "state/tables.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "state/layout.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {

Tables::Tables(const Job& job, bool tracked) : job_(&job), tracked_(tracked) {}

void Tables::fit_to_index() {
  if (std::exchange(fitted_, index_.size()) == index_.size()) return;
  for (const Part& part : parts_) part.array->resize(fitted_);
  if (tracked_) changed_.resize(fitted_);
}

void Tables::note_changed(std::span<const Slot> slots) {
  if (!tracked_ || changed_count_ == index_.size()) return;
  std::size_t count = changed_count_;
  for (const Slot slot : slots) {
    if (changed_.insert(slot)) ++count;
  }
  changed_count_ = count;
}

const Slot* Tables::find_slots(const Keys& keys, std::size_t begin, std::size_t count) {
  const bool keyed = !std::holds_alternative<std::monostate>(keys);
  if (slots_.size() < count) slots_.resize(count);
  std::visit(
      [&]<class T>(const T& cells) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          index_.intern("");  // The only key has slot 0.
        } else {
          index_.intern(cells.subspan(begin, count), slots_.data());
        }
      },
      keys);
  fit_to_index();
  note_changed({slots_.data(), keyed ? count : 1});
  return slots_.data();
}

void Tables::erase(Slot slot) {
  KeyIndex::Digits digits{};
  if (tracked_) erased_.emplace(index_.text(slot, digits));
  reset(slot);
  index_.erase(slot);
}

void Tables::erase_blank_keys() {
  for (const Slot slot : cleared_) {
    const auto is_blank = [&](const Part& part) { return part.array->is_blank(slot); };
    if (index_.is_used(slot) && std::ranges::all_of(parts_, is_blank)) erase(slot);
  }
  cleared_.clear();
}

std::string_view Tables::save(std::size_t part, Slot slot, OutputArchive& archive) const {
  archive.bytes.clear();
  try {
    parts_[part].array->save(slot, archive);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}, {}: {}", parts_[part].label, describe(slot), error.what()));
  }
  return archive.bytes.view();
}

void Tables::reset(Slot slot) {
  for (const Part& part : parts_) part.array->reset(slot);
}

void Tables::check_size(const Part& part, Slot slot, std::size_t size) const {
  const std::int64_t limit = job_->max_state_size.value_or(Job::kLargestState);
  if (std::cmp_less_equal(size, limit) || !is_stage_table(part.table)) return;
  throw InputError(fmt::format(
      "{}, {}: the state has {} bytes, and max_state_size is {}. Nothing more was committed; keep "
      "less in the state, or raise the limit",
      part.label, describe(slot), size, limit));
}

void Tables::take_changes(std::vector<Changes>& changes) {
  if (changed_count_ == 0 && erased_.empty()) return;
  constexpr std::size_t kNone = ~std::size_t{0};
  std::vector<std::size_t> first_of_shard(kShards, kNone);
  const auto changes_for = [&](std::string_view key) {
    const std::uint32_t shard = shard_of(key);
    if (first_of_shard[shard] == kNone) {
      first_of_shard[shard] = changes.size();
      for (const Part& part : parts_) changes.emplace_back(Bucket{part.table, shard});
    }
    return std::span{changes}.subspan(first_of_shard[shard], parts_.size());
  };

  OutputArchive archive;
  KeyIndex::Digits digits{};
  changed_count_ = 0;
  changed_.drain([&](Slot slot) {
    if (!index_.is_used(slot)) return;
    const std::string_view key = index_.text(slot, digits);
    const std::span<Changes> to = changes_for(key);
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (parts_[i].array->is_blank(slot)) {
        to[i].erase(key);
        continue;
      }
      const std::string_view bytes = save(i, slot, archive);
      check_size(parts_[i], slot, bytes.size());
      to[i].put(key, bytes);
    }
  });
  for (const std::string& key : std::exchange(erased_, {})) {
    if (index_.find(key)) continue;  // It came back, and was written above.
    for (Changes& table : changes_for(key)) table.erase(key);
  }
}

void Tables::load(const Snapshot& snapshot) {
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    for (const Part& part : parts_) {
      snapshot.scan({part.table, shard}, [&](std::string_view key, std::string_view bytes) {
        const Slot slot = index_.intern(key);
        fit_to_index();
        try {
          part.array->load_bytes(slot, bytes);
        } catch (const StoreError& error) {
          throw StoreError(fmt::format("{}, {}: {}", part.label, describe(slot), error.what()));
        }
      });
    }
  }
}

std::vector<std::string> Tables::key(Slot slot) const {
  KeyIndex::Digits digits{};
  return decode_key(job_->key.size(), index_.text(slot, digits));
}

std::string Tables::describe(Slot slot) const {
  std::vector<std::string> parts = key(slot);
  for (std::string& part : parts) part = quote(part);
  return parts.empty() ? "the only key" : fmt::format("key {}", fmt::join(parts, ", "));
}

}  // namespace stillwell::detail
