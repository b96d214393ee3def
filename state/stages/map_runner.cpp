// The stage runner for a stateful map: gives the handler access to rows, and runs its timers.

#include <ranges>

#include <fmt/format.h>

#include "state/format/json_row.hpp"
#include "state/stages/timed_runner.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/state/map.hpp"

namespace stillwell::detail {
namespace {

class MapRunner final : public TimedRunner, RowAccess {
 public:
  MapRunner(const Context& context, std::size_t index, const StageRunner* first)
      : TimedRunner(context, index, first),
        handlers_(&dynamic_cast<MapStates&>(states())),
        timers_(buffers_),
        emitted_(stage_->outputs()),
        passed_(*context.plan, context.working->schemas, index, index + 1),
        timer_row_(*context.plan, context.working->schemas, index, index) {}

 protected:
  void process(RowBatch& batch, const KeyFlush* key_flush) override {
    emitted_.clear();
    passed_.clear();
    if (timers_ != nullptr) {
      run_with_timers(batch, key_flush);
      passed_.view(batch);
    } else if (batch.size > 0) {
      call(batch, [&](MapBatch& map_batch) { map_selected(batch, map_batch); });
      if (emitted_.size() != batch.size || !is_consecutive_from(emitted_.causes, 0)) {
        passed_.append(batch, emitted_.causes);
        passed_.view(batch);
      }
    }
    for (const OwnedColumn& column : emitted_.columns) batch.columns.push_back(column.view());
  }

  void fire(Slot slot, std::uint32_t cause, std::uint64_t sequence, std::int64_t count) override {
    const RowBuffer& buffer = (*timers_)[slot];
    firing_ = buffer.time(0);
    if (count >= context_.job->max_held) {  // Timers that set timers could fill the memory.
      stop(context_.working->tables.describe(slot) + " has more than max_held timers due by " +
           format_time(firing_) + ". Raise max_held, or set max_ahead if a row's time is wrong");
    }
    const auto origin = origins_.issue(*context_.attempt, cause);
    timer_row_.clear();
    timer_row_.push(slot, cause, origin.value_or(RowOrigin{}), firing_,
                    row_of_timer(record_in(buffer.row(0)), firing_, sequence));
    timers_->erase(slot, 0);
    if (!origin) return;
    RowBatch row;
    timer_row_.view(row);
    call_one(row, [&](MapBatch& map_batch) { handlers_->fire(map_batch, emitted_); });
  }

 private:
  /// Calls the handler for each run of selected rows. The others get missing outputs.
  void map_selected(const RowBatch& batch, MapBatch& map_batch) {
    for (std::size_t begin = 0, end = 0; begin < batch.size; begin = end + 1) {
      end = batch.selected == nullptr ? batch.size : begin;
      while (end < batch.size && batch.is_selected(end)) ++end;
      if (end > begin) handlers_->map(map_batch, begin, end, emitted_);
      if (end == batch.size) return;
      emitted_.causes.push_back(static_cast<std::uint32_t>(end));
      for (OwnedColumn& column : emitted_.columns) column.push({});
    }
  }

  /// Runs a handler on a batch, and converts any exception to a fault.
  template <class Handle>
  void call(const RowBatch& batch, const Handle& handle) {
    MapBatch map_batch{operands_.read(batch), this};
    batch_ = &batch;
    try {
      handle(map_batch);
    } catch (const Interrupt& error) {
      fail(batch, map_batch.failed_row, error.what(), true);
    } catch (const std::exception& error) {
      fail(batch, map_batch.failed_row, error.what());
    } catch (...) {
      fail(batch, map_batch.failed_row, "the handler threw an object that is not a std::exception");
    }
  }

  [[noreturn]] void fail(const RowBatch& batch, std::size_t row, std::string_view what,
                         bool is_interrupt = false) const {
    const bool by_timer = batch.records != nullptr && Record::read(batch.records[row]).from_timer;
    Fault fault{.cause = batch.causes[row],
                .origin = batch.origin(row),
                .thrown = std::current_exception(),
                .is_interrupt = is_interrupt};
    fault.problem.reason =
        fmt::format("stage {}, {}{}: {}", quote(stage_->name),
                    context_.working->tables.describe(batch.slots[row]),
                    by_timer ? ", timer at " + format_time(batch.times[row]) : "", what);
    if (batch.records != nullptr) fault.record = batch.records[row];
    throw FaultException{std::move(fault)};
  }

  /// Runs a handler on a one-row batch, and outputs a copy of the row for each result.
  template <class Handle>
  void call_one(const RowBatch& row, const Handle& handle) {
    const std::size_t first = emitted_.size();
    call(row, handle);
    passed_.append(row, std::span{emitted_.causes}.subspan(first));
  }

  void run_with_timers(const RowBatch& batch, const KeyFlush* key_flush) {
    for (std::size_t i = 0; i < batch.size; ++i) {
      const RowBatch row = batch.slice(i, 1);
      agenda().tick_until(*row.causes);
      if (row.is_selected(0)) {
        fire_before_row(*row.slots, *row.causes, *row.times, Record::read(*row.records).sequence);
      }
      firing_ = kNoTime;
      call_one(row, [&](MapBatch& map_batch) { map_selected(row, map_batch); });
      if (!row.is_selected(0)) continue;
      agenda().changed(*row.slots);
      after_row(batch, i);
    }
    after_rows(key_flush);
    if (key_flush == nullptr || key_flush->reason != KeyFlush::Reason::Drain) return;
    const RowBuffer& buffer = (*timers_)[key_flush->slot];
    if (buffer.empty()) return;
    // Timers can set timers forever, so a drain stops at the latest timer that is already set.
    fire_before_row(key_flush->slot, key_flush->cause, buffer.time(buffer.size() - 1),
                    context_.working->progress.sequence);
    timers_->reset(key_flush->slot);
    agenda().changed(key_flush->slot);
  }

