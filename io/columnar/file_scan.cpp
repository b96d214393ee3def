#include "io/columnar/file_scan.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <fcntl.h>

#include "io/formats/columns.hpp"
#include "state/job/time_parser.hpp"

namespace stillwell::detail {
namespace {

/// Only an integer in its usual spelling is one, so `month=03` stays a text.
Cell partition_cell(const Partition& partition) {
  if (!partition.value) return {};
  const Cell text = std::string_view{*partition.value};
  const Cell typed = with_type(text);
  return std::holds_alternative<std::int64_t>(typed) && text_of(typed) == *partition.value ? typed
                                                                                           : text;
}

}  // namespace

std::string local_time_column(const ReadContext& context) {
  const bool has_zone = context.time_parser != nullptr && context.time_parser->zone() != nullptr &&
                        !context.time_parser->has_format() && context.time_of_day.empty();
  return has_zone ? context.time : "";
}

FileScan::FileScan(FileEntry file, ReadLog::Entry entry, std::vector<Partition> partitions,
                   bool may_grow)
    : file_(std::move(file)),
      opened_(file_.name, O_RDONLY),
      entry_(std::move(entry)),
      reader_(arrow_module().open(file_.name, may_grow)),
      total_(reader_->rows()),
      names_(reader_->names()),
      origin_{file_.name} {
  if (!entry_.content.starts(opened_) || opened_.status().size != entry_.content.length) {
    throw InputError(file_.name + " changed while it was being opened");
  }
  for (Partition& partition : partitions) {
    if (std::ranges::count(names_, partition.column) > 0) continue;
    names_.push_back(partition.column);
    partitions_.push_back(std::move(partition));
  }
}

std::vector<DataType> FileScan::types() {
  std::vector<DataType> types = reader_->types();
  for (const Partition& partition : partitions_) {
    const Cell cell = partition_cell(partition);
    types.push_back(partition.value ? DataType{column_of(cell).type()} : DataType{});
  }
  return types;
}

void FileScan::start(std::vector<std::string> columns, const ReadContext& context) {
  columns_ = std::move(columns);
  std::vector<std::string> united = columns_;
  const std::vector<std::size_t> targets = union_columns(united, names_);
  const std::size_t own = names_.size() - partitions_.size();
  std::vector<int> wanted;
  for (std::size_t i = 0; i < own; ++i) {
    const bool is_needed = context.every_column || std::ranges::count(context.reads, names_[i]) > 0;
    if (is_needed && targets[i] < columns_.size()) wanted.push_back(static_cast<int>(i));
  }
  places_.assign(united.size(), wanted.size() + partitions_.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    places_[targets[static_cast<std::size_t>(wanted[i])]] = i;
  }
  for (std::size_t i = 0; i < partitions_.size(); ++i)
    places_[targets[own + i]] = wanted.size() + i;
  constants_.resize(partitions_.size() + 1);

  reader_->start(entry_.rows, wanted, local_time_column(context));
  threads_ = context.threads;
}

Column FileScan::constant(std::size_t place, std::size_t rows) {
  OwnedColumn& cells = constants_[place];
  if (cells.size() < rows) {
    const Cell cell = place < partitions_.size() ? partition_cell(partitions_[place]) : Cell{};
    cells = OwnedColumn{std::vector<Cell>(rows, cell)};
  }
  return cells.view().slice(0, rows);
}

Rows* FileScan::read() {
  if (batch_) entry_.rows += static_cast<std::int64_t>(batch_->rows);
  batch_.reset();
  if (!prefetcher_ && threads_ != nullptr && threads_->size() > 1) {
    prefetcher_ = std::make_unique<Prefetcher>(*reader_);
  }
  std::unique_ptr<ColumnarBatch> next = prefetcher_ ? prefetcher_->next() : reader_->next();
  if (const FileStatus now = opened_.status();
      now.modified != file_.status.modified &&
      (now.size != entry_.content.length || !entry_.content.starts(opened_))) {
    throw InputError(file_.name + " was cut or rewritten while it was being read");
  }
  batch_ = std::move(next);
  entry_.finished = !batch_;
  if (!batch_) return nullptr;

  const std::vector<Column>& own = batch_->columns;
  rows_.cells = {};
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const std::size_t place = places_[i];
    rows_.cells.add(columns_[i],
                    place < own.size() ? own[place] : constant(place - own.size(), batch_->rows));
  }
  lines_.resize(batch_->rows);
  std::iota(lines_.begin(), lines_.end(), entry_.rows + 1);
  rows_.lines = lines_;
  rows_.origins = {&origins_, 1};
  rows_.backlog = true;
  return &rows_;
}

ReadLog::Entry FileScan::entry_after(std::size_t rows) const {
  ReadLog::Entry entry = entry_;
  if (batch_) entry.rows += static_cast<std::int64_t>(rows);
  return entry;
}

double FileScan::fraction() const {
  const std::int64_t total = total_.value_or(0);
  return total > 0 ? static_cast<double>(entry_.rows) / static_cast<double>(total) : 0;
}

}  // namespace stillwell::detail
