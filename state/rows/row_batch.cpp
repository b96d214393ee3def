#include "state/rows/row_batch.hpp"

#include "state/kinds/text_values.hpp"

namespace stillwell::detail {
namespace {

template <class T>
const T* advanced(const T* array, std::size_t count) {
  return array != nullptr ? array + count : nullptr;
}

template <class T>
const T* unless_empty(const std::vector<T>& array) {
  return array.empty() ? nullptr : array.data();
}

}  // namespace

RowBatch RowBatch::slice(std::size_t begin, std::size_t count) const {
  RowBatch part{count,
                slots + begin,
                causes + begin,
                advanced(origins, begin),
                advanced(times, begin),
                advanced(records, begin),
                advanced(clocks, begin),
                columns,
                advanced(selected, begin),
                advanced(owners, begin)};
  for (Column& column : part.columns) {
    if (column.size() > 0) column = column.slice(begin, count);
  }
  return part;
}

void RowBatch::list_selected(std::vector<std::uint32_t>& rows) const {
  rows.clear();
  for (std::uint32_t row = 0; row < size; ++row) {
    if (is_selected(row)) rows.push_back(row);
  }
}

void RowBatch::write_row(Buffer& out, std::size_t row, const Plan& plan) const {
  append_text_with_length(out, records[row]);
  for (const Column& column : std::span{columns}.subspan(plan.input_columns)) {
    write_cell(out, column.cell(row));
  }
}

OwnedRowBatch::OwnedRowBatch(const Plan& plan, const RowSchemas& schemas, std::size_t passed,
                             std::size_t next_stage, Records records)
    : plan_(&plan),
      schemas_(&schemas),
      first_column_(plan.reads_input_from(next_stage) ? 0 : plan.input_columns),
      owns_records_(records == Records::Owned),
      columns_(plan.input_columns) {
  for (const OutputColumn& output : plan.outputs_after(passed)) columns_.emplace_back(output.type);
  for (const Plan::Read& read : plan.reads) {
    if (read.number_column) number_columns_.push_back(*read.number_column);
  }
}

template <class Add>
void OwnedRowBatch::append_arrays(const RowBatch& batch, const Add& add) {
  const std::size_t first = size();
  add(slots_, batch.slots);
  if (batch.causes != nullptr) add(causes_, batch.causes);
  if (batch.times != nullptr) add(times_, batch.times);
  if (batch.clocks != nullptr) add(clocks_, batch.clocks);
  if (batch.origins != nullptr) {
    origins_.resize(first);
    add(origins_, batch.origins);
  } else if (!origins_.empty()) {
    origins_.resize(size());
  }
  if (batch.records == nullptr) return;
  add(records_, batch.records);
  if (!owns_records_) return;
  for (std::string_view& record : std::span{records_}.subspan(first)) record = arena_.keep(record);
}

void OwnedRowBatch::append(const RowBatch& batch) {
  if (batch.size == 0) return;
  append_arrays(batch,
                [&](auto& to, const auto* from) { to.insert(to.end(), from, from + batch.size); });
  for (std::size_t i = first_column_; i < columns_.size(); ++i)
    columns_[i].append(batch.columns[i]);
}

void OwnedRowBatch::append(const RowBatch& batch, std::span<const std::uint32_t> rows) {
  if (rows.empty()) return;
  append_arrays(batch, [&](auto& to, const auto* from) {
    to.resize(to.size() + rows.size());
    auto* next = to.data() + (to.size() - rows.size());
    for (const std::uint32_t row : rows) *next++ = from[row];
  });
  for (std::size_t i = first_column_; i < columns_.size(); ++i)
    columns_[i].append(batch.columns[i], rows);
}

void OwnedRowBatch::push(Slot slot, std::uint32_t cause, RowOrigin origin, Time time,
                         std::string_view row, std::span<const double> numbers) {
  if (origins_.size() < size()) origins_.resize(size());
  origins_.push_back(origin);
  slots_.push_back(slot);
  causes_.push_back(cause);
  if (plan_->time) times_.push_back(time);
  ByteReader in{row};
  records_.push_back(arena_.keep(in.take_text()));
  if (first_column_ < plan_->input_columns) {
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      std::get<LargeVector<double>>(columns_[number_columns_[i]].cells()).push_back(numbers[i]);
    }
    if (numbers.size() < plan_->input_columns) fill_reads(records_.back(), numbers.empty());
  }
  for (OwnedColumn& column : std::span{columns_}.subspan(plan_->input_columns)) {
    column.add(in.done() ? Cell{} : read_cell(in));
  }
}

[[gnu::noinline]] void OwnedRowBatch::fill_reads(std::string_view record, bool with_numbers) {
  const Record row = Record::read(record);
  const RowSchema& schema = (*schemas_)[row.schema];
  Arena storage;
  for (std::size_t i = 0; i < plan_->reads.size(); ++i) {
    const Plan::Read& read = plan_->reads[i];
    if (!read.number_column && !read.cell_column && !read.value_column && !read.label_column)
      continue;
    const Cell cell = plain_cell(row.cell(schema.places[i]), schema, storage);
    if (read.number_column && with_numbers) {
      std::get<LargeVector<double>>(columns_[*read.number_column].cells())
          .push_back(number_of(cell).value_or(kMissing));
    }
    if (read.cell_column) columns_[*read.cell_column].add(cell);
    const bool untyped = schema.origin.untyped;
    if (read.value_column) columns_[*read.value_column].add(infer_value(cell, untyped));
    if (read.label_column) columns_[*read.label_column].add(infer_label(cell, untyped));
  }
}

void OwnedRowBatch::clear() {
  slots_.clear();
  causes_.clear();
  origins_.clear();
  times_.clear();
  clocks_.clear();
  records_.clear();
  arena_.clear();
  for (OwnedColumn& column : columns_) column.clear();
}

void OwnedRowBatch::view(RowBatch& batch) const {
  batch.size = size();
  batch.slots = slots_.data();
  batch.causes = unless_empty(causes_);
  batch.origins = unless_empty(origins_);
  batch.times = unless_empty(times_);
  batch.records = unless_empty(records_);
  batch.clocks = unless_empty(clocks_);
  batch.selected = nullptr;
  batch.owners = nullptr;
  batch.columns.clear();
  for (const OwnedColumn& column : columns_) batch.columns.push_back(column.view());
}

}  // namespace stillwell::detail
