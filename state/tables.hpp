#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "state/binder.hpp"
#include "stillwell/core/key_index.hpp"
#include "stillwell/state/store.hpp"

namespace stillwell::detail {

/// The working state: one index of keys, and for each stage a dense array of states.
class Tables {
 public:
  /// Only `durable` tables remember which keys have changed.
  Tables(const Job& job, const Plan& plan, bool durable);

  /// Runs the stages over rows `begin` to `end`, which must all be good, and writes their results
  /// from row `at` of `outputs`. Returns how many of them stepped back in time.
  std::size_t update(const TypedRows& rows, std::size_t begin, std::size_t end,
                     std::span<OwnedColumn> outputs, std::size_t at);

  /// Adds the states that have changed since the last call.
  void take_changes(std::vector<Changes>& changes);
  void load(const Snapshot& snapshot);

  [[nodiscard]] std::size_t keys() const { return index_.size(); }
  /// A key's states by stage, or null.
  [[nodiscard]] Value show(std::string_view key) const;

 private:
  const Slot* find_slots(const Keys& keys, std::size_t begin, std::size_t count);
  void fit_to_index();
  void note_changed();

  const Job* job_;
  const Plan* plan_;
  bool durable_;
  bool needs_time_ = false;
  KeyIndex index_;
  std::vector<std::unique_ptr<StateArray>> states_;
  /// One bit for each slot.
  std::vector<std::uint64_t> changed_;
  std::size_t changed_count_ = 0;

  // Scratch for one batch.
  std::vector<Slot> slots_;
  std::vector<std::uint8_t> stepped_back_;
  std::vector<const double*> numbers_;
  std::vector<void*> cells_;
  std::vector<std::vector<double>> flags_as_numbers_;
};

}  // namespace stillwell::detail
