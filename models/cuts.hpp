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

/// The random trees of `half_space_trees`, over a unit cube with one dimension per feature. Nodes
/// are numbered from 1, and the children of node n are 2n and 2n + 1.
class Cuts {
 public:
  Cuts(const HalfSpaceTreesParams& params, std::size_t features);

  /// Calls `visit(tree, leaf)` with the leaf that a point lies in, for each tree in order.
  template <class Visit>
  void find_leaves(const double* point, const Visit& visit) const {
    // Each level's load depends on the previous one, so interleave trees to hide the latency.
    constexpr std::size_t kInterleave = 16;
    for (std::size_t first = 0; first < trees_; first += kInterleave) {
      const std::size_t count = std::min(kInterleave, trees_ - first);
      std::array<std::uint32_t, kInterleave> nodes{};
      nodes.fill(1);
      for (std::size_t depth = 0; depth < height_; ++depth) {
        for (std::size_t i = 0; i < count; ++i) {
          const std::size_t at = ((first + i) << height_) + nodes[i];
          nodes[i] = (2 * nodes[i]) + (point[split_features_[at]] >= split_values_[at] ? 1 : 0);
        }
      }
      for (std::size_t i = 0; i < count; ++i) visit(first + i, nodes[i]);
    }
  }

 private:
  struct Box {
    std::vector<double> corner;
    std::vector<double> lengths;
  };

  void draw(std::size_t tree, std::size_t node, Box& box, double perimeter);

  std::uint64_t seed_;
  std::size_t trees_;
  std::size_t height_;
  /// For each internal node: the feature that it splits on, and the split value.
  std::vector<std::uint16_t> split_features_;
  std::vector<double> split_values_;
};

/// A thread-safe cache of `Cuts` by number of features, which is unknown until the first row.
class CutsCache {
 public:
  std::shared_ptr<const Cuts> get(const HalfSpaceTreesParams& params, std::size_t features) {
    const std::scoped_lock lock{mutex_};
    std::shared_ptr<const Cuts>& cuts = cache_[features];
    if (!cuts) cuts = std::make_shared<const Cuts>(params, features);
    return cuts;
  }

 private:
  std::mutex mutex_;
  std::map<std::size_t, std::shared_ptr<const Cuts>> cache_;
};

}  // namespace stillwell::detail
