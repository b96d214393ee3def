#include "state/rows/column_binder.hpp"

#include <map>
#include <utility>

#include "state/format/escapes.hpp"
#include "state/format/key_space.hpp"
#include "state/format/layout.hpp"
#include "state/kinds/text_values.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {

ColumnBinder::ColumnBinder(const Plan& plan, std::optional<std::size_t> longest_key)
    : plan_(&plan), longest_key_(longest_key), scratch_(plan.reads.size()) {
  rows_.numbers.resize(plan.reads.size());
  rows_.values.resize(plan.reads.size());
  rows_.labels.resize(plan.reads.size());
}

const TypedRows& ColumnBinder::read(const Frame& frame, std::size_t begin, std::size_t count,
                                    const Problems& known, TimeScale& time_scale,
                                    std::span<const Origin* const> origins) {
  const std::vector<Plan::Read>& reads = plan_->reads;
  Problems& problems = rows_.problems = known;
  std::vector<Column>& cells = rows_.cells;
  cells.clear();
  for (const std::size_t place : std::span{places_}.first(reads.size() - plan_->passed.size())) {
    if (place == Plan::kAbsent) absent_.resize(count, kMissing);
    cells.push_back(place == Plan::kAbsent ? Column{std::span<const double>{absent_}}
                                           : frame.read(place, begin, count));
  }

  key_columns_.clear();
  for (const std::size_t i : plan_->key) key_columns_.push_back({&reads[i].name, cells[i]});
  rows_.keys = keys_.read(key_columns_, problems);
  check_key_lengths();
  check_key_marker();

  for (std::size_t i = 0; i < reads.size(); ++i) {
    Scratch& scratch = scratch_[i];
    if (reads[i].number_column) {
      rows_.numbers[i] = read_numbers(cells[i], reads[i].name, scratch.numbers, problems,
                                      /*may_round=*/i == plan_->time);
    }
    if (reads[i].value_column) rows_.values[i] = infer_values(cells[i], origins, scratch.values);
    if (reads[i].label_column) rows_.labels[i] = infer_labels(cells[i], origins, scratch.labels);
  }

  check_labels();

  if (const auto i = plan_->time) {
    Column times = cells[*i];
    std::string name = reads[*i].name;
    if (const auto of_day = plan_->time_of_day) {
      times = joined_.join(times, cells[*of_day]);
      name += " + " + reads[*of_day].name;
    }
    // A row that is already bad must not influence the inferred time scale.
    if (!time_scale.is_epoch) times = without_bad_rows(times);
    rows_.repeated_times.clear();
    rows_.times =
        plan_->time_parser.read(times, name, origins, time_scale, times_, problems,
                                plan_->resolves_repeated_times ? &rows_.repeated_times : nullptr);
  }

  std::map<std::size_t, Problem> first_of_row;
  for (Problem& problem : problems) first_of_row.try_emplace(problem.row, std::move(problem));
  problems.clear();
  for (auto& [row, problem] : first_of_row) problems.push_back(std::move(problem));
  return rows_;
}

void ColumnBinder::check_key_lengths() {
  const auto* const keys = std::get_if<std::span<const std::string_view>>(&rows_.keys);
  if (!longest_key_ || keys == nullptr) return;
  for (std::size_t row = 0; row < keys->size(); ++row) {
    // Bytes that are not text are stored in hexadecimal.
    if ((*keys)[row].size() < *longest_key_ / 3) continue;
    std::size_t size = 0;
    for (const std::string& part : decode_key(key_columns_.size(), (*keys)[row])) {
      size += json::escape_bytes(part).size();
    }
    if (size <= *longest_key_) continue;
    report(rows_.problems, key_columns_.front().cells, *key_columns_.front().name, row,
           "makes a key of more than the " + counted(*longest_key_, "byte") +
               " that this store can index");
  }
}

void ColumnBinder::check_key_marker() {
  const auto* const keys = std::get_if<std::span<const std::string_view>>(&rows_.keys);
  if (!plan_->has_other_keys || keys == nullptr) return;
  for (std::size_t row = 0; row < keys->size(); ++row) {
    if (!(*keys)[row].starts_with(KeySpace::kMarker)) continue;
    report(rows_.problems, key_columns_.front().cells, *key_columns_.front().name, row,
           "starts with the bytes that mark the keys of a stage with by");
  }
}

// An input with a model's target and none of its features may hold only labels. Otherwise a
// misspelt feature would pass for one that is missing from every row.
void ColumnBinder::check_labels() {
  const auto absent = std::ranges::find(places_, Plan::kAbsent);
  if (absent == places_.end()) return;
  const std::vector<Plan::Read>& reads = plan_->reads;
  const std::string& lacked = reads[static_cast<std::size_t>(absent - places_.begin())].name;
  for (const Plan::StagePlan& planned : plan_->stages) {
    const auto target = std::ranges::find(reads, planned.stage.target, &Plan::Read::name);
    if (!planned.takes_late_labels() || target == reads.end()) continue;
    const auto i = static_cast<std::size_t>(target - reads.begin());
    for (std::size_t row = 0; places_[i] != Plan::kAbsent && row < rows_.cells[i].size(); ++row) {
      if (!is_missing(rows_.numbers[i][row])) continue;
      report(rows_.problems, rows_.cells[i], target->name, row,
             "is missing, and the input has no column " + quote(lacked) + " to predict it from");
    }
  }
}

Column ColumnBinder::without_bad_rows(const Column& column) {
  if (rows_.problems.empty()) return column;
  kinds_.resize(column.size());
  for (std::size_t row = 0; row < kinds_.size(); ++row) kinds_[row] = column.kind(row);
  for (const Problem& problem : rows_.problems) kinds_[problem.row] = CellKind::Null;
  return {column.cells, kinds_.data()};
}

}  // namespace stillwell::detail
