#pragma once

#include <cstddef>
#include <cstdint>

#include "stillwell/core/operator.hpp"
#include "stillwell/core/ring.hpp"

namespace stillwell {

/// A look-ahead operator's pending rows, oldest first. Missing rows are only counted, but their
/// results must not overtake those of earlier rows.
struct Waiting {
  /// The maximum number of missing rows queued behind one value. One more ends the segment, like a
  /// flush. The limit is below the default `max_held`, so that a dead sensor does not stop the job.
  static constexpr std::int64_t kLongestGap = 500'000;

  /// For each row that has a value: its time, and how many missing rows came after it.
  Ring<Time> times;
  Ring<std::int64_t> gaps;
  STILLWELL_FIELDS(times, gaps)

  [[nodiscard]] std::size_t size() const { return times.size(); }
  [[nodiscard]] bool empty() const { return times.empty(); }

  void add(Time time, std::size_t capacity) {
    times.push_back(time, capacity);
    gaps.push_back(0, capacity);
  }

  /// Queues a missing row. Returns false if no row is pending or the gap is at its limit.
  bool add_missing() {
    if (empty() || gaps.back() >= kLongestGap) return false;
    ++gaps.back();
    return true;
  }

  /// Emits `result` for the oldest row, and `missing` for each missing row behind it.
  template <class Output, class Emit>
  void release(const Output& result, const Output& missing, const Emit& emit) {
    const Time time = times.pop_front();
    emit(result, time);
    for (std::int64_t gap = gaps.pop_front(); gap > 0; --gap) emit(missing, time);
  }

  void rebuild() const {
    require(gaps.size() == times.size() &&
                gaps.all_of([](std::int64_t gap) { return gap >= 0 && gap <= 2 * kLongestGap; }),
            "each waiting row must have a count of the missing rows behind it");
  }
};

namespace detail {

/// Queues a missing row in `state.waiting`, or emits its result now if it cannot be queued.
template <class Op, class Emit>
void pass_missing(const Op& op, typename Op::State& state, Time time, const Emit& emit) {
  if (state.waiting.add_missing()) return;
  if (!state.waiting.empty()) op.flush(state, emit);
  emit(op.missing(), time);
}

}  // namespace detail

}  // namespace stillwell