  [[nodiscard]] std::vector<std::string> key(std::size_t row) const override {
    return context_.working->tables.key(batch_->slots[row]);
  }

  [[nodiscard]] std::span<const OutputColumn> earlier_outputs() const {
    return context_.plan->outputs_after(index_);
  }
  [[nodiscard]] bool sees_whole_rows() const {
    return context_.plan->stages[index_].operands.empty();
  }

  [[nodiscard]] std::vector<std::string> names(std::size_t row) const override {
    std::vector<std::string> all = stage_->inputs;
    if (sees_whole_rows() && planned_->row_columns) {
      all = *planned_->row_columns;
    } else if (sees_whole_rows()) {
      const Record record = Record::read(batch_->records[row]);
      const RowSchema& schema = context_.working->schemas[record.schema];
      all = schema.origin.has_own_fields ? context_.plan->read_names() : schema.columns;
      for (const json::ObjectField& field : json_fields(record, schema)) {
        if (std::ranges::count(all, field.name) == 0) all.push_back(field.name);
      }
    }
    std::erase_if(all, is_private);
    for (const OutputColumn& output : earlier_outputs()) {
      if (std::ranges::count(all, output.name) == 0) all.push_back(output.name);
    }
    return all;
  }

  [[nodiscard]] std::optional<Cell> find(std::size_t row, std::string_view column,
                                         bool typed) const override {
    const Plan& plan = *context_.plan;
    const auto outputs = earlier_outputs();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].name == column) return batch_->columns[plan.input_columns + i].cell(row);
    }
    if (!sees_whole_rows()) {
      for (std::size_t i = 0; i < stage_->inputs.size(); ++i) {
        if (stage_->inputs[i] == column) {
          return batch_->columns[plan.stages[index_].operands[i]].cell(row);
        }
      }
      return std::nullopt;
    }
    const Record record = Record::read(batch_->records[row]);
    const RowSchema& schema = context_.working->schemas[record.schema];
    const std::size_t place = schema.place_of(column);
    if (place < schema.columns.size() &&
        (!schema.origin.has_own_fields || std::ranges::count(schema.places, place) > 0)) {
      return typed && schema.origin.untyped ? with_type(record.cell(place)) : record.cell(place);
    }
    for (const json::ObjectField& field : json_fields(record, schema) | std::views::reverse) {
      if (field.name == column) return field.cell();
    }
    return record.from_timer && schema.origin.has_own_fields ? std::optional{Cell{}} : std::nullopt;
  }

  /// A JSON row may have fields that are not among its source's columns.
  [[nodiscard]] std::span<const json::ObjectField> json_fields(const Record& record,
                                                               const RowSchema& schema) const {
    if ((schema.syntax != "jsonl" && !schema.origin.has_own_fields) || record.raw.empty())
      return {};
    if (record.raw != parsed_row_) {
      parsed_fields_ = json::fields_of_row(record.raw);
      parsed_row_ = record.raw;
    }
    return parsed_fields_;
  }

  [[nodiscard]] std::optional<Duration> time_unit() const override {
    return context_.working->time_scale.unit;
  }

  void note_cleared(std::size_t row) override { notes_.cleared.push_back(batch_->slots[row]); }

  void set_timer(std::size_t row, Time at) override {
    if (timers_ == nullptr) throw UsageError("a timer was set, but the map has no timer handler");
    if (at <= firing_) {
      throw UsageError(at == kNoTime ? "a timer needs a time"
                                     : "a timer may only set later timers");
    }
    const Slot slot = batch_->slots[row];
    const RowBuffer& buffer = (*timers_)[slot];
    if (buffer.contains(at)) return;
    if (std::cmp_greater_equal(buffer.size(), context_.job->max_held)) {
      throw InputError("the key already has max_held timers");
    }
    bytes_.clear();
    append_text_with_length(bytes_, batch_->records[row]);
    timers_->insert_by_time(slot, at, bytes_.view());
  }

  void cancel_timer(std::size_t row, std::optional<Time> at) override {
    if (timers_ == nullptr) return;
    const Slot slot = batch_->slots[row];
    const RowBuffer& buffer = (*timers_)[slot];
    while (!at && !buffer.empty()) timers_->erase(slot, 0);
    if (at && buffer.contains(*at)) timers_->erase(slot, buffer.count_until(*at) - 1);
  }

  MapStates* handlers_;
  /// Null without timers.
  RowBuffers* timers_;
  Emitted emitted_;
  OwnedRowBatch passed_;
  OwnedRowBatch timer_row_;
  Buffer bytes_;
  mutable std::string parsed_row_;
  mutable std::vector<json::ObjectField> parsed_fields_;
  /// The running handler's batch, and the time of the timer that is firing, if any.
  const RowBatch* batch_ = nullptr;
  Time firing_ = kNoTime;
};

}  // namespace

std::unique_ptr<StageRunner> make_map_runner(const Context& context, std::size_t index,
                                             const StageRunner* first) {
  return std::make_unique<MapRunner>(context, index, first);
}

}  // namespace stillwell::detail
