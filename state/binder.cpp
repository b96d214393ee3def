#include "state/binder.hpp"

#include <algorithm>

namespace stillwell::detail {

Binder::Binder(const Plan& plan) : plan_(&plan), scratch_(plan.reads.size()) {
  rows_.numbers.resize(plan.reads.size());
  rows_.scalars.resize(plan.reads.size());
}

const TypedRows& Binder::read(const Frame& frame, std::size_t begin, std::size_t count,
                              const Problems& known, std::optional<Duration>& time_unit) {
  const std::vector<Plan::Read>& reads = plan_->reads;
  Problems& problems = rows_.problems = known;
  columns_.clear();
  for (const std::size_t place : places_) columns_.push_back(frame.read(place, begin, count));

  key_columns_.clear();
  for (const std::size_t i : plan_->key) key_columns_.push_back({&reads[i].name, columns_[i]});
  rows_.keys = keys_.read(key_columns_, problems);

  if (const auto i = plan_->time) {
    rows_.times = read_times(columns_[*i], reads[*i].name, time_unit, times_, problems);
  }
  for (std::size_t i = 0; i < reads.size(); ++i) {
    Scratch& scratch = scratch_[i];
    if (reads[i].as_number) {
      rows_.numbers[i] = read_numbers(columns_[i], reads[i].name, scratch.numbers, problems);
    }
    if (reads[i].as_scalar) {
      rows_.scalars[i] = read_scalars(columns_[i], scratch.scalars, scratch.digits);
    }
  }

  std::ranges::stable_sort(problems, {}, &Problem::row);
  const auto repeats = std::ranges::unique(problems, {}, &Problem::row);
  problems.erase(repeats.begin(), repeats.end());
  return rows_;
}

}  // namespace stillwell::detail
