#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "state/rows/operands.hpp"
#include "state/stages/context.hpp"
#include "state/stages/stage_keys.hpp"

namespace stillwell::detail {

/// Runs one stage on one worker. It modifies only the keys of the rows that it is given.
class StageRunner {
 public:
  /// The results of one `run`, to be merged into the working state. `Stats` explains the counts.
  struct Notes {
    std::uint64_t rows_in = 0;
    std::uint64_t rows_out = 0;
    std::uint64_t after_drain = 0;
    std::uint64_t unmatched = 0;
    std::vector<Slot> cleared;
  };

  StageRunner(const StageRunner&) = delete;
  StageRunner& operator=(const StageRunner&) = delete;
  virtual ~StageRunner() = default;

  /// Replaces `batch` with the stage's output, which is valid until the next call. `key_flush`, if
  /// not null, is applied after the batch's rows.
  void run(RowBatch& batch, const KeyFlush* key_flush);
  /// Makes a key start afresh, after its `Expiry` flush.
  virtual void expire(Slot slot) { states_->reset(slot); }
  /// Called for each key that is loaded from the store.
  virtual void loaded(Slot /*slot*/) {}

  /// Whether other workers may have runners for this stage.
  [[nodiscard]] bool can_share() const;
  /// The stage's waiting rows or its timers, or null if it has neither.
  [[nodiscard]] const RowBuffers* buffers() const { return buffers_; }
  /// Null for a lookup.
  [[nodiscard]] const StateArray* find_states() const { return states_; }
  [[nodiscard]] Notes& notes() { return notes_; }

 protected:
  StageRunner(const Context& context, std::size_t index, const StageRunner* first);

  [[nodiscard]] StateArray& states() const {
    if (states_ == nullptr) throw std::logic_error("A lookup has no states");
    return *states_;
  }
  /// As `run`. The batch has the stage's own slots, and says which rows are `selected`.
  virtual void process(RowBatch& batch, const KeyFlush* key_flush) = 0;
  /// Throws the `InputError` for a limit that stops the run, with the stage's name.
  [[noreturn]] void stop(const std::string& reason) const;

  Context context_;
  std::size_t index_;
  const Plan::StagePlan* planned_;
  const Stage* stage_;
  Operands operands_;
  RowBuffers* buffers_ = nullptr;
  Notes notes_;

 private:
  void select(const RowBatch& batch);
  void process_in_parts(RowBatch& batch, RowList restarts, const KeyFlush* key_flush);

  std::unique_ptr<StateArray> own_states_;
  StateArray* states_ = nullptr;
  std::optional<ConditionTest> when_;
  std::vector<std::uint8_t> selected_;
  /// Only for a stage with its own key.
  std::optional<StageKeys> own_keys_;
  std::optional<OwnedRowBatch> joined_;
};

}  // namespace stillwell::detail
