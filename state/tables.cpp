#include "state/tables.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include <fmt/format.h>

#include "state/layout.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

Bucket bucket_of(std::size_t stage, std::uint32_t shard) {
  return {kFirstStageTable + static_cast<std::uint32_t>(stage), shard};
}

}  // namespace

Tables::Tables(const Job& job, const Plan& plan, bool durable)
    : job_(&job), plan_(&plan), durable_(durable), flags_as_numbers_(plan.outputs.size()) {
  for (const Stage& stage : job.stages) {
    states_.push_back(stage.op.make_states());
    needs_time_ |= stage.op.signature().needs_time;
  }
}

void Tables::fit_to_index() {
  for (const auto& states : states_) states->resize(index_.size());
  if (durable_) changed_.resize((index_.size() + 63) / 64);
}

void Tables::note_changed() {
  std::uint64_t* const changed = changed_.data();
  std::size_t count = changed_count_;
  for (const Slot slot : slots_) {
    // Testing first spares the usual case a store, which the next row might have to wait for.
    const std::uint64_t bit = std::uint64_t{1} << (slot % 64);
    if ((changed[slot / 64] & bit) != 0) continue;
    changed[slot / 64] |= bit;
    ++count;
  }
  changed_count_ = count;
}

const Slot* Tables::find_slots(const Keys& keys, std::size_t begin, std::size_t count) {
  const bool keyed = !std::holds_alternative<std::monostate>(keys);
  slots_.resize(keyed ? count : 1);
  std::visit(
      [&]<class T>(const T& cells) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          slots_[0] = index_.intern("");
        } else {
          index_.intern(cells.subspan(begin, count), slots_.data());
        }
      },
      keys);
  fit_to_index();
  if (durable_ && changed_count_ < index_.size()) note_changed();
  return keyed ? slots_.data() : nullptr;
}

std::size_t Tables::update(const TypedRows& rows, std::size_t begin, std::size_t end,
                           std::span<OwnedColumn> outputs, std::size_t at) {
  const std::size_t count = end - begin;
  BatchInput input{.rows = count, .slots = find_slots(rows.keys, begin, count)};
  if (needs_time_) {
    stepped_back_.assign(count, 0);
    input.times = rows.times + begin;
    input.stepped_back = stepped_back_.data();
  }

  Problems none;
  for (std::size_t stage = 0; stage < states_.size(); ++stage) {
    const Plan::Step& step = plan_->steps[stage];
    input.scalars = nullptr;
    numbers_.clear();
    for (const auto [index, added] : step.operands) {
      if (added) {
        numbers_.push_back(read_numbers(outputs[index].view().slice(at, count),
                                        plan_->outputs[index].name, flags_as_numbers_[index],
                                        none));
      } else if (step.takes_scalar) {
        input.scalars = rows.scalars[index] + begin;
      } else {
        numbers_.push_back(rows.numbers[index] + begin);
      }
    }
    input.numbers = numbers_;
    cells_.clear();
    for (OwnedColumn& column : outputs.subspan(step.first_output, step.outputs)) {
      cells_.push_back(column.at(at));
    }
    states_[stage]->update(input, cells_);
  }
  return static_cast<std::size_t>(std::ranges::count(stepped_back_, 1));
}

void Tables::take_changes(std::vector<Changes>& changes) {
  if (std::exchange(changed_count_, 0) == 0) return;
  constexpr std::size_t kNone = ~std::size_t{0};
  std::vector<std::size_t> first_of_shard(kShards, kNone);
  OutputArchive archive;
  KeyIndex::Digits digits{};
  for (std::size_t word = 0; word < changed_.size(); ++word) {
    for (auto bits = std::exchange(changed_[word], 0); bits != 0; bits &= bits - 1) {
      const auto slot = static_cast<Slot>(word * 64) + static_cast<Slot>(std::countr_zero(bits));
      const std::string_view key = index_.text(slot, digits);
      const std::uint32_t shard = shard_of(key);
      if (first_of_shard[shard] == kNone) {
        first_of_shard[shard] = changes.size();
        for (std::size_t stage = 0; stage < states_.size(); ++stage) {
          changes.emplace_back(bucket_of(stage, shard));
        }
      }
      for (std::size_t stage = 0; stage < states_.size(); ++stage) {
        archive.bytes.clear();
        states_[stage]->save(slot, archive);
        changes[first_of_shard[shard] + stage].put(key, archive.bytes.view());
      }
    }
  }
}

void Tables::load(const Snapshot& snapshot) {
  InputArchive archive;
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    for (std::size_t stage = 0; stage < states_.size(); ++stage) {
      snapshot.scan(bucket_of(stage, shard), [&](std::string_view key, std::string_view bytes) {
        const Slot slot = index_.intern(key);
        fit_to_index();
        archive.bytes = ByteReader{bytes};
        try {
          states_[stage]->load(slot, archive);
          archive.bytes.expect_end();
        } catch (const StoreError& error) {
          throw StoreError(fmt::format("stage {}, key {}: {}", quote(job_->stages[stage].name),
                                       quote(key), error.what()));
        }
      });
    }
  }
}

Value Tables::show(std::string_view key) const {
  Value shown;
  if (const auto slot = index_.find(key)) {
    for (std::size_t stage = 0; stage < states_.size(); ++stage) {
      shown.set(job_->stages[stage].name, states_[stage]->show(*slot));
    }
  }
  return shown;
}

}  // namespace stillwell::detail
