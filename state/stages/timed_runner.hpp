#pragma once

#include <optional>

#include "state/stages/agenda.hpp"
#include "state/stages/stage_runner.hpp"

namespace stillwell::detail {

/// A stage that may have timers, and emits rows when they fire. A timer is stored as the row that
/// set it, under the timer's time.
class TimedRunner : public StageRunner {
 protected:
  TimedRunner(const Context& context, std::size_t index, const StageRunner* first);

  /// Handles the key's earliest timer. `sequence` is for the rows that it emits, and `count` is as
  /// in `Agenda::Fire`.
  virtual void fire(Slot slot, std::uint32_t cause, std::uint64_t sequence, std::int64_t count) = 0;

  /// Only for a stage that has timers.
  Agenda& agenda() { return *agenda_; }
  /// Fires a key's timers up to `time`, whatever earlier stages hold.
  void fire_before_row(Slot slot, std::uint32_t cause, Time time, std::uint64_t sequence);
  /// Call after each row that the stage takes.
  void after_row(const RowBatch& batch, std::size_t row) {
    if (batch.owners != nullptr)
      agenda().follow(batch.slots[row], batch.owners[row], batch.causes[row]);
  }
  /// Call after a batch's rows. Runs the remaining ticks, and fires the timers that an `Expiry` or
  /// an `Advance` makes due.
  void after_rows(const KeyFlush* key_flush);

  /// Replaces the key's timers with one, for the row of `record`. `added` are its stored cells.
  void set_only_timer(Slot slot, Time time, std::string_view record, std::string_view added = {});
  /// Builds the row that a timer emits, in the form of `RowBatch::write_row`. It has `time`, and of
  /// the row that set the timer only the keys and the private columns.
  std::string_view row_of_timer(std::string_view setter, Time time, std::uint64_t sequence);

  RowOriginCounter origins_;

 private:
  std::unique_ptr<Agenda> agenda_;
  /// For each column of the schema `kept_schema_`, whether a timer's row keeps its cell.
  std::vector<bool> is_kept_;
  const RowSchema* kept_schema_ = nullptr;
  Buffer record_;
  Buffer bytes_;
};

std::unique_ptr<StageRunner> make_map_runner(const Context& context, std::size_t index,
                                             const StageRunner* first);
std::unique_ptr<StageRunner> make_window_runner(const Context& context, std::size_t index);
std::unique_ptr<StageRunner> make_forgetting_runner(const Context& context, std::size_t index);
std::unique_ptr<StageRunner> make_silence_runner(const Context& context, std::size_t index);

}  // namespace stillwell::detail
