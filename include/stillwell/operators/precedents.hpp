#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "stillwell/core/fields.hpp"

namespace stillwell::detail {

/// The recent history of a series, in blocks, for measuring how novel each new value is.
///
/// A row's level is the median of the last `kBlock` values, which is robust to spikes. The oldest
/// blocks serve only as context for later ones. The newest few do not yet count as precedents, so
/// that an event that builds up over several rows does not match itself.
struct Precedents {
  static constexpr std::size_t kBlock = 16;
  /// The number of context-only blocks. A level and the level before it need two.
  static constexpr std::size_t kContext = 2;

  /// Oldest first, from the start of a block.
  std::vector<double> values;
  STILLWELL_FIELDS(values)

  /// Appends a finite value and returns its novelty, distance / (distance + range), which is 0 if
  /// the value has a precedent or is only noise. Keeps at most `capacity` values.
  double add(double x, std::size_t capacity);

  /// The number of complete blocks.
  [[nodiscard]] std::size_t blocks() const { return blocks_.size(); }
  [[nodiscard]] bool ends_block() const { return values.size() % kBlock == 0; }
  /// The range of the values, excluding outliers.
  [[nodiscard]] double range() const { return value_coverage_.range; }
  /// The noise's standard deviation: the smaller of the estimates from steps and from spread.
  [[nodiscard]] double noise() const { return noise_; }

  void rebuild();

 private:
  struct Interval {
    double low = 0;
    double high = 0;

    [[nodiscard]] double distance(double x) const { return std::max({0.0, low - x, x - high}); }
    void include(const Interval& other) {
      low = std::min(low, other.low);
      high = std::max(high, other.high);
    }
  };

  struct Block {
    Interval values;
    Interval levels;
    double mean = 0;
    double median = 0;
    double largest_step = 0;
    /// The noise's standard deviation, as estimated from the block's steps and from its spread.
    double step_noise = 0;
    double spread_noise = 0;
  };

  /// The extent of either the values or the levels.
  struct Coverage {
    /// The interval covered by the blocks that count as precedents.
    Interval known;
    double range = 0;
  };

  [[nodiscard]] double newest_novelty() const;
  /// The distance to the nearest precedent, plus the distance outside the range of all precedents.
  [[nodiscard]] double value_distance(double x, double context) const;
  [[nodiscard]] double level_distance(double level, double context) const;
  [[nodiscard]] double level_at(std::size_t row) const;
  [[nodiscard]] std::span<const double> block_values(std::size_t block) const {
    return std::span{values}.subspan(block * kBlock, kBlock);
  }
  [[nodiscard]] Block summary(std::size_t block) const;
  /// The `rank`-th smallest projected value (from 0) among all blocks but the context blocks.
  double ranked(std::size_t rank, auto projection);
  Coverage coverage(Interval Block::* part);
  void update_statistics();

  // Caches derived from `values`.
  std::vector<Block> blocks_;
  Coverage value_coverage_;
  Coverage level_coverage_;
  double known_step_ = 0;
  double noise_ = 0;
  std::vector<double> scratch_;
};

}  // namespace stillwell::detail
