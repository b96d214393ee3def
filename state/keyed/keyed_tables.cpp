#include "state/keyed/keyed_tables.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "core/data/checksum.hpp"
#include "state/format/layout.hpp"

namespace stillwell::detail {

KeyedTables::KeyedTables(const Job& job, bool tracked)
    : job_(&job), tracked_(tracked), spaces_{KeySpace{job.key}} {
  for (const Stage& stage : job.stages) {
    if (stage.by) spaces_.push_back(key_space(job, stage));
  }
}

std::optional<std::size_t> KeyedTables::space_index(const Stage* stage) const {
  if (stage == nullptr) return std::nullopt;
  if (!stage->by) return 0;
  return std::ranges::find(spaces_, stage->name, &KeySpace::stage) - spaces_.begin();
}

bool KeyedTables::is_before(Slot a, Slot b) const {
  KeyIndex::Digits first{};
  KeyIndex::Digits second{};
  return index_.text(a, first) < index_.text(b, second);
}

bool KeyedTables::is_key_of(const Stage& stage, Slot slot) const {
  KeyIndex::Digits digits{};
  return spaces_.size() == 1 || space_index(&stage) == space_index(index_.text(slot, digits));
}

RowBuffers& KeyedTables::add_buffers(bool of_timers, std::uint32_t table, std::string label,
                                     const Stage* stage) {
  return *(of_timers ? timers_ : held_)
              .emplace_back(&add(std::make_unique<RowBuffers>(), table, std::move(label), stage));
}

bool KeyedTables::is_buffer(std::size_t part, bool or_timers) const {
  const SlotArray* const array = parts_[part].array.get();
  return std::ranges::count(held_, array) > 0 ||
         (or_timers && std::ranges::count(timers_, array) > 0);
}

void KeyedTables::assign_shard(Slot slot) {
  KeyIndex::Digits digits{};
  if (slot >= hashes_.size()) hashes_.resize(index_.size());
  hashes_[slot] = static_cast<std::uint32_t>(hash_bytes(index_.text(slot, digits)));
}

void KeyedTables::fit_to_index() {
  if (std::exchange(fitted_, index_.size()) == index_.size()) return;
  for (const Part& part : parts_) part.array->resize(fitted_);
  if (!tracked_) return;
  for (SlotSet* set : {&changed_, &unstored_, &committing_, &recent_}) set->resize(fitted_);
}

void KeyedTables::note_changed(std::span<const Slot> slots) {
  if (!tracked_ || changed_count_ == index_.size()) return;
  std::size_t count = changed_count_;
  for (const Slot slot : slots) {
    if (changed_.insert(slot)) ++count;
  }
  changed_count_ = count;
}

Slot KeyedTables::admit(std::string_view key) {
  lookahead_.pause();
  const Slot slot = index_.intern(key);
  assign_shard(slot);
  fit_to_index();
  return slot;
}

void KeyedTables::drop(Slot slot) {
  if (tracked_) unstored_.erase(slot);
  reset(slot);
  lookahead_.stop();
  index_.erase(slot);
}

void KeyedTables::erase(Slot slot) {
  KeyIndex::Digits digits{};
  if (tracked_ && !unstored_.contains(slot)) erased_.emplace(index_.text(slot, digits));
  drop(slot);
}

void KeyedTables::erase_blank_keys() {
  KeyIndex::Digits digits{};
  for (const Slot slot : cleared_) {
    if (!index_.is_used(slot)) continue;
    const std::size_t space = space_index(index_.text(slot, digits));
    const auto is_blank = [&](const Part& part) {
      return !part.has(space) || part.array->is_blank(slot);
    };
    if (std::ranges::all_of(parts_, is_blank)) erase(slot);
  }
  cleared_.clear();
}

std::string_view KeyedTables::save(std::size_t part, Slot slot, OutputArchive& archive) const {
  archive.bytes.clear();
  try {
    parts_[part].array->save(slot, archive);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}, {}: {}", parts_[part].label, describe(slot), error.what()));
  }
  return archive.bytes.view();
}

void KeyedTables::load(std::size_t part, Slot slot, std::string_view bytes) {
  if (tracked_) unstored_.erase(slot);
  try {
    parts_[part].array->load_bytes(slot, bytes);
  } catch (const StoreError& error) {
    throw StoreError(fmt::format("{}, {}: {}", parts_[part].label, describe(slot), error.what()));
  }
}

KeyCounts KeyedTables::counts() const {
  KeyCounts counts{index_.keys()};
  for (const RowBuffers* buffers : held_) counts.held += buffers->rows();
  for (const RowBuffers* buffers : timers_) counts.timers += buffers->rows();
  return counts;
}

KeyCounts KeyedTables::counts(Slot slot) const {
  KeyCounts counts{1};
  for (const RowBuffers* buffers : held_) counts.held += (*buffers)[slot].size();
  for (const RowBuffers* buffers : timers_) counts.timers += (*buffers)[slot].size();
  return counts;
}

