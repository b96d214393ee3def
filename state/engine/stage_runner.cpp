#include "state/engine/stage_runner.hpp"

#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

/// Runs an operator that gives each row's result immediately, as added columns.
class RowRunner final : public StageRunner {
 public:
  RowRunner(const Context& context, std::size_t index, const StageRunner* first)
      : StageRunner(context, index, first) {
    for (const OutputColumn& output : stage_->outputs()) outputs_.emplace_back(output.type);
  }

  void run(RowBatch& batch, const KeyFlush* /*key_flush*/) override {
    cells_.clear();
    for (OwnedColumn& column : outputs_) {
      column.resize(batch.size);
      cells_.push_back(column.at(0));
      batch.columns.push_back(column.view());
    }
    if (batch.size == 0) return;
    BatchInput input = input_of(batch);
    if (context_.plan->key.empty()) input.slots = nullptr;  // A lone state can stay in registers.
    try {
      states().update(input, cells_);
    } catch (const InputError& error) {
      stop(error.what());
    }
  }

 private:
  std::vector<OwnedColumn> outputs_;
  std::vector<void*> cells_;
};

/// Runs a look-ahead operator. Each row is buffered until its result is ready.
class LookAheadRunner final : public StageRunner {
 public:
  LookAheadRunner(const Context& context, std::size_t index, const StageRunner* first)
      : StageRunner(context, index, first),
        origins_(static_cast<std::int32_t>(index)),
        emitted_(stage_->outputs()),
        results_(stage_->outputs()),
        released_(*context.plan, context.working->schemas, index, index + 1) {}

  void run(RowBatch& batch, const KeyFlush* key_flush) override {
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
      states().feed(input_of(part), emitted_);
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

StageRunner::StageRunner(const Context& context, std::size_t index, const StageRunner* first)
    : context_(context),
      index_(index),
      stage_(&context.job->stages[index]),
      converted_(context.plan->stages[index].operands.size()) {
  if (first != nullptr) {
    shared_states_ = first->states_->share();
    states_ = shared_states_.get();
    if (first->buffers_ != nullptr) buffers_ = &first->buffers_->share();
    return;
  }
  KeyedTables& tables = context.working->tables;
  const std::uint32_t table = context.working->stage_tables[index];
  const std::string label = "stage " + quote(stage_->name);
  const Signature& signature = stage_->op.signature();
  states_ = &tables.add(stage_->op.make_states(), table, label);
  if (signature.has_timers || signature.emit_mode == EmitMode::LookAhead) {
    buffers_ = &tables.add_buffers(signature.has_timers, table + 1, "what waits in " + label);
  }
}

BatchInput StageRunner::input_of(const RowBatch& batch) {
  const Signature& signature = stage_->op.signature();
  const std::vector<std::size_t>& operands = context_.plan->stages[index_].operands;
  BatchInput input{.rows = batch.size,
                   .slots = batch.slots,
                   .times = batch.times,
                   .zone = context_.plan->time_parser.zone()};
  if (signature.input != InputKind::Scalar) {
    Problems none;
    numbers_.clear();
    for (const std::size_t column_index : operands) {
      numbers_.push_back(
          read_numbers(batch.columns[column_index], {}, converted_[numbers_.size()], none));
    }
    input.numbers = numbers_;
    return input;
  }
  const std::size_t column_index = operands.front();
  input.scalars = read_scalars(batch.columns[column_index], scalars_, digits_);
  if (column_index < context_.plan->input_columns) {
    const auto texts =
        std::get<std::span<const std::string_view>>(batch.columns[column_index + 1].cells);
    for (std::size_t i = 0; i < texts.size(); ++i) scalars_[i].text = texts[i];
  }
  return input;
}

void StageRunner::stop(const std::string& reason) const {
  throw InputError("stage " + quote(stage_->name) + ": " + reason + ". Nothing more was committed");
}

std::unique_ptr<StageRunner> make_runner(const Context& context, std::size_t index,
                                         const StageRunner* first) {
  const EmitMode emit_mode = context.job->stages[index].op.signature().emit_mode;
  if (emit_mode == EmitMode::Map) return make_map_runner(context, index, first);
  if (emit_mode == EmitMode::LookAhead)
    return std::make_unique<LookAheadRunner>(context, index, first);
  return std::make_unique<RowRunner>(context, index, first);
}

}  // namespace stillwell::detail
