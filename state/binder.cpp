#include "state/binder.hpp"

#include <map>
#include <utility>

namespace stillwell::detail {

Binder::Binder(const Plan& plan) : plan_(&plan), scratch_(plan.reads.size()) {
  rows_.numbers.resize(plan.reads.size());
  rows_.scalars.resize(plan.reads.size());
}

const TypedRows& Binder::read(const Frame& frame, std::size_t begin, std::size_t count,
                              const Problems& known, std::optional<Duration>& time_unit,
                              std::span<const Origin* const> origins) {
  const std::vector<Plan::Read>& reads = plan_->reads;
  Problems& problems = rows_.problems = known;
  columns_.clear();
  for (const std::size_t place : std::span{places_}.first(reads.size() - plan_->passed.size())) {
    columns_.push_back(frame.read(place, begin, count));
  }

  key_columns_.clear();
  for (const std::size_t i : plan_->key) key_columns_.push_back({&reads[i].name, columns_[i]});
  rows_.keys = keys_.read(key_columns_, problems);

  for (std::size_t i = 0; i < reads.size(); ++i) {
    Scratch& scratch = scratch_[i];
    if (reads[i].number_lane) {
      rows_.numbers[i] = read_numbers(columns_[i], reads[i].name, scratch.numbers, problems);
    }
    if (reads[i].scalar_lane) {
      rows_.scalars[i] = read_scalars(columns_[i], scratch.scalars, scratch.digits);
    }
  }

  if (const auto i = plan_->time) {
    // A row that is bad for another reason must not settle the unit.
    const Column times = time_unit ? columns_[*i] : without_bad_rows(columns_[*i]);
    rows_.times = plan_->calendar.read(times, reads[*i].name, origins, time_unit, times_, problems);
  }

  std::map<std::size_t, Problem> first_of_row;
  for (Problem& problem : problems) first_of_row.try_emplace(problem.row, std::move(problem));
  problems.clear();
  for (auto& [row, problem] : first_of_row) problems.push_back(std::move(problem));
  return rows_;
}

Column Binder::without_bad_rows(const Column& column) {
  if (rows_.problems.empty()) return column;
  kinds_.resize(column.size());
  for (std::size_t row = 0; row < kinds_.size(); ++row) kinds_[row] = column.kind(row);
  for (const Problem& problem : rows_.problems) kinds_[problem.row] = CellKind::Null;
  return {column.cells, kinds_.data()};
}

}  // namespace stillwell::detail
