#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "stillwell/core/chain.hpp"

namespace stillwell {

struct TopKParams {
  std::int64_t k = 3;
  std::int64_t size = 200;
  bool as_text = false;
};

/// The most frequent numbers or texts so far, by Space-Saving.
///
/// It has `size` counters. A value that has none takes over the smallest, and inherits its count.
class TopK : public detail::BuiltIn<TopK, TopKParams> {
 public:
  using Input = Scalar;
  static constexpr bool kGivesTexts = true;

  struct Output {
    Labels value;
    Components count;
    STILLWELL_FIELDS(value, count)
  };

  /// The value's true count is between `count - error` and `count`. A text that is the same value
  /// as a number has that `number` too.
  struct Counter : Label {
    std::int64_t count = 0;
    std::int64_t error = 0;
    STILLWELL_FIELDS(number, text, count, error)
  };

  struct State {
    std::int64_t total = 0;
    /// In falling order of count.
    std::vector<Counter> counters;
    STILLWELL_FIELDS(total, counters)
  };

  static const Declaration<Params>& declaration();
  explicit TopK(Params given = {});

  Output update(State& state, Scalar x) const;
  void merge(State& into, const State& other) const;

  [[nodiscard]] bool reads_labels() const { return !params().as_text; }
  [[nodiscard]] Output missing() const { return {Labels(k()), Components{k()}}; }
  /// `top`, the first k values with their counts, and `max_error`, which bounds every error.
  [[nodiscard]] Value derived(const State& state) const;
  void check(const State& state) const;

 private:
  [[nodiscard]] std::size_t k() const { return static_cast<std::size_t>(params().k); }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(params().size); }
  /// The most times that a value with no counter can have occurred.
  [[nodiscard]] std::int64_t uncounted(const State& state) const {
    return state.counters.size() < size() ? 0 : state.counters.back().count;
  }
};

}  // namespace stillwell
