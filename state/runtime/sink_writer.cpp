#include "state/runtime/sink_writer.hpp"

#include <fmt/format.h>

#include "state/job/read_context.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {

SinkWriter::SinkWriter(Sink& sink, std::span<const std::string> source_columns,
                       std::vector<std::string> columns, std::span<const std::string> chosen,
                       const Plan& plan, const WorkingState& working, Refuse refuse)
    : sink_(&sink),
      refuse_(std::move(refuse)),
      columns_(std::move(columns)),
      plan_(&plan),
      schemas_(&working.schemas),
      tables_(&working.tables) {
  for (std::size_t i = 0; i < source_columns.size(); ++i) {
    if (!is_private(source_columns[i])) visible_.push_back(i);
    if (source_columns[i] == kHeadersColumn && sink.wants_headers()) headers_place_ = i;
  }
  std::vector<std::string> all = columns_;
  std::ranges::copy(plan.output_names(), std::back_inserter(all));
  for (const std::string& name : chosen) {
    chosen_.push_back(static_cast<std::size_t>(std::ranges::find(all, name) - all.begin()));
  }
}

bool SinkWriter::copies(std::string_view syntax, std::span<const std::string> columns) const {
  return chosen_.empty() && !syntax.empty() && syntax == sink_->syntax() && sink_->copies(columns);
}

/// Returns a column of `schema` that the sink would drop, or null.
const std::string* SinkWriter::lost_column(const RowSchema& schema) const {
  if (!chosen_.empty() || plan_->row_columns || copies(schema.syntax, schema.columns))
    return nullptr;
  for (const std::string& name : schema.columns) {
    if (!is_private(name) && std::ranges::count(columns_, name) == 0) return &name;
  }
  return nullptr;
}

void SinkWriter::check_held(WorkingState& working) const {
  std::vector<const std::string*> lost;
  lost.reserve(schemas_->size());
  for (std::uint32_t id = 0; id < schemas_->size(); ++id) {
    lost.push_back(lost_column((*schemas_)[id]));
  }
  if (std::ranges::count(lost, nullptr) == std::ssize(lost)) return;
  working.cold.load_waiting(false);
  for (const RowBuffers* buffers : working.tables.held()) {
    for (Slot slot = 0; slot < working.tables.index().size(); ++slot) {
      const RowBuffer& buffer = (*buffers)[slot];
      for (std::size_t i = 0; i < buffer.size(); ++i) {
        const RowSchema& schema = (*schemas_)[Record::read(record_in(buffer.row(i))).schema];
        if (lost[schema.id] == nullptr) continue;
        throw UsageError(fmt::format(
            "rows from {} are held, and their column {} would be lost in {}. Drain them first, by "
            "running that input again without --keep-open",
            schema.origin.name, quote(*lost[schema.id]), sink_->name()));
      }
    }
  }
}

void SinkWriter::write(const RowBatch& batch, const InputBatch& input, std::string_view syntax) {
  if (batch.records != nullptr) {
    write_records(batch);
    return;
  }
  const std::span<const std::uint32_t> rows{batch.causes, batch.size};
  raw_.clear();
  cells_.clear();
  headers_.clear();
  if (headers_place_) {
    const auto all =
        std::get<std::span<const std::string_view>>(input.cells[*headers_place_].cells);
    for (const std::uint32_t row : rows) headers_.push_back(all[row]);
  }
  std::vector<OwnedColumn> gathered;
  if (!input.raw.empty() && copies(syntax, columns_)) {
    raw_.resize(rows.size());
    std::ranges::transform(rows, raw_.begin(), [&](std::uint32_t row) { return input.raw[row]; });
  } else if (is_consecutive_from(rows, rows.front())) {
    for (const std::size_t place : visible_) {
      cells_.push_back(input.cells[place].slice(rows.front(), rows.size()));
    }
  } else {
    for (const std::size_t place : visible_) {
      const Column& column = input.cells[place];
      OwnedColumn& own = gathered.emplace_back(column.type());
      if (chosen_.empty() || std::ranges::count(chosen_, gathered.size() - 1) > 0) {
        own.append(column, rows);
      }
    }
  }
  send(batch, 0, batch.size, gathered);
}

