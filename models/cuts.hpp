#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "stillwell/models/half_space_trees.hpp"

namespace stillwell::detail {

/// The random trees of `half_space_trees`, over a unit cube with so many sides. A tree's nodes are
/// numbered from 1, and those below n are 2n and 2n + 1.
class Cuts {
 public:
  Cuts(const HalfSpaceTreesParams& params, std::size_t features);

  /// Calls `visit(tree, leaf)` with the leaf that a point lies in, for each tree in order.
  template <class Visit>
  void find_leaves(const double* point, const Visit& visit) const {
    // Each step waits for the one before it, so several trees take theirs side by side.
    constexpr std::size_t kAbreast = 16;
    for (std::size_t first = 0; first < trees_; first += kAbreast) {
      const std::size_t count = std::min(kAbreast, trees_ - first);
      std::array<std::uint32_t, kAbreast> nodes{};
      nodes.fill(1);
      for (std::size_t depth = 0; depth < height_; ++depth) {
        for (std::size_t i = 0; i < count; ++i) {
          const std::size_t at = ((first + i) << height_) + nodes[i];
          nodes[i] = (2 * nodes[i]) + (point[sides_[at]] >= places_[at] ? 1 : 0);
        }
      }
      for (std::size_t i = 0; i < count; ++i) visit(first + i, nodes[i]);
    }
  }

 private:
  struct Box;

  void draw(std::size_t tree, std::size_t node, Box& box, double perimeter);

  std::uint64_t seed_;
  std::size_t trees_;
  std::size_t height_;
  /// For each node that is not a leaf: which side it cuts, and where.
  std::vector<std::uint16_t> sides_;
  std::vector<double> places_;
};

/// An operator learns the number of features only from its rows. Any thread may ask.
class CutsBySize {
 public:
  std::shared_ptr<const Cuts> get(const HalfSpaceTreesParams& params, std::size_t features) {
    const std::scoped_lock lock{mutex_};
    std::shared_ptr<const Cuts>& cuts = made_[features];
    if (!cuts) cuts = std::make_shared<const Cuts>(params, features);
    return cuts;
  }

 private:
  std::mutex mutex_;
  std::map<std::size_t, std::shared_ptr<const Cuts>> made_;
};

}  // namespace stillwell::detail
