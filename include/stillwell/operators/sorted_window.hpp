#pragma once

#include <cstddef>
#include <span>

#include "stillwell/core/operator.hpp"
#include "stillwell/core/ring.hpp"
#include "stillwell/operators/sorted_values.hpp"

namespace stillwell::detail {

/// For each window of `width` finite values in `xs`, writes the `rank`-th smallest to `lower`.
/// Returns the next larger values, where they exist, in a buffer valid until this thread's next
/// call.
const double* ranked_pairs(std::span<const double> xs, std::size_t width, std::size_t rank,
                           double* lower);

/// Values in a window, and the same values in order, at O(log w) a row.
struct SortedWindow {
  Ring<double> values;
  /// Empty for a count-based window.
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

  /// `pop` and `push`, for a count-based window.
  void replace(double x) {
    sorted_.replace(values.pop_front(), x);
    values.push_back(x, 0);
  }

  void borrow(Slab& slab, std::size_t capacity) { sorted_.borrow(slab, capacity); }
  [[gnu::always_inline]] void prefetch() const {
    values.prefetch();
    sorted_.prefetch();
  }

  [[nodiscard]] const SortedValues& sorted() const { return sorted_; }

  /// In a short window, `replace` is faster than ranking the rows.
  [[nodiscard]] bool can_slide(std::size_t rows) const {
    return values.size() > 32 && rows >= (2 * values.size()) + 64;
  }

  /// As `Window::slide`. `op.least_rank(size)` is the first of the two ranks that its result reads.
  std::size_t slide(const auto& op, std::span<const double> xs, double* results) {
    if (has_missing(xs)) xs = {xs.begin(), std::ranges::find_if(xs, is_missing)};
    if (!can_slide(xs.size())) return 0;
    const std::size_t width = values.size();
    const std::size_t rank = op.least_rank(width);
    const double* const upper =
        ranked_pairs({xs.data() - (width - 1), xs.size() + width - 1}, width, rank, results);
    for (std::size_t i = 0; i < xs.size(); ++i) {
      results[i] = op.result(RankPair{width, rank, results[i], upper[i]});
    }
    for (const double x : xs.last(width)) replace(x);
    return xs.size();
  }

  void rebuild() {
    require(values.all_of([](double x) { return !is_missing(x); }), "values must be finite");
    sorted_ = {};
    for (std::size_t i = 0; i < values.size(); ++i) sorted_.insert(values[i], values.size());
  }

 private:
  /// Stands in for the window in an operator's `result`, which reads only two adjacent ranks.
  struct RankPair {
    std::size_t width;
    std::size_t rank;
    double lower;
    double upper;

    [[nodiscard]] const RankPair& sorted() const { return *this; }
    [[nodiscard]] std::size_t size() const { return width; }
    double operator[](std::size_t wanted) const { return wanted == rank ? lower : upper; }
  };

  SortedValues sorted_;
};

}  // namespace stillwell::detail
