// The stage runners for operators and lookups. The other kinds of stage have files of their own.

#include "state/stages/runners.hpp"

#include "state/stages/timed_runner.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

/// Runs an operator that gives each row's result immediately, as added columns.
class RowRunner final : public StageRunner {
 public:
  RowRunner(const Context& context, std::size_t index, const StageRunner* first)
      : StageRunner(context, index, first),
        has_one_key_(context.plan->key.empty() && !context.plan->has_other_keys) {
    for (const OutputColumn& output : stage_->outputs()) {
      outputs_.emplace_back(output.type);
      spread_.emplace_back(output.type);
    }
  }

 protected:
  void process(RowBatch& batch, const KeyFlush* /*key_flush*/) override {
    if (batch.selected != nullptr) batch.list_selected(rows_);
    if (batch.selected == nullptr || rows_.size() == batch.size) {
      compute(batch.size > 0 ? operands_.read(batch) : BatchInput{});
      for (const OwnedColumn& column : outputs_) batch.columns.push_back(column.view());
      return;
    }
    slots_.clear();
    for (const std::uint32_t row : rows_) slots_.push_back(batch.slots[row]);
    compute(operands_.read(batch, rows_, slots_.data()));
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      spread(outputs_[i], {batch.selected, batch.size}, spread_[i]);
      batch.columns.push_back(spread_[i].view());
    }
  }

 private:
  void compute(BatchInput input) {
    if (input.rows == 0) {
      for (OwnedColumn& column : outputs_) column.clear();
      return;
    }
    if (has_one_key_) input.slots = nullptr;  // A lone state can stay in registers.
    try {
      states().compute(input, outputs_);
    } catch (const InputError& error) {
      stop(error.what());
    }
  }

  bool has_one_key_;
  std::vector<OwnedColumn> outputs_;
  /// If some rows skip the stage: the others, and the outputs for all rows.
  std::vector<std::uint32_t> rows_;
  std::vector<Slot> slots_;
  std::vector<OwnedColumn> spread_;
};

/// Adds the cells that a lookup's table has for each row's key.
class LookupRunner final : public StageRunner {
 public:
  LookupRunner(const Context& context, std::size_t index, const StageRunner* first)
      : StageRunner(context, index, first), keys_(*planned_), outputs_(stage_->outputs().size()) {}

  void expire(Slot /*slot*/) override {}

 protected:
  void process(RowBatch& batch, const KeyFlush* /*key_flush*/) override {
    const LookupRows& table = context_.working->lookups[index_];
    const KeyIndex& job_keys = context_.working->tables.index();
    std::span<const std::string_view> own;
    try {
      if (stage_->by && batch.size > 0) own = keys_.read(batch, {}, {});
    } catch (const InputError& error) {
      stop(error.what());
    }
    KeyIndex::Digits digits{};
    rows_.clear();
    for (std::size_t row = 0; row < batch.size; ++row) {
      const std::string_view key = own.empty() ? job_keys.text(batch.slots[row], digits) : own[row];
      rows_.push_back(batch.is_selected(row) ? table.find(key) : 0);
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      outputs_[i].clear();
      outputs_[i].append(table.columns()[i].view(), rows_);
      batch.columns.push_back(outputs_[i].view());
    }
  }

 private:
  StageKeyReader keys_;
  std::vector<std::uint32_t> rows_;
  std::vector<OwnedColumn> outputs_;
};

/// Runs a look-ahead operator. Each row is buffered until its result is ready.
class LookAheadRunner final : public StageRunner {
 public:
  LookAheadRunner(const Context& context, std::size_t index, const StageRunner* first)
      : StageRunner(context, index, first),
        origins_(static_cast<std::int32_t>(index)),
        emitted_(stage_->outputs()),
        results_(stage_->outputs()),
        released_(*context.plan, context.working->schemas, index, index + 1) {
    if (first != nullptr) return;
    context.holders->emplace_back([this](Slot slot, Time time) {
      const RowBuffer& held = (*buffers_)[slot];
      return held.empty() || held.time(0) >= time ? time : kNoTime;
    });
  }

