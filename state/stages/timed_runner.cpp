#include "state/stages/timed_runner.hpp"

#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

/// Writes `time` in the same representation as `other`, a cell of the same column.
void write_time_like(Buffer& out, Time time, const Cell& other, std::optional<Duration> unit,
                     const TimeParser& parser) {
  const std::string_view* text = text_in(other);
  if (std::holds_alternative<Time>(other) || !unit || (text != nullptr && parse_time(*text))) {
    write_cell(out, text == nullptr ? Cell{time} : Cell{parser.write(time)});
    return;
  }
  const Duration since = time.time_since_epoch();
  const double count = std::chrono::duration<double, std::nano>{since} / *unit;
  const bool is_whole = since % *unit == Duration{} && !std::holds_alternative<double>(other);
  if (std::holds_alternative<std::string_view>(other)) {
    write_cell(out, is_whole ? std::to_string(since / *unit) : format_number(count));
  } else if (is_whole) {
    write_cell(out, since / *unit);
  } else {
    write_cell(out, count);
  }
}

}  // namespace

TimedRunner::TimedRunner(const Context& context, std::size_t index, const StageRunner* first)
    : StageRunner(context, index, first), origins_(static_cast<std::int32_t>(index)) {
  if (buffers_ == nullptr) return;
  agenda_ = std::make_unique<Agenda>(
      context, *buffers_, [this](Slot slot, std::uint32_t cause, std::int64_t count) {
        fire(slot, cause, context_.deadlines->sequence_after(cause), count);
      });
}

void TimedRunner::fire_before_row(Slot slot, std::uint32_t cause, Time time,
                                  std::uint64_t sequence) {
  const RowBuffer& timers = (*buffers_)[slot];
  for (std::int64_t count = 0; !timers.empty() && timers.time(0) <= time; ++count) {
    fire(slot, cause, sequence, count);
    agenda().changed(slot);
  }
}

void TimedRunner::after_rows(const KeyFlush* key_flush) {
  const auto is = [&](KeyFlush::Reason reason) {
    return key_flush != nullptr && key_flush->reason == reason;
  };
  const bool expires = is(KeyFlush::Reason::Expiry);
  agenda().tick_until(expires ? key_flush->cause : context_.deadlines->ticks().until);
  if (expires) {
    fire_before_row(key_flush->slot, key_flush->cause, key_flush->time, key_flush->sequence);
  } else if (is(KeyFlush::Reason::Advance)) {
    agenda().fire_until(key_flush->slot, key_flush->time, key_flush->cause);
  }
}

void TimedRunner::set_only_timer(Slot slot, Time time, std::string_view record,
                                 std::string_view added) {
  while (!(*buffers_)[slot].empty()) buffers_->erase(slot, 0);
  bytes_.clear();
  append_text_with_length(bytes_, record);
  bytes_.append(added);
  buffers_->push_back(slot, time, bytes_.view());
  agenda().changed(slot);
}

std::string_view TimedRunner::row_of_timer(std::string_view setter, Time time,
                                           std::uint64_t sequence) {
  const Record old = Record::read(setter);
  if (kept_schema_ == nullptr || kept_schema_->id != old.schema) {
    kept_schema_ = &context_.working->schemas[old.schema];
    is_kept_.clear();
    for (const std::string& name : kept_schema_->columns) is_kept_.push_back(is_private(name));
    is_kept_.push_back(false);  // A read that the schema lacks has this place.
    for (const std::size_t read : planned_->timer_reads)
      is_kept_[kept_schema_->places[read]] = true;
  }
  const std::size_t time_place = kept_schema_->places[context_.plan->time.value_or(0)];
  record_.clear();
  Record{old.schema, sequence, old.line, true}.write(record_);
  ByteReader cells{old.cells};
  for (std::size_t place = 0; !cells.done(); ++place) {
    const Cell cell = read_cell(cells);
    if (place == time_place) {
      write_time_like(record_, time, cell, context_.working->time_scale.unit,
                      context_.plan->time_parser);
    } else {
      write_cell(record_, is_kept_.at(place) ? cell : Cell{});
    }
  }
  bytes_.clear();
  append_text_with_length(bytes_, record_.view());
  return bytes_.view();
}

}  // namespace stillwell::detail
