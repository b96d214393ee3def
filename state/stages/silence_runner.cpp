// The stage runner for `silence`: passes each row, and adds an alarm row when a key falls silent.

#include "state/kinds/silence.hpp"
#include "state/stages/timed_runner.hpp"

namespace stillwell::detail {
namespace {

class SilenceRunner final : public TimedRunner {
 public:
  SilenceRunner(const Context& context, std::size_t index)
      : TimedRunner(context, index, nullptr),
        keys_(&dynamic_cast<SilenceStates&>(states())),
        passed_(*context.plan, context.working->schemas, index, index + 1) {}

  /// An edit or a job change may have moved the deadline.
  void loaded(Slot slot) override {
    const RowBuffer& timers = (*buffers_)[slot];
    if (timers.size() != 1 || keys_->is_blank(slot) || timers.time(0) == deadline_of(slot)) return;
    buffers_->retime(slot, deadline_of(slot));
    context_.working->tables.note_changed({&slot, 1});
  }

 protected:
  void process(RowBatch& batch, const KeyFlush* key_flush) override {
    batch_ = &batch;
    passed_.clear();
    alarms_.clear();
    resumed_.clear();
    gaps_.clear();
    for (copied_ = row_ = 0; row_ < batch.size; ++row_) {
      agenda().tick_until(batch.causes[row_]);
      if (batch.is_selected(row_)) {
        take_row(batch);
      } else {
        output({}, {}, kMissing);
      }
    }
    after_rows(key_flush);
    if (passed_.size() > 0) {
      copy_rows();
      passed_.view(batch);
    }
    batch.columns.insert(batch.columns.end(), {Column{std::span{std::as_const(alarms_)}},
                                               Column{std::span{std::as_const(resumed_)}},
                                               Column{std::span{std::as_const(gaps_)}}});
  }

  void fire(Slot slot, std::uint32_t cause, std::uint64_t sequence,
            std::int64_t /*count*/) override {
    SilenceStates::State& state = (*keys_)[slot];
    if (state.last != kNoTime && !std::exchange(state.alarmed, true)) {
      if (const auto origin = origins_.issue(*context_.attempt, cause)) {
        const Time time = later(state.last, keys_->after);
        copy_rows();
        passed_.push(slot, cause, *origin, time,
                     row_of_timer(record_in((*buffers_)[slot].row(0)), time, sequence));
        output(true, false, seconds(keys_->after));
      }
    }
    buffers_->erase(slot, 0);
  }

 private:
  static double seconds(Duration span) { return std::chrono::duration<double>{span}.count(); }

  /// A gap of exactly `after` is no silence, so that a key may report at that interval.
  Time deadline_of(Slot slot) {
    return later(later((*keys_)[slot].last, keys_->after), Duration{1});
  }

  void take_row(const RowBatch& batch) {
    const Slot slot = batch.slots[row_];
    const Time time = batch.times[row_];
    fire_before_row(slot, batch.causes[row_], time, Record::read(batch.records[row_]).sequence);
    SilenceStates::State& state = (*keys_)[slot];
    output(false, state.alarmed,
           state.last == kNoTime ? kMissing : seconds(distance(state.last, time)));
    state = {std::max(state.last, time), false};
    set_only_timer(slot, deadline_of(slot), batch.records[row_]);
    after_row(batch, row_);
  }

  void output(Flag alarm, Flag resumed, double gap) {
    alarms_.push_back(alarm);
    resumed_.push_back(resumed);
    gaps_.push_back(gap);
  }

  /// Rows are copied only if an alarm comes between them.
  void copy_rows() {
    if (row_ > copied_) passed_.append(batch_->slice(copied_, row_ - copied_));
    copied_ = row_;
  }

  SilenceStates* keys_;
  OwnedRowBatch passed_;
  std::vector<Flag> alarms_;
  std::vector<Flag> resumed_;
  std::vector<double> gaps_;

  // The current batch, its next row, and how many of its rows are in `passed_`.
  const RowBatch* batch_ = nullptr;
  std::size_t row_ = 0;
  std::size_t copied_ = 0;
};

}  // namespace

std::unique_ptr<StageRunner> make_silence_runner(const Context& context, std::size_t index) {
  return std::make_unique<SilenceRunner>(context, index);
}

}  // namespace stillwell::detail
