#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

#include "stillwell/core/ring.hpp"

namespace stillwell::detail {

/// 1 over the standard normal distribution's upper quartile. It turns the median absolute
/// deviation of Gaussian values into their standard deviation.
inline constexpr double kMadToStd = 1.482602218505602;

/// `sorted` must not be empty. Here and in `quantile_of`, at most two adjacent ranks are read.
double median_of(const auto& sorted) {
  const double upper = sorted[sorted.size() / 2];
  return sorted.size() % 2 == 1 ? upper : std::midpoint(sorted[(sorted.size() / 2) - 1], upper);
}

/// Interpolated linearly at rank q (n - 1).
double quantile_of(const auto& sorted, double q) {
  const double place = q * static_cast<double>(sorted.size() - 1);
  const auto rank = static_cast<std::size_t>(place);
  const double fraction = place - static_cast<double>(rank);
  return fraction == 0 ? sorted[rank] : std::lerp(sorted[rank], sorted[rank + 1], fraction);
}

/// A B+ tree of numbers with subtree counts. Its members are as in `SortedValues`.
class RankTree {
 public:
  /// A node splits when it has this many items. Unless it is the root, it has at least `kMinItems`.
  static constexpr std::uint32_t kFull = 64;

  void insert(double x, std::size_t limit);
  void erase(double x);
  [[nodiscard]] std::size_t size() const { return root_.count; }
  double operator[](std::size_t rank) const;

 private:
  static constexpr std::uint32_t kMinItems = kFull / 3;

  /// A parent's entry for a node. A leaf's items are values; an inner node's are branches.
  struct Branch {
    /// The largest value in the subtree, and the subtree's number of values.
    double last = 0;
    std::uint32_t count = 0;
    std::uint32_t node = 0;
    std::uint32_t items = 0;
  };

  /// Nodes of one kind, each `kFull` items long.
  template <class Item>
  struct Pool {
    std::vector<Item> items;
    /// The free list: entries from index `used` onwards are free nodes.
    std::vector<std::uint32_t> spare;
    std::uint32_t used = 0;

    Item* of(const Branch& branch) { return &items[std::size_t{branch.node} * kFull]; }
    [[nodiscard]] const Item* of(const Branch& branch) const {
      return &items[std::size_t{branch.node} * kFull];
    }
    void grow(std::size_t nodes);
    Branch split(Branch& full);
    bool rebalance(Branch& left, Branch& right);
    void redistribute(Branch& left, Branch& right, std::uint32_t left_items);
  };

  void make_room(std::size_t limit);
  void insert_below(Branch& branch, std::uint32_t height, double x);
  void erase_below(Branch& branch, std::uint32_t height, double x);
  Branch split(Branch& full, std::uint32_t height);

  /// The first leaf is in use from the start.
  Pool<double> leaves_{.items = {}, .spare = {}, .used = 1};
  Pool<Branch> inner_;
  Branch root_;
  /// 0 while the root is a leaf.
  std::uint32_t height_ = 0;
  /// The number of values that the pools can hold even if every node is minimally filled.
  std::uint32_t room_ = 0;
};

/// Finite numbers in ascending order, where inserting, erasing and reading by rank cost O(log n).
///
/// A small set is one sorted array, and moves to a tree for good when it grows. Results depend only
/// on the values held, not on insertion order (-0.0 is stored as 0.0), so the set can serve as a
/// cache. It allocates only when it holds more values than ever before.
class SortedValues {
 public:
  /// `limit` is the maximum size that the set will reach; no memory is reserved beyond it.
  void insert(double x, std::size_t limit);
  /// `x` must be one of the values.
  void erase(double x);
  /// `erase(old)` and then `insert(x, ...)`.
  void replace(double old, double x);

  [[nodiscard]] std::size_t size() const { return tree_.empty() ? few_.size() : tree_[0].size(); }
  /// The `rank`-th smallest value, counting from 0.
  double operator[](std::size_t rank) const {
    return tree_.empty() ? few_.array()[rank] : tree_[0][rank];
  }

  /// The median distance of the values from `centre`, in O(log^2 n). The set must not be empty.
  [[nodiscard]] double median_distance(double centre) const;

  void borrow(Slab& slab, std::size_t limit) { few_.borrow(slab, limit); }
  [[gnu::always_inline]] void prefetch() const {
    const double* const first = few_.array().data();
    __builtin_prefetch(first, 1);
    __builtin_prefetch(first + (few_.size() / 2), 1);
    few_.prefetch();
  }

 private:
  Ring<double> few_;
  /// Empty, or one tree with all the values.
  std::vector<RankTree> tree_;
};

}  // namespace stillwell::detail