 protected:
  void process(RowBatch& batch, const KeyFlush* key_flush) override {
    released_.clear();
    results_.clear();
    if (batch.size > 0) consume(batch);
    if (key_flush != nullptr && key_flush->reason != KeyFlush::Reason::Advance) {
      const bool waited = !(*buffers_)[key_flush->slot].empty();
      flush(key_flush->slot, key_flush->cause);
      const bool expired = key_flush->reason == KeyFlush::Reason::Expiry;
      if (waited || expired) buffers_->set_drained(key_flush->slot, !expired);
    }
    released_.view(batch);
    for (const OwnedColumn& column : results_.columns) batch.columns.push_back(column.view());
  }

 private:
  void consume(const RowBatch& part) {
    emitted_.clear();
    try {
      states().feed(operands_.read_selected(part), emitted_);
    } catch (const InputError& error) {
      stop(error.what());
    }
    std::uint32_t next = 0;
    for (std::size_t i = 0; i < part.size; ++i) {
      const Slot slot = part.slots[i];
      if (buffers_->set_drained(slot, false)) ++notes_.after_drain;
      row_.clear();
      part.write_row(row_, i, *context_.plan);
      buffers_->push_back(slot, part.times != nullptr ? part.times[i] : kNoTime, row_.view());
      for (; next < emitted_.size() && emitted_.causes[next] == i; ++next) {
        release(slot, part.causes[i], next);
      }
      if (std::cmp_greater((*buffers_)[slot].size(), context_.job->max_held)) {
        stop(context_.working->tables.describe(slot) +
             " has more rows waiting for their window than max_held. Shorten the window, or raise "
             "max_held");
      }
    }
    keep_results();
  }

  void flush(Slot slot, std::uint32_t cause) {
    emitted_.clear();
    states().flush(slot, emitted_);
    for (std::uint32_t i = 0; i < emitted_.size(); ++i) release(slot, cause, i);
    if (!(*buffers_)[slot].empty()) throw_mismatch(slot);
    keep_results();
  }

  void release(Slot slot, std::uint32_t cause, std::uint32_t result) {
    const RowBuffer& buffer = (*buffers_)[slot];
    if (buffer.empty()) throw_mismatch(slot);
    if (const auto origin = origins_.issue(*context_.attempt, cause)) {
      released_.push(slot, cause, *origin, buffer.time(0), buffer.row(0));
      kept_.push_back(result);
    }
    buffers_->erase(slot, 0);
  }

  void keep_results() {
    for (std::size_t i = 0; i < emitted_.columns.size(); ++i) {
      results_.columns[i].append(emitted_.columns[i].view(), kept_);
    }
    kept_.clear();
  }

  [[noreturn]] void throw_mismatch(Slot slot) const {
    throw StoreError("stage " + quote(stage_->name) + ", " +
                     context_.working->tables.describe(slot) +
                     ": the operator's results do not match the rows that are held for it");
  }

  RowOriginCounter origins_;
  Emitted emitted_;
  /// The indices in `emitted_` of the results whose rows are not skipped.
  std::vector<std::uint32_t> kept_;
  Emitted results_;
  OwnedRowBatch released_;
  Buffer row_;
};

}  // namespace

std::unique_ptr<StageRunner> make_runner(const Context& context, std::size_t index,
                                         const StageRunner* first) {
  switch (context.job->stages[index].op.signature().emit_mode) {
    case EmitMode::Row:
      if (!context.job->stages[index].op.signature().has_timers) break;
      return make_forgetting_runner(context, index);
    case EmitMode::LookAhead:
      return std::make_unique<LookAheadRunner>(context, index, first);
    case EmitMode::Map:
      return make_map_runner(context, index, first);
    case EmitMode::Window:
      return make_window_runner(context, index);
    case EmitMode::Silence:
      return make_silence_runner(context, index);
    case EmitMode::Lookup:
      return std::make_unique<LookupRunner>(context, index, first);
  }
  return std::make_unique<RowRunner>(context, index, first);
}

}  // namespace stillwell::detail
