#include "state/stages/stage_keys.hpp"

#include <fmt/format.h>

#include "state/stages/deadlines.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {

std::span<const std::string_view> StageKeyReader::read(const RowBatch& batch,
                                                       std::string_view prefix,
                                                       std::span<std::uint8_t> selected) {
  std::vector<KeyColumn> columns;
  if (const auto& names = planned_->stage.by) {
    for (const std::size_t column : planned_->by) {
      columns.push_back({&(*names)[columns.size()], batch.columns[column]});
    }
  }
  return read(columns, batch.size, prefix, selected);
}

std::span<const std::string_view> StageKeyReader::read(std::span<const KeyColumn> columns,
                                                       std::size_t rows, std::string_view prefix,
                                                       std::span<std::uint8_t> selected) {
  Problems problems;
  const Keys bare = reader_.read(columns, problems);
  for (const Problem& problem : problems) {
    if (problem.value.size() > Job::kLongestKey) throw InputError("by: " + problem.text());
    if (!selected.empty()) selected[problem.row] = 0;
  }
  bytes_.clear();
  ends_.clear();
  for (std::size_t row = 0; row < rows; ++row) {
    bytes_.append(prefix);
    if (const auto* texts = std::get_if<std::span<const std::string_view>>(&bare)) {
      bytes_.append((*texts)[row]);
    } else if (const auto* integers = std::get_if<std::span<const std::int64_t>>(&bare)) {
      append_text(bytes_, (*integers)[row]);
    }
    ends_.push_back(bytes_.size());
  }
  keys_.clear();
  for (std::size_t start = 0; const std::size_t end : ends_) {
    keys_.push_back(bytes_.view().substr(start, end - start));
    start = end;
  }
  return keys_;
}

StageKeys::StageKeys(const Context& context, std::size_t index)
    : context_(context),
      planned_(&context.plan->stages[index]),
      prefix_(key_space(*context.job, planned_->stage).prefix),
      reader_(*planned_) {}

std::span<const std::uint32_t> StageKeys::enter(RowBatch& batch, std::span<std::uint8_t> selected) {
  // A window has a group for a missing key, as SQL has, since the rows would otherwise be lost.
  const EmitMode mode = planned_->stage.op.signature().emit_mode;
  const auto all =
      reader_.read(batch, prefix_, mode == EmitMode::Window ? std::span<std::uint8_t>{} : selected);
  keys_.clear();
  rows_.clear();
  for (std::uint32_t row = 0; row < batch.size; ++row) {
    // A row that skips a look-ahead stage still waits its turn there.
    if (selected[row] == 0 && mode != EmitMode::LookAhead) continue;
    keys_.push_back(all[row]);
    rows_.push_back(row);
  }
  found_.resize(keys_.size());
  context_.keys->find_slots(keys_, found_.data());
  slots_.assign(batch.slots, batch.slots + batch.size);
  for (std::size_t i = 0; i < rows_.size(); ++i) slots_[rows_[i]] = found_[i];
  batch.owners = std::exchange(batch.slots, slots_.data());

  restarts_.clear();
  if (planned_->checks_order || context_.job->ttl || context_.job->idle_timeout) {
    for (const std::uint32_t row : rows_) arrive(batch, row);
  }
  return restarts_;
}

void StageKeys::arrive(const RowBatch& batch, std::uint32_t row) {
  const Slot slot = batch.slots[row];
  const Time time = batch.times != nullptr ? batch.times[row] : kNoTime;
  const std::string_view record = batch.records != nullptr ? batch.records[row] : "";
  // A timer's row is dated by its own key's watermark, which says nothing of the order here.
  const bool is_timer =
      !planned_->row_columns && !record.empty() && Record::read(record).from_timer;
  const bool checks_order = planned_->checks_order && !is_timer && batch.selected[row] != 0;
  const KeyAccess::Arrival arrival = context_.keys->arrive(
      slot, time, context_.deadlines->clock_at(batch.causes[row]), checks_order);
  if (arrival.has_expired) restarts_.push_back(row);
  if (arrival.late_after == kNoTime) return;
  const std::string reason = fmt::format(
      "is late: in stage {}, which measures durations, {} has already had a row at {}. Sort the "
      "input by time, or {} max_delay",
      quote(planned_->stage.name), context_.working->tables.describe(slot),
      format_time(arrival.late_after), context_.job->max_delay ? "raise" : "set");
  throw FaultException{{.cause = batch.causes[row],
                        .problem = {0, reason, context_.job->time, format_time(time)},
                        .record = std::string{record},
                        .origin = batch.origin(row),
                        .is_late = true}};
}

void StageKeys::leave(RowBatch& batch) {
  const std::vector<std::string>& names = context_.job->key;
  const std::vector<OwnedColumn> cells =
      columns_of({batch.records, batch.size}, names, context_.working->schemas, false);
  std::vector<KeyColumn> columns;
  columns.reserve(cells.size());
  for (const OwnedColumn& column : cells)
    columns.push_back({&names[columns.size()], column.view()});
  job_slots_.resize(batch.size);
  context_.keys->find_slots(reader_.read(columns, batch.size, {}, {}), job_slots_.data());
  batch.slots = job_slots_.data();
  for (std::size_t row = 0; context_.job->ttl && row < batch.size; ++row) {
    context_.keys->come_back(job_slots_[row], batch.times[row],
                             context_.deadlines->clock_at(batch.causes[row]));
  }
}

}  // namespace stillwell::detail