void SinkWriter::write_records(const RowBatch& batch) {
  const RowSchema* schema = nullptr;
  bool copies_schema = false;
  const auto text_to_copy = [&](std::size_t row) __attribute__((flatten)) {
    const Record record = Record::read(batch.records[row]);
    if (schema == nullptr || schema->id != record.schema) {
      schema = &(*schemas_)[record.schema];
      copies_schema = copies(schema->syntax, schema->columns);
    }
    return copies_schema ? record.raw : std::string_view{};
  };
  for (std::size_t begin = 0, end = 0; begin < batch.size; begin = end) {
    raw_.clear();
    cells_.clear();
    for (; end < batch.size; ++end) {
      const std::string_view text = text_to_copy(end);
      if (end > begin && text.empty() != raw_.empty()) break;
      if (!text.empty()) raw_.push_back(text);
    }
    const std::span<const std::string_view> records{batch.records + begin, end - begin};
    headers_.resize(sink_->wants_headers() ? records.size() : 0);
    for (std::size_t i = 0; i < headers_.size(); ++i) headers_[i] = headers_of(records[i]);
    send(batch, begin, end - begin,
         raw_.empty() ? columns_of(records, columns_, *schemas_, false)
                      : std::vector<OwnedColumn>{});
  }
}

/// A row that a timer or a window emits is no input message, and so has no headers.
std::string_view SinkWriter::headers_of(std::string_view record) {
  const Record held = Record::read(record);
  if (held_schema_ == nullptr || held_schema_->id != held.schema) {
    held_schema_ = &(*schemas_)[held.schema];
    held_headers_place_ = held_schema_->place_of(kHeadersColumn);
  }
  if (held.from_timer || held_headers_place_ == held_schema_->columns.size()) return {};
  const Cell cell = held.cell(held_headers_place_);
  const std::string_view* const text = text_in(cell);
  return text != nullptr ? *text : std::string_view{};
}

void SinkWriter::format_keys(std::span<const Slot> slots) {
  keys_.clear();
  key_texts_.clear();
  KeyIndex::Digits digits{};
  for (const Slot slot : slots) {
    if (plan_->key.size() == 1 && !plan_->has_other_keys) {
      keys_.push_back(key_texts_.keep(tables_->index().text(slot, digits)));
      continue;
    }
    const std::vector<std::string> parts = tables_->key(slot);
    keys_.push_back(
        key_texts_.keep(parts.size() == 1 ? parts.front() : Value::strings(parts).json()));
  }
}

/// Writes the input part (`raw_`, `cells_` or `cells`) with the stages' output columns.
void SinkWriter::send(const RowBatch& batch, std::size_t begin, std::size_t count,
                      std::span<const OwnedColumn> cells) {
  for (const OwnedColumn& column : cells) cells_.push_back(column.view());
  const std::size_t own = cells_.size();
  for (const Column& column : std::span{batch.columns}.subspan(plan_->input_columns)) {
    cells_.push_back(column.slice(begin, count));
  }
  if (sink_->wants_keys() && !plan_->key.empty()) format_keys({batch.slots + begin, count});
  const auto refuse = [&](std::size_t row, std::string_view text, const std::string& reason) {
    refuse_(batch, begin + row, text, reason);
  };
  std::span<const Time> times;
  if (batch.times != nullptr) times = {batch.times + begin, count};
  if (chosen_.empty()) {
    sink_->write({count, raw_, std::span{cells_}.first(own), std::span{cells_}.subspan(own), keys_,
                  std::ref(refuse), times, headers_});
    return;
  }
  std::vector<Column> picked;
  picked.reserve(chosen_.size());
  for (const std::size_t place : chosen_) picked.push_back(cells_[place]);
  sink_->write({.rows = count,
                .cells = picked,
                .keys = keys_,
                .refuse = std::ref(refuse),
                .times = times,
                .headers = headers_});
}

}  // namespace stillwell::detail
