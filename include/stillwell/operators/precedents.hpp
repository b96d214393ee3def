#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "stillwell/core/fields.hpp"

namespace stillwell::detail {

/// How far a row lies from its nearest precedents, in three measures. All are 0 for a usual row.
struct Novelty {
  /// The largest distance in any view, in the data's unit.
  double distance = 0;
  /// The weighted sum of the distances, each as a share of its view's range.
  double share = 0;
  /// The largest -log P(a new extreme goes at least so far), under each view's fitted tail.
  double surprise = 0;
};

/// The recent history of a series, in blocks, for measuring how novel each new value is.
///
/// A row has four views: its value; its step from the last value; its level, the median of the last
/// `kLevelRows` values; and its shift, the mean of the last two levels less that of the two before.
/// The oldest blocks serve only as context for later ones. The newest few do not yet count as
/// precedents, so that an event that builds up over several rows does not match itself.
struct Precedents {
  static constexpr std::size_t kBlock = 16;
  static constexpr std::size_t kLevelRows = 8;
  /// The number of context-only blocks, which hold the four levels of a shift.
  static constexpr std::size_t kContext = 2;

  /// Oldest first, from the start of a block.
  std::vector<double> values;
  STILLWELL_FIELDS(values)

  /// Appends a finite value and returns its novelty. Keeps at most `capacity` values.
  Novelty add(double x, std::size_t capacity);

  /// The number of complete blocks.
  [[nodiscard]] std::size_t blocks() const { return blocks_.size(); }
  [[nodiscard]] bool ends_block() const { return values.size() % kBlock == 0; }
  /// The number of rows that count as precedents.
  [[nodiscard]] std::size_t known_rows() const { return extremes_[Values][0].size() * kBlock; }
  /// The range of the values, excluding outliers. Needs a block beyond the context.
  [[nodiscard]] double range() const { return range_of(Values); }
  /// The noise's standard deviation, from the median range of a block's values. Needs the same.
  [[nodiscard]] double noise() const;

  void rebuild();

 private:
  enum View : unsigned char { Values, Steps, Levels, Shifts };
  static constexpr std::size_t kViews = 4;

  /// One item for each side of a view: the lower, on which numbers are negated, and the upper.
  template <class T>
  using Sides = std::array<T, 2>;

  struct Block {
    std::array<Sides<double>, kViews> extremes;
    /// The smallest step that is more than rounding error, or infinity.
    double smallest_step = 0;
  };

  [[nodiscard]] double level_at(std::size_t row) const;
  [[nodiscard]] std::array<double, kViews> views_at(std::size_t row) const;
  [[nodiscard]] Block summary(std::size_t block) const;
  [[nodiscard]] Novelty newest_novelty() const;
  /// The distance to the nearest precedent: a value, or in other views the extent of a block.
  [[nodiscard]] double distance(std::size_t view, double x) const;
  [[nodiscard]] double surprise(std::size_t view, double x, double apart) const;
  [[nodiscard]] double centre(std::size_t view) const;
  /// The smallest step, which for counts and rounded values is their unit. 0 for a constant series.
  [[nodiscard]] double resolution() const;
  /// The range of the precedents without the blocks that may be outliers.
  [[nodiscard]] double trimmed_range(std::size_t view) const;
  [[nodiscard]] double range_of(std::size_t view) const;
  /// Summarises the next complete block, which makes an earlier one a precedent.
  void close_block();
  void drop_oldest_block();

  // Caches derived from `values`.
  std::vector<Block> blocks_;
  /// The extremes of the blocks that count as precedents, in descending order.
  std::array<Sides<std::vector<double>>, kViews> extremes_;
};

}  // namespace stillwell::detail
