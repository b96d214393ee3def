#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "stillwell/core/ring.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell::detail {

/// Finds the value `periods` rows ago or, for a duration T, the newest value at or before t - T.
/// The caller's state holds the values from that one to the newest, and their times if needed.
class Lookback {
 public:
  /// With `keeps_times`, times are stored even if `periods` is a number of rows.
  Lookback(Extent periods, std::int64_t max_rows, bool keeps_times = false)
      : periods_(periods),
        capacity_(window_capacity(periods, max_rows) + 1),
        timed_(keeps_times || periods.is_duration()) {}

  /// Adds a row and returns the earlier value, or missing if there is none. Calls `dropped(value)`
  /// after each eviction, at which point at least one value remains.
  double push(Ring<double>& values, Ring<Time>& times, double x, Time time,
              const auto& dropped) const {
    const auto drop = [&] {
      if (timed_) times.pop_front();
      dropped(values.pop_front());
    };
    if (timed_) time = std::max(time, newest(times));
    const auto is_old = [&](std::size_t i) {
      return has_passed(periods_.duration(), times[i], time);
    };
    if (values.size() == capacity_) {
      if (periods_.is_duration() && !is_old(1)) refuse_full_window(capacity_ - 1);
      drop();
    }
    values.push_back(x, capacity_);
    if (timed_) times.push_back(time, capacity_);
    if (!periods_.is_duration()) return values.size() == capacity_ ? values.front() : kMissing;

    while (times.size() > 1 && is_old(1)) drop();
    return is_old(0) ? values.front() : kMissing;
  }

  /// The batch form of `push`, for untimed rows. `result(x, earlier)` gives each row's result, if
  /// there is an earlier value. Stops at the first missing value, and returns the rows done.
  std::size_t push_many(Ring<double>& values, Ring<Time>& times, std::span<const double> xs,
                        double* results, const auto& result) const {
    std::size_t row = 0;
    for (; row < std::min(capacity_, xs.size()); ++row) {
      if (is_missing(xs[row])) return row;
      const double earlier = push(values, times, xs[row], kNoTime, [](double /*dropped*/) {});
      results[row] = is_missing(earlier) ? kMissing : result(xs[row], earlier);
    }
    if (row == xs.size()) return row;
    const std::size_t periods = capacity_ - 1;
    // Blocks are short, so that the search for missing values overlaps with the writes.
    constexpr std::size_t kBlock = 64;
    while (row + kBlock <= xs.size() && !has_missing(xs.subspan(row, kBlock))) {
      for (std::size_t i = 0; i < kBlock; ++i) {
        results[row + i] = result(xs[row + i], xs[row + i - periods]);
      }
      row += kBlock;
    }
    for (; row < xs.size() && !is_missing(xs[row]); ++row) {
      results[row] = result(xs[row], xs[row - periods]);
    }
    slide_ring(values, xs.first(row));
    return row;
  }

  /// The maximum number of rows to look back, plus one.
  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  [[nodiscard]] bool needs_time() const { return timed_; }
  void check(const Ring<double>& values, const Ring<Time>& times) const {
    check_window(values, times, capacity_, timed_);
  }

 private:
  Extent periods_;
  std::size_t capacity_;
  bool timed_;
};

}  // namespace stillwell::detail
