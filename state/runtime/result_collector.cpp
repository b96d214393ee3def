#include "state/runtime/result_collector.hpp"

#include <numeric>

namespace stillwell::detail {
namespace {

template <class T>
void permute(std::vector<T>& items, std::span<const std::uint32_t> order) {
  std::vector<T> sorted;
  sorted.reserve(items.size());
  for (const std::uint32_t i : order) sorted.push_back(items[i]);
  items = std::move(sorted);
}

}  // namespace

ResultCollector::ResultCollector(const Plan& plan, const WorkingState& working,
                                 std::size_t frame_rows, bool stores_rows)
    : plan_(&plan),
      schemas_(&working.schemas),
      frame_rows_(frame_rows),
      first_sequence_(working.progress.sequence),
      stores_rows_(stores_rows) {
  results_.names = plan.output_names();
  results_.summarises = plan.row_columns.has_value();
  results_.aligned = !results_.summarises;
  results_.columns.reserve(plan.outputs.size());
  for (const OutputColumn& output : plan.outputs) {
    results_.columns.emplace_back(output.type).reserve(results_.summarises ? 0 : frame_rows);
  }
}

/// Switches from aligned results to explicit `rows` and `causes`.
void ResultCollector::make_unaligned() {
  if (!std::exchange(results_.aligned, false)) return;
  for (std::size_t row = 0; row < size(); ++row) {
    add_row(row, row, {first_sequence_ + row, {}, false});
  }
}

void ResultCollector::add_row(std::size_t row, std::size_t cause, const Detail& detail) {
  results_.rows.push_back(row);
  results_.causes.push_back(cause);
  details_.push_back(detail);
}

std::size_t ResultCollector::frame_row(std::uint64_t sequence) const {
  const std::uint64_t taken = sequence - first_sequence_;
  return taken +
         static_cast<std::size_t>(std::ranges::upper_bound(repeats_, taken) - repeats_.begin());
}

void ResultCollector::add(const RowBatch& batch, const InputBatch& input, std::size_t first) {
  if (stores_rows_ || batch.records != nullptr || size() < first ||
      !is_consecutive_from({batch.causes, batch.size}, size() - first)) {
    make_unaligned();
  }
  for (std::size_t i = 0; !results_.aligned && i < batch.size; ++i) {
    const std::size_t cause = batch.causes != nullptr ? first + batch.causes[i] : frame_rows_;
    if (batch.records != nullptr) {
      const Record record = Record::read(batch.records[i]);
      const bool is_earlier = record.from_timer || record.sequence < first_sequence_;
      add_row(is_earlier ? frame_rows_ : frame_row(record.sequence), cause,
              {record.sequence, is_earlier || stores_rows_ ? records_.keep(batch.records[i]) : "",
               false});
      continue;
    }
    const std::uint64_t sequence = first_sequence_ + cause - repeats_.size();
    bytes_.clear();
    if (stores_rows_) input.write_record(bytes_, cause - first, sequence);
    add_row(cause, cause, {sequence, records_.keep(bytes_.view()), false});
  }
  for (std::size_t i = 0; i < results_.columns.size(); ++i) {
    results_.columns[i].append(batch.columns[plan_->input_columns + i]);
  }
}

void ResultCollector::add_again(const RetainedRows::Entry& stored, std::size_t cause) {
  make_unaligned();
  repeats_.push_back(cause - repeats_.size());
  for (ByteReader rows{stored.rows}; !rows.done();) {
    ByteReader row{rows.take_text()};
    const std::string_view record = records_.keep(row.take_text());
    add_row(frame_rows_, cause, {Record::read(record).sequence, record, true});
    for (OwnedColumn& column : results_.columns) column.add(read_cell(row));
  }
}

void ResultCollector::store(std::size_t row, RetainedRows::Entry& entry) {
  if (details_[row].is_repeat) return;
  bytes_.clear();
  append_text_with_length(bytes_, details_[row].record);
  for (const OwnedColumn& column : results_.columns) write_cell(bytes_, column.view().cell(row));
  const std::size_t size = bytes_.size();
  append_length(bytes_, size);
  entry.rows.append(bytes_.view().substr(size)).append(bytes_.view().substr(0, size));
  ++entry.count;
}

void ResultCollector::match_types(const Frame& frame) {
  const auto has_texts = [&](std::size_t read) {
    const std::vector<std::string>& names = frame.names();
    const auto found = std::ranges::find(names, plan_->reads[read].name);
    if (found == names.end()) return false;
    const auto place = static_cast<std::size_t>(found - names.begin());
    return frame.read(place, 0, std::min<std::size_t>(frame.rows(), 1)).type() == OutputType::Text;
  };
  for (std::size_t i = 0; i < results_.columns.size(); ++i) {
    OwnedColumn& column = results_.columns[i];
    const auto* const numbers = std::get_if<LargeVector<double>>(&column.cells());
    if (numbers == nullptr || std::ranges::none_of(plan_->output_sources[i], has_texts) ||
        !std::ranges::all_of(*numbers, [](double x) { return is_missing(x); })) {
      continue;
    }
    const std::size_t rows = column.size();
    column = OwnedColumn{OutputType::Text};
    for (std::size_t row = 0; row < rows; ++row) column.push({});
  }
}

void ResultCollector::sort_by_arrival() {
  if (std::ranges::is_sorted(details_, {}, &Detail::sequence)) return;
  std::vector<std::uint32_t> order(size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::uint32_t row) { return std::pair{details_[row].sequence, row}; });
  permute(details_, order);
  permute(results_.rows, order);
  permute(results_.causes, order);
  for (OwnedColumn& column : results_.columns) {
    OwnedColumn sorted{column.type()};
    sorted.append(column.view(), order);
    column = std::move(sorted);
  }
}

Results ResultCollector::finish() {
  if (size() != frame_rows_) make_unaligned();
  std::map<std::uint32_t, std::vector<std::size_t>> by_schema;
  for (std::size_t row = 0; row < results_.rows.size(); ++row) {
    if (results_.rows[row] >= frame_rows_) {
      by_schema[Record::read(details_[row].record).schema].push_back(row);
    }
  }
  // With no rows at all, the caller still learns what columns they would have had.
  if (size() == 0 && (frame_rows_ == 0 || results_.summarises) && schemas_->latest() != nullptr) {
    by_schema[schemas_->latest()->id];
  }
  std::size_t place = frame_rows_;
  for (const auto& [id, rows] : by_schema) {
    std::vector<std::string_view> records;
    for (const std::size_t row : rows) {
      records.push_back(details_[row].record);
      results_.rows[row] = place++;
    }
    const RowSchema& schema = (*schemas_)[id];
    Results::Earlier& earlier = results_.earlier.emplace_back();
    earlier.names = plan_->row_columns.value_or(schema.columns);
    if (results_.summarises) earlier.source_names = schema.columns;
    earlier.columns = columns_of(records, earlier.names, *schemas_, true);
    earlier.notes = schema.notes;
  }
  return std::move(results_);
}

}  // namespace stillwell::detail
