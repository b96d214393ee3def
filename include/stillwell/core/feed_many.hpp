#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>

#include "stillwell/core/any_operator.hpp"

// Runs a look-ahead operator's batch kernel on one key's rows.

namespace stillwell::detail {

/// A `LookAheadOperator` with a batch kernel for a window of `window_rows()` rows, if it needs no
/// time. After that many consecutive values, each further value must release exactly one result.
/// `slide(State&, std::span<const double>, double* results)` computes those results, bit-identical
/// to `update`'s, and updates all of the state but `waiting`. The window's values precede the span
/// in memory, and no value is missing.
template <class Op>
concept SlidingLookAhead =
    LookAheadOperator<Op> && requires(const Op op, typename Op::State state) {
      { op.window_rows() } -> std::same_as<std::size_t>;
      op.slide(state, std::span<const double>{}, static_cast<double*>(nullptr));
    };

/// Slides the window over the rows from `first` to `end`. No value is missing among those rows or
/// the window's worth before them, so every result is delayed by the same number of rows.
template <SlidingLookAhead Op>
void feed_run(const Op& op, typename Op::State& state, const BatchInput& input, std::size_t first,
              std::size_t end, Emitted& emitted) {
  const std::size_t rows = end - first;
  const std::size_t before = emitted.size();
  OwnedColumn& results = emitted.columns.front();
  results.resize(before + rows);
  op.slide(state, {input.numbers[0] + first, rows}, static_cast<double*>(results.at(before)));

  emitted.causes.resize(before + rows);
  std::iota(emitted.causes.data() + before, emitted.causes.data() + before + rows,
            static_cast<std::uint32_t>(first));
  if (input.times == nullptr) {
    // Under GCC 12, inserting copies of a time stalls on store forwarding for each one.
    emitted.times.resize(before + rows);
    std::ranges::fill(std::span{emitted.times}.subspan(before), kNoTime);
    return;
  }
  const Time* const released = input.times + first - state.waiting.size();
  emitted.times.insert(emitted.times.end(), released, released + rows);
  slide_ring(state.waiting.times, std::span{input.times, end});
}

/// `StateArray::feed` for one key. `emitter(emitted, row)` gives the `emit` for a single row.
template <SlidingLookAhead Op, class Emitter>
void feed_many(const Op& op, typename Op::State& state, const BatchInput& input, Emitted& emitted,
               const Emitter& emitter) {
  const std::span<const double> xs{input.numbers[0], input.rows};
  const bool has_gaps = has_missing(xs);
  std::size_t consecutive = 0;
  for (std::size_t row = 0; row < xs.size();) {
    if (consecutive == op.window_rows() && !is_missing(xs[row])) {
      std::size_t end = has_gaps ? row : xs.size();
      while (end < xs.size() && !is_missing(xs[end])) ++end;
      feed_run(op, state, input, row, end, emitted);
      row = end;
    } else {
      const Time time = input.times != nullptr ? input.times[row] : kNoTime;
      step(op, state, xs[row], time, emitter(emitted, static_cast<std::uint32_t>(row)));
      consecutive = is_missing(xs[row]) ? 0 : consecutive + 1;
      ++row;
    }
  }
}

}  // namespace stillwell::detail
