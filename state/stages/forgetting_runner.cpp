// The stage runner for an operator that keeps rows for a limited time. Each key has one timer, at
// which the operator forgets what is due, so a key that has gone quiet keeps nothing either.

#include "state/stages/timed_runner.hpp"

namespace stillwell::detail {
namespace {

class ForgettingRunner final : public TimedRunner {
 public:
  ForgettingRunner(const Context& context, std::size_t index)
      : TimedRunner(context, index, nullptr),
        result_(stage_->outputs()),
        results_(stage_->outputs()) {}

  /// An edit, or a change of the job, may have made something due earlier.
  void loaded(Slot slot) override {
    if ((*buffers_)[slot].empty()) return;
    const Time due = states().forget_until(slot, kNoTime);
    if (due == kNoTime || due >= (*buffers_)[slot].time(0)) return;
    buffers_->retime(slot, due);
    context_.working->tables.note_changed({&slot, 1});
  }

 protected:
  void process(RowBatch& batch, const KeyFlush* key_flush) override {
    results_.clear();
    const BatchInput all = batch.size > 0 ? operands_.read(batch) : BatchInput{};
    for (std::size_t row = 0; row < batch.size; ++row) {
      agenda().tick_until(batch.causes[row]);
      if (batch.is_selected(row)) {
        take_row(batch, all, row);
      } else {
        for (OwnedColumn& column : results_.columns) column.push({});
      }
    }
    after_rows(key_flush);
    for (const OwnedColumn& column : results_.columns) batch.columns.push_back(column.view());
  }

  void fire(Slot slot, std::uint32_t /*cause*/, std::uint64_t /*sequence*/,
            std::int64_t /*count*/) override {
    const Time next = states().forget_until(slot, (*buffers_)[slot].time(0));
    if (next == kNoTime) {
      buffers_->erase(slot, 0);
    } else {
      buffers_->retime(slot, next);
    }
  }

 private:
  void take_row(const RowBatch& batch, const BatchInput& all, std::size_t row) {
    const Slot slot = batch.slots[row];
    const Time time = batch.times[row];
    const std::uint64_t sequence = Record::read(batch.records[row]).sequence;
    fire_before_row(slot, batch.causes[row], time, sequence);
    cells_.clear();
    for (const Column& column : all.columns) cells_.push_back(column.slice(row, 1));
    try {
      states().compute({.rows = 1,
                        .slots = &slot,
                        .times = &time,
                        .zone = all.zone,
                        .columns = cells_,
                        .unmatched = &notes_.unmatched},
                       result_.columns);
    } catch (const InputError& error) {
      stop(error.what());
    }
    for (std::size_t i = 0; i < result_.columns.size(); ++i) {
      results_.columns[i].append(result_.columns[i].view());
    }
    // A timer that is already set is for an older row, and moves on when it fires.
    const Time due = (*buffers_)[slot].empty() ? states().forget_until(slot, time) : kNoTime;
    if (due != kNoTime) {
      buffers_->push_back(slot, due, row_of_timer(batch.records[row], time, sequence));
      agenda().changed(slot);
    }
    after_row(batch, row);
  }

  std::vector<Column> cells_;
  /// The outputs of one row, and of the batch.
  Emitted result_;
  Emitted results_;
};

}  // namespace

std::unique_ptr<StageRunner> make_forgetting_runner(const Context& context, std::size_t index) {
  return std::make_unique<ForgettingRunner>(context, index);
}

}  // namespace stillwell::detail
