#pragma once

#include <span>
#include <vector>

#include "state/engine/row_batch.hpp"
#include "state/keyed/working_state.hpp"

namespace stillwell::detail {

/// What it takes to undo rows: a copy of each key from before its first row of an epoch, and the
/// rows since. A key is undone by loading the copy and taking those rows again.
///
/// Copying every state for every batch would make a large state costly even though nothing throws.
/// So an epoch lasts until its copies are cheap beside its rows.
class UndoLog {
 public:
  UndoLog(const Plan& plan, WorkingState& working);

  /// These keys are about to change. Those in `created` did not exist before.
  void protect(std::span<const Slot> slots, std::span<const Slot> created);
  /// Adds the rows that changed them. False if the epoch should end instead.
  [[nodiscard]] bool extend(const RowBatch& batch);

  /// Takes the keys back to the start of the epoch, and gives their rows since. Keys that were new
  /// at the last `protect` are erased.
  void rewind(std::span<const Slot> slots, OwnedRowBatch& rows);
  /// The same for every key of the epoch, with no rows to take again.
  void rewind_all();
  /// Ends the epoch.
  void clear();

 private:
  void copy(std::size_t part, std::span<const Slot> slots);
  void restore(const SlotSet& wanted, std::size_t first_erased);

  KeyedTables* tables_;
  SlotSet touched_;
  /// The keys that were copied, and for each part of the tables their copies, in that order.
  std::vector<Slot> copied_;
  std::vector<Buffer> copies_;
  OutputArchive archive_;
  std::vector<Slot> created_;
  /// Of `created_`, how many came before the last `protect`.
  std::size_t created_before_ = 0;
  OwnedRowBatch log_;
};

}  // namespace stillwell::detail
