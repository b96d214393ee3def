#include "state/stages/stage_runner.hpp"

#include "stillwell/core/text.hpp"

namespace stillwell::detail {

StageRunner::StageRunner(const Context& context, std::size_t index, const StageRunner* first)
    : context_(context),
      index_(index),
      planned_(&context.plan->stages[index]),
      stage_(&context.job->stages[index]),
      operands_(*context.plan, *planned_) {
  if (const auto& when = planned_->when) when_.emplace(*context.plan, *when);
  const Signature& signature = stage_->op.signature();
  if (signature.emit_mode == EmitMode::Lookup) return;  // `LookupTables` has its rows.
  if (stage_->by) own_keys_.emplace(context, index);
  if (first != nullptr) {
    own_states_ = first->states_->share();
    states_ = own_states_.get();
    if (first->buffers_ != nullptr) buffers_ = &first->buffers_->share();
    return;
  }
  KeyedTables& tables = context.working->tables;
  const std::uint32_t table = context.working->stage_tables[index];
  const std::string label = "stage " + quote(stage_->name);
  states_ = &tables.add(stage_->op.make_states(), table, label, stage_);
  if (signature.has_timers || signature.emit_mode == EmitMode::LookAhead) {
    buffers_ =
        &tables.add_buffers(signature.has_timers, table + 1, "what waits in " + label, stage_);
  }
}

// Workers' rows are merged by cause, which restores their order only if each cause has one key.
bool StageRunner::can_share() const {
  const Plan& plan = *context_.plan;
  if (plan.key.empty() || own_keys_) return false;
  if (states_ == nullptr) return true;
  if (stage_->op.signature().has_timers) return false;
  return (!plan.crosses_keys() || stage_->op.signature().emit_mode == EmitMode::Row) &&
         states_->share() != nullptr;
}

void StageRunner::select(const RowBatch& batch) {
  selected_.assign(batch.size, 1);
  if (batch.size == 0) return;
  if (when_) {
    const double* const results = when_->evaluate(batch);
    std::transform(results, results + batch.size, selected_.begin(), ConditionTest::is_true);
  }
  for (const std::size_t column : planned_->alarms) {
    for (std::size_t row = 0; row < batch.size; ++row) {
      if (batch.columns[column].cell(row) == Cell{true}) selected_[row] = 0;
    }
  }
}

void StageRunner::run(RowBatch& batch, const KeyFlush* key_flush) {
  if (key_flush != nullptr && (key_flush->only.value_or(index_) != index_ ||
                               !context_.working->tables.is_key_of(*stage_, key_flush->slot))) {
    key_flush = nullptr;
  }
  if (!when_ && !own_keys_ && planned_->alarms.empty()) {
    process(batch, key_flush);
    return;
  }
  select(batch);
  batch.selected = selected_.data();
  const Slot* const slots = batch.slots;
  RowList restarts;
  try {
    if (own_keys_ && batch.size > 0) restarts = own_keys_->enter(batch, selected_);
  } catch (const InputError& error) {
    stop(error.what());
  }
  process_in_parts(batch, restarts, key_flush);
  batch.selected = nullptr;
  batch.owners = nullptr;
  if (own_keys_ && stage_->op.signature().emit_mode == EmitMode::Row) {
    batch.slots = slots;
  } else if (own_keys_ && planned_->restores_key && batch.size > 0) {
    own_keys_->leave(batch);
  }
}

/// Flushes and resets the key of each row in `restarts`, before that row.
void StageRunner::process_in_parts(RowBatch& batch, RowList restarts, const KeyFlush* key_flush) {
  if (restarts.empty()) {
    process(batch, key_flush);
    return;
  }
  OwnedRowBatch& joined =
      joined_.emplace(*context_.plan, context_.working->schemas, index_ + 1, index_ + 1);
  std::size_t begin = 0;
  const auto process_until = [&](std::size_t end, const KeyFlush* flush) {
    RowBatch part = batch.slice(begin, end - begin);
    process(part, flush);
    joined.append(part);
    begin = end;
  };
  for (const std::uint32_t row : restarts) {
    const KeyFlush expiry{KeyFlush::Reason::Expiry, batch.slots[row], batch.causes[row],
                          batch.times[row],
                          batch.records != nullptr ? Record::read(batch.records[row]).sequence : 0};
    process_until(row, &expiry);
    expire(expiry.slot);
    ++context_.working->progress.counters.keys_expired;
  }
  process_until(batch.size, key_flush);
  joined.view(batch);
}

void StageRunner::stop(const std::string& reason) const {
  throw InputError("stage " + quote(stage_->name) + ": " + reason + ". Nothing more was committed");
}

}  // namespace stillwell::detail
