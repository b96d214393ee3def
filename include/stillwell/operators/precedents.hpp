#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "stillwell/core/fields.hpp"

namespace stillwell {

/// A series' last values, cut into blocks, and how far a new value is from anything in them.
///
/// The oldest block is only the context of the next. The newest few are no precedent yet, so that
/// an event that builds up over some rows does not excuse itself.
struct Precedents {
  static constexpr std::size_t kBlock = 16;

  /// Oldest first, from the start of a block.
  std::vector<double> values;
  STILLWELL_FIELDS(values)

  /// In the series' unit. `distance` is 0 for a value that has a precedent or is only noise, and
  /// `range` is what to measure it by.
  struct Departure {
    double distance = 0;
    double range = 0;
  };

  /// Takes a finite value, and compares it with those before. At most `capacity` values are kept.
  Departure add(double x, std::size_t capacity);

  /// The complete blocks.
  [[nodiscard]] std::size_t blocks() const { return blocks_.size(); }
  [[nodiscard]] bool ends_block() const { return values.size() % kBlock == 0; }
  /// From the least value to the greatest, wild ones aside.
  [[nodiscard]] double range() const { return range_; }
  /// The standard deviation of independent noise that would give the usual steps between rows.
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
    Interval extent;
    double mean = 0;
    double largest_step = 0;
    double noise = 0;
  };

  [[nodiscard]] Departure newest_departure() const;
  /// To the nearest precedent, plus how far it lies outside all of them.
  [[nodiscard]] double value_distance(double x, double context) const;
  [[nodiscard]] double level_distance(double level, double context) const;
  [[nodiscard]] std::span<const double> block_values(std::size_t block) const;
  [[nodiscard]] Block summary(std::size_t block) const;
  /// The value of that rank, from 0 upwards, among all blocks but the oldest.
  template <class Projection>
  double ranked(std::size_t rank, Projection projection);
  void survey();

  // All of these follow from the values.
  std::vector<Block> blocks_;
  double range_ = 0;
  double noise_ = 0;
  /// What the blocks that are precedents cover.
  Interval known_values_;
  Interval known_levels_;
  double known_step_ = 0;
  std::vector<double> scratch_;
};

}  // namespace stillwell
