#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "stillwell/core/fields.hpp"

namespace stillwell::detail {

/// A series' last values, cut into blocks, and how far a new value is from anything in them.
///
/// A row's level is the median of the last `kBlock` values, which spikes do not move. The oldest
/// blocks are only the context of the next. The newest few are no precedent yet, so that an event
/// that builds up over some rows does not excuse itself.
struct Precedents {
  static constexpr std::size_t kBlock = 16;
  /// The oldest blocks. It takes two to give a level and the level before it.
  static constexpr std::size_t kContext = 2;

  /// Oldest first, from the start of a block.
  std::vector<double> values;
  STILLWELL_FIELDS(values)

  /// Takes a finite value and returns its novelty, distance / (distance + range), which is 0 if it
  /// has a precedent or is only noise. At most `capacity` values are kept.
  double add(double x, std::size_t capacity);

  /// The complete blocks.
  [[nodiscard]] std::size_t blocks() const { return blocks_.size(); }
  [[nodiscard]] bool ends_block() const { return values.size() % kBlock == 0; }
  /// From the least value to the greatest, wild ones aside.
  [[nodiscard]] double range() const { return value_coverage_.range; }
  /// The standard deviation of noise that would give the usual steps or spread, whichever is less.
  [[nodiscard]] double noise() const { return noise_; }

  void rebuild();

 private:
  struct Interval {
    double low = 0;
    double high = 0;

    [[nodiscard]] double distance(double x) const;
    void include(const Interval& other);
  };

  struct Block {
    Interval values;
    Interval levels;
    double mean = 0;
    double median = 0;
    double largest_step = 0;
    /// The standard deviations of independent noise that would give its steps, and its spread.
    double step_noise = 0;
    double spread_noise = 0;
  };

  /// Of the values, or of the levels.
  struct Coverage {
    /// What the blocks that are precedents cover.
    Interval known;
    double range = 0;
  };

  [[nodiscard]] double newest_novelty() const;
  /// To the nearest precedent, plus how far it lies outside all of them.
  [[nodiscard]] double value_distance(double x, double context) const;
  [[nodiscard]] double level_distance(double level, double context) const;
  [[nodiscard]] double level_at(std::size_t row) const;
  [[nodiscard]] std::span<const double> block_values(std::size_t block) const;
  [[nodiscard]] Block summary(std::size_t block) const;
  /// The value of that rank, from 0 upwards, among all blocks but the oldest.
  template <class Projection>
  double ranked(std::size_t rank, Projection projection);
  Coverage coverage(Interval Block::* part);
  void survey();

  // All of these follow from the values.
  std::vector<Block> blocks_;
  Coverage value_coverage_;
  Coverage level_coverage_;
  double known_step_ = 0;
  double noise_ = 0;
  std::vector<double> scratch_;
};

}  // namespace stillwell::detail
