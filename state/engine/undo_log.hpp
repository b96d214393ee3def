#pragma once

#include <span>
#include <vector>

#include "state/keyed/working_state.hpp"
#include "state/rows/row_batch.hpp"

namespace stillwell::detail {

/// Records how to undo rows: a copy of each key from before its first row in the current epoch, and
/// the rows since then. A key is undone by restoring its copy and replaying those rows.
///
/// Copying every state for every batch would make large states slow even if nothing throws, so an
/// epoch lasts until the cost of its copies is amortised over its rows.
class UndoLog {
 public:
  UndoLog(const Plan& plan, WorkingState& working);

  /// Copies the keys in `slots`, which are about to change. The keys in `created` are new.
  void protect(std::span<const Slot> slots, std::span<const Slot> created);
  /// Logs the rows that changed the protected keys. Returns false if the epoch should end instead.
  [[nodiscard]] bool extend(const RowBatch& batch);

  /// Restores the keys to the start of the epoch, and appends their logged rows to `rows` for
  /// replay. Keys that were new at the last `protect` are erased.
  void rewind(std::span<const Slot> slots, OwnedRowBatch& rows);
  /// Restores every key to the start of the epoch, with no replay.
  void rewind_all();
  /// The keys that existed before the epoch, and have been protected in it.
  [[nodiscard]] std::span<const Slot> copied() const { return copied_; }
  /// Ends the epoch.
  void clear();

 private:
  void copy(std::size_t part, std::span<const Slot> slots);
  void restore(const SlotSet& wanted, std::size_t first_erased);

  KeyedTables* tables_;
  SlotSet touched_;
  /// The copied keys and, for each part of the tables, their copies in the same order.
  std::vector<Slot> copied_;
  std::vector<Buffer> copies_;
  OutputArchive archive_;
  std::vector<Slot> created_;
  /// The size of `created_` before the last `protect`.
  std::size_t created_before_ = 0;
  OwnedRowBatch log_;
};

}  // namespace stillwell::detail
