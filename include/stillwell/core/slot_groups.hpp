#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "stillwell/core/any_operator.hpp"
#include "stillwell/core/buffer.hpp"

namespace stillwell::detail {

/// A batch of single numbers, sorted by slot and otherwise in order. With few keys, each key's
/// rows can then go through an array kernel, while its window stays in the cache.
class SlotGroups {
 public:
  /// Whether the keys have enough rows each to repay the sort.
  static bool is_worthwhile(std::size_t rows, std::size_t slots) { return rows >= 64 * slots; }
  /// The size of batch that suits this many keys, or 0 if it would not stay in the cache.
  static std::size_t best_rows(std::size_t slots) {
    constexpr std::size_t kMostRows = std::size_t{1} << 18;
    return is_worthwhile(kMostRows, slots) ? std::min(kMostRows, 512 * slots) : 0;
  }

  /// Every slot of `input` must be below `slots`. Times are sorted too, if `has_times`.
  void sort(const BatchInput& input, std::size_t slots, bool has_times);

  /// A slot's rows are [begin, end) in the arrays below.
  [[nodiscard]] std::size_t begin(Slot slot) const { return slot == 0 ? 0 : ends_[slot - 1]; }
  [[nodiscard]] std::size_t end(Slot slot) const { return ends_[slot]; }
  [[nodiscard]] const double* numbers() const { return numbers_.data(); }
  [[nodiscard]] const Time* times() const { return times_.data(); }
  [[nodiscard]] double* results() { return results_.data(); }

  /// Copies `results` to `output`, in the order of the input.
  void unsort(double* output) const;

 private:
  /// Each key's rows are a stream, and the hardware cannot prefetch so many.
  static constexpr std::size_t kAhead = 8;

  LargeVector<std::uint32_t> ends_;
  /// Each input row's position after the sort.
  LargeVector<std::uint32_t> places_;
  LargeVector<double> numbers_;
  LargeVector<Time> times_;
  LargeVector<double> results_;
};

}  // namespace stillwell::detail
