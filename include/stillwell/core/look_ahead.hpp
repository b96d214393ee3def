#pragma once

#include <cstddef>
#include <cstdint>

#include "stillwell/core/operator.hpp"
#include "stillwell/core/ring.hpp"

namespace stillwell {

/// The rows that a look-ahead operator has taken and not yet answered, oldest first. A missing row
/// takes no place of its own, but its result must not overtake those of the rows before it.
struct Waiting {
  /// The most missing rows that wait behind one value. The next one ends the segment, as a flush
  /// does. It is below a job's default `max_held`, so that a dead sensor does not stop the job.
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

  /// False if the missing row cannot wait, because nothing else does or the gap is full.
  bool add_missing() {
    if (empty() || gaps.back() >= kLongestGap) return false;
    ++gaps.back();
    return true;
  }

  /// Answers the oldest row with `result`, and the missing rows behind it with `missing`.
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

/// Puts a missing row behind those in `state.waiting`, or answers it if it cannot wait.
template <class Op, class Emit>
void pass_missing(const Op& op, typename Op::State& state, Time time, const Emit& emit) {
  if (state.waiting.add_missing()) return;
  if (!state.waiting.empty()) op.flush(state, emit);
  emit(op.missing(), time);
}

}  // namespace detail

}  // namespace stillwell