std::size_t KeyedTables::memory(Slot slot) {
  std::size_t bytes = index_.memory(slot) + sizeof hashes_[slot];
  for (const Part& part : parts_) {
    try {
      bytes += part.array->memory(slot);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}, {}: {}", part.label, describe(slot), error.what()));
    }
  }
  return bytes;
}

void KeyedTables::reset(Slot slot) {
  for (const Part& part : parts_) part.array->reset(slot);
}

void KeyedTables::check_size(std::size_t index, Slot slot, std::size_t size) const {
  const Part& part = parts_[index];
  const std::int64_t limit = job_->max_state_size.value_or(Job::kLargestState);
  if (std::cmp_less_equal(size, limit) || !is_stage_table(part.table)) return;
  throw InputError(fmt::format(
      "{}, {}: the state has {} bytes, and max_state_size is {}. Nothing more was committed; keep "
      "less in the state, or raise the limit",
      part.label, describe(slot), size, limit));
}

/// Saves the changed keys of shards [first, end). `changes` is indexed by shard, then by part.
void KeyedTables::save_changed(std::uint32_t first, std::uint32_t end,
                               std::span<Changes> changes) const {
  constexpr std::size_t kSmallChange = 128;
  std::array<std::size_t, kShards> counts{};
  changed_.for_each([&](Slot slot) { ++counts[shard(slot)]; });
  OutputArchive archive;
  KeyIndex::Digits digits{};
  changed_.for_each([&](Slot slot) {
    if (shard(slot) < first || shard(slot) >= end || !index_.is_used(slot)) return;
    const std::string_view key = index_.text(slot, digits);
    const std::span<Changes> to = changes.subspan(shard(slot) * parts_.size());
    const std::size_t space = space_index(key);
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (!parts_[i].has(space)) continue;
      if (parts_[i].array->is_blank(slot)) {
        to[i].erase(key);
        continue;
      }
      const std::string_view bytes = save(i, slot, archive);
      check_size(i, slot, bytes.size());
      // Reserve once, assuming equal sizes: repeated growth would waste about 50% in heap holes.
      if (const std::size_t size = key.size() + bytes.size() + 4;
          to[i].bytes().empty() && size <= kSmallChange) {
        to[i].reserve(counts[shard(slot)] * size);
      }
      to[i].put(key, bytes);
    }
  });
}

void KeyedTables::take_changes(std::vector<Changes>& changes, ThreadPool* threads) {
  constexpr std::size_t kManyKeys = 256;
  if (changed_count_ == 0 && erased_.empty()) return;
  std::vector<Changes> all;
  all.reserve(kShards * parts_.size());
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    for (const Part& part : parts_) all.emplace_back(Bucket{part.table, shard});
  }
  if (threads != nullptr && changed_count_ >= kManyKeys) {
    const auto first = [&](std::size_t worker) {
      return static_cast<std::uint32_t>(worker * kShards / threads->size());
    };
    try {
      threads->run_on_all([&](std::size_t i) { save_changed(first(i), first(i + 1), all); });
    } catch (const Error&) {
      save_changed(0, kShards, all);  // Throws for the key that a serial run would name.
      throw;
    }
  } else {
    save_changed(0, kShards, all);
  }
  erasing_ = std::exchange(erased_, {});
  for (const std::string& key : erasing_) {
    if (index_.find(key)) continue;  // The key was recreated, and was saved above.
    const std::span<Changes> to = std::span{all}.subspan(shard_of(key) * parts_.size());
    const std::size_t space = space_index(key);
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (parts_[i].has(space)) to[i].erase(key);
    }
  }
  for (Changes& table : all) {
    if (!table.bytes().empty()) changes.push_back(std::move(table));
  }

  committing_count_ = std::exchange(changed_count_, 0);
  created_count_ = 0;
  if (job_->memory_limit) committing_ = changed_;
  changed_.clear();
  unstored_.clear();
}

void KeyedTables::committed() {
  erasing_.clear();
  if (std::exchange(committing_count_, 0) == 0 || !job_->memory_limit) return;
  committing_.for_each([&](Slot slot) { recent_.insert(slot); });
  committing_.clear();
}

bool KeyedTables::take_recent(Slot slot) {
  const bool is_recent = recent_.contains(slot);
  recent_.erase(slot);
  return is_recent;
}

std::vector<std::string> KeyedTables::key(Slot slot) const {
  KeyIndex::Digits digits{};
  const std::string_view text = index_.text(slot, digits);
  return space_of(spaces_, text).decode(text);
}

std::string KeyedTables::describe(Slot slot) const {
  KeyIndex::Digits digits{};
  const std::string_view text = index_.text(slot, digits);
  return space_of(spaces_, text).describe(text);
}

}  // namespace stillwell::detail
