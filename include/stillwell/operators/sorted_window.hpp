#pragma once

#include <cstddef>

#include "stillwell/core/operator.hpp"
#include "stillwell/core/ring.hpp"
#include "stillwell/operators/sorted_values.hpp"

namespace stillwell {

/// Values in a window, and the same values in order, at O(log w) a row.
struct SortedWindow {
  Ring<double> values;
  /// Empty in a window of so many rows.
  Ring<Time> times;
  STILLWELL_FIELDS(values, times)

  void push(double x, std::size_t capacity) {
    values.push_back(x, capacity);
    sorted_.insert(x, capacity);
  }

  void pop() {
    sorted_.erase(values.pop_front());
    if (!times.empty()) times.pop_front();
  }

  [[nodiscard]] const SortedValues& sorted() const { return sorted_; }

  void rebuild() {
    require(values.all_of([](double x) { return !is_missing(x); }), "values must be finite");
    sorted_ = {};
    for (std::size_t i = 0; i < values.size(); ++i) sorted_.insert(values[i], values.size());
  }

 private:
  SortedValues sorted_;
};

}  // namespace stillwell
