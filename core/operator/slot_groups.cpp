#include "stillwell/core/slot_groups.hpp"

#include <numeric>

namespace stillwell::detail {

void SlotGroups::sort(const BatchInput& input, std::size_t slots, bool has_times) {
  const std::span<const Slot> rows{input.slots, input.rows};
  ends_.assign(slots, 0);
  std::uint32_t* const next = ends_.data();
  for (const Slot slot : rows) ++next[slot];
  std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), std::uint32_t{0});

  places_.resize(rows.size());
  numbers_.resize(rows.size() + kAhead);
  results_.resize(rows.size() + kAhead);
  const double* const from = input.numbers[0];
  double* const numbers = numbers_.data();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const std::uint32_t place = next[rows[row]]++;
    places_[row] = place;
    numbers[place] = from[row];
    __builtin_prefetch(numbers + place + kAhead, 1);
  }
  if (!has_times) return;
  times_.resize(rows.size() + kAhead);
  for (const Time* time = input.times; const std::uint32_t place : places_) {
    times_[place] = *time++;
    __builtin_prefetch(&times_[place + kAhead], 1);
  }
}

void SlotGroups::unsort(double* output) const {
  for (const std::uint32_t place : places_) {
    *output++ = results_[place];
    __builtin_prefetch(&results_[place + kAhead]);
  }
}

}  // namespace stillwell::detail
