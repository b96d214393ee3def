#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "stillwell/core/chain.hpp"

namespace stillwell {

struct AdwinParams {
  double delta = 0.002;
  std::int64_t clock = 32;
  std::int64_t max_buckets = 5;
  std::int64_t min_window_length = 5;
  std::int64_t grace_period = 10;
  std::int64_t max_rows = 1'000'000'000'000;
};

/// Bifet and Gavalda's adaptive window: it grows until an older and a newer part differ in mean.
class Adwin : public detail::BuiltIn<Adwin, AdwinParams> {
 public:
  using Output = Detection;

  /// A run of consecutive values: count, mean and sum of squared deviations from the mean.
  struct Bucket {
    std::int64_t count = 0;
    double mean = 0;
    double squares = 0;
    STILLWELL_FIELDS(count, mean, squares)

    void absorb(const Bucket& other);
  };

  struct State {
    /// The number of rows in the window, and the number since the last test.
    std::int64_t width = 0;
    std::int64_t untested = 0;
    /// The score from the last test of this window.
    double score = 0;
    /// Oldest first. Bucket counts are powers of two, in non-increasing order.
    std::vector<Bucket> buckets;
    STILLWELL_FIELDS(width, untested, score, buckets)
  };

  static const Declaration<Params>& declaration();
  explicit Adwin(Params params = {});

  Detection update(State& state, double x) const {
    if (std::abs(x) > kLargest) return {state.score, false};
    insert(state, x);
    if (++state.untested == params().clock) {
      state.untested = 0;
      if (state.width > params().grace_period) state.score = best_cut(state);
    }
    const Detection result{state.score, state.score > 1};
    if (result.alarm) {
      state.buckets.clear();
      state.width = 0;
      state.score = 0;
    }
    return result;
  }

  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;

 private:
  /// The squares of larger values could overflow.
  static constexpr double kLargest = 1e140;

  void insert(State& state, double x) const;
  /// The largest ratio of the difference in means to its bound, over all bucket boundaries.
  [[nodiscard]] double best_cut(const State& state) const;
};

}  // namespace stillwell
