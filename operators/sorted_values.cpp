#include "stillwell/operators/sorted_values.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

namespace stillwell::detail {
namespace {

// A value's position is unpredictable, so these functions scan the whole leaf branch-free.

void insert_sorted(double* values, std::size_t size, double x) {
  values[size] = size == 0 ? x : std::max(values[size - 1], x);
  if (size == 0) return;
  for (std::size_t i = size - 1; i > 0; --i) {
    values[i] = std::min(values[i], std::max(values[i - 1], x));
  }
  values[0] = std::min(values[0], x);
}

void erase_sorted(double* values, std::size_t size, double x) {
  for (std::size_t i = 0; i + 1 < size; ++i) {
    const double own = values[i];
    const double next = values[i + 1];
    values[i] = own < x ? own : next;
  }
}

/// `erase_sorted` and `insert_sorted` in one pass, two values at a time. Neighbours are shuffled in
/// registers, because a load that straddles two recent stores would stall.
void replace_sorted(std::span<double> values, double old, double x) {
  using Pair = double __attribute__((vector_size(16)));
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  // `kept` has the values without `old`. Each result is `x`, clamped between two of them.
  Pair kept{-kInfinity, -kInfinity};
  std::size_t i = 0;
  for (; i + 2 < values.size(); i += 2) {
    Pair own;
    std::memcpy(&own, &values[i], sizeof own);
    const Pair before = std::exchange(kept, own < old ? own : Pair{own[1], values[i + 2]});
    const Pair lower{before[1], kept[0]};
    const Pair raised = lower > x ? lower : x;
    const Pair result = raised < kept ? raised : kept;
    std::memcpy(&values[i], &result, sizeof result);
  }
  double lower = kept[1];
  if (i + 1 < values.size()) {
    const double upper = values[i] < old ? values[i] : values[i + 1];
    values[i++] = std::min(upper, std::max(std::exchange(lower, upper), x));
  }
  values[i] = std::max(lower, x);
}

}  // namespace

template <class Item>
void RankTree::Pool<Item>::grow(std::size_t nodes) {
  items.reserve(nodes * kFull);
  items.resize(nodes * kFull);
  spare.reserve(nodes);
  while (spare.size() < nodes) spare.push_back(static_cast<std::uint32_t>(spare.size()));
}

/// Moves items between two neighbours until the left one has `left_items`.
template <class Item>
void RankTree::Pool<Item>::redistribute(Branch& left, Branch& right, std::uint32_t left_items) {
  Item* const low = of(left);
  Item* const high = of(right);
  if (left_items < left.items) {
    const std::uint32_t moved = left.items - left_items;
    std::copy_backward(high, high + right.items, high + right.items + moved);
    std::copy_n(low + left_items, moved, high);
  } else if (left_items > left.items) {
    const std::uint32_t moved = left_items - left.items;
    std::copy_n(high, moved, low + left.items);
    std::copy(high + moved, high + right.items, high);
  }
  right.items = left.items + right.items - left_items;
  left.items = left_items;

  const std::uint32_t total = left.count + right.count;
  if constexpr (std::is_same_v<Item, double>) {
    left.last = low[left_items - 1];
    left.count = left_items;
  } else {
    left.last = low[left_items - 1].last;
    left.count = 0;
    for (std::uint32_t i = 0; i < left_items; ++i) left.count += low[i].count;
  }
  right.count = total - left.count;
}

/// Returns a new node with the upper half of the items.
template <class Item>
RankTree::Branch RankTree::Pool<Item>::split(Branch& full) {
  Branch upper{.last = full.last, .node = spare[used++]};
  redistribute(full, upper, full.items / 2);
  return upper;
}

/// Rebalances two siblings. Returns false if they merged into `left`, which frees `right`.
template <class Item>
bool RankTree::Pool<Item>::rebalance(Branch& left, Branch& right) {
  const std::uint32_t total = left.items + right.items;
  const bool both = total >= kFull;
  redistribute(left, right, both ? total / 2 : total);
  if (!both) spare[--used] = right.node;
  return both;
}

RankTree::Branch RankTree::split(Branch& full, std::uint32_t height) {
  return height == 0 ? leaves_.split(full) : inner_.split(full);
}

void RankTree::make_room(std::size_t limit) {
  room_ = static_cast<std::uint32_t>(
      std::max<std::size_t>({kFull, size() + 1, std::min(limit, (2 * size()) + 8)}));
  std::size_t nodes = room_ / kMinItems;
  leaves_.grow(nodes);
  std::size_t above = 0;
  while (nodes > 1) {
    nodes = std::max<std::size_t>(1, nodes / kMinItems);
    above += nodes;
  }
  inner_.grow(above);
}

void RankTree::insert(double x, std::size_t limit) {
  if (size() == room_) make_room(limit);
  insert_below(root_, height_, x + 0.0);
  if (root_.items < kFull) return;
  const Branch top{root_.last, root_.count, inner_.spare[inner_.used++], 2};
  Branch* const children = inner_.of(top);
  children[1] = split(root_, height_++);
  children[0] = root_;
  root_ = top;
}

void RankTree::insert_below(Branch& branch, std::uint32_t height, double x) {
  branch.last = branch.count++ == 0 ? x : std::max(branch.last, x);
  if (height == 0) {
    insert_sorted(leaves_.of(branch), branch.items++, x);
    return;
  }
  Branch* child = inner_.of(branch);
  Branch* const end = child + branch.items;
  while (child + 1 < end && child->last < x) ++child;
  insert_below(*child, height - 1, x);
  if (child->items < kFull) return;
  std::copy_backward(child + 1, end, end + 1);
  child[1] = split(*child, height - 1);
  ++branch.items;
}

void RankTree::erase(double x) {
  erase_below(root_, height_, x);
  if (height_ == 0 || root_.items > 1) return;
  inner_.spare[--inner_.used] = root_.node;
  root_ = *inner_.of(root_);
  --height_;
}

void RankTree::erase_below(Branch& branch, std::uint32_t height, double x) {
  --branch.count;
  if (height == 0) {
    double* const values = leaves_.of(branch);
    erase_sorted(values, branch.items--, x);
    if (branch.items > 0) branch.last = values[branch.items - 1];
    return;
  }
  Branch* const children = inner_.of(branch);
  Branch* child = children;
  while (child->last < x) ++child;
  erase_below(*child, height - 1, x);
  if (child->items < kMinItems) {
    Branch* const left = child == children ? child : child - 1;
    if (!(height == 1 ? leaves_.rebalance(left[0], left[1]) : inner_.rebalance(left[0], left[1]))) {
      std::copy(left + 2, children + branch.items--, left + 1);
    }
  }
  branch.last = children[branch.items - 1].last;
}

double RankTree::operator[](std::size_t rank) const {
  const Branch* branch = &root_;
  for (std::uint32_t height = height_; height > 0; --height) {
    for (branch = inner_.of(*branch); rank >= branch->count; ++branch) rank -= branch->count;
  }
  return leaves_.of(*branch)[rank];
}

void SortedValues::insert(double x, std::size_t limit) {
  if (few_.size() + 1 == RankTree::kFull) {
    RankTree& tree = tree_.emplace_back();
    for (const double each : few_.array()) tree.insert(each, limit);
    few_ = {};
  }
  if (!tree_.empty()) {
    tree_[0].insert(x, limit);
    return;
  }
  few_.push_back(x, limit);
  insert_sorted(few_.array().data(), few_.size() - 1, x + 0.0);
}

void SortedValues::erase(double x) {
  if (!tree_.empty()) {
    tree_[0].erase(x);
    return;
  }
  erase_sorted(few_.array().data(), few_.size(), x);
  few_.pop_back();
}

void SortedValues::replace(double old, double x) {
  if (tree_.empty()) {
    replace_sorted(few_.array(), old, x + 0.0);
    return;
  }
  tree_[0].erase(old);
  tree_[0].insert(x, size() + 1);
}

// The values nearest to the centre are contiguous in sorted order. A binary search finds the run
// that holds the nearer half, and the median distances are at its ends or just beyond them.
double SortedValues::median_distance(double centre) const {
  const std::size_t run = (size() + 1) / 2;
  std::size_t first = 0;
  for (std::size_t last = size() - run; first < last;) {
    const std::size_t middle = first + ((last - first) / 2);
    const bool moves_up = centre - (*this)[middle] > (*this)[middle + run] - centre;
    first = moves_up ? middle + 1 : first;
    last = moves_up ? last : middle;
  }
  const auto distance = [&](std::size_t rank) { return std::abs((*this)[rank] - centre); };
  const double inside = std::max(distance(first), distance(first + run - 1));
  if (size() % 2 == 1) return inside;
  double outside = std::numeric_limits<double>::infinity();
  if (first > 0) outside = distance(first - 1);
  if (first + run < size()) outside = std::min(outside, distance(first + run));
  return std::midpoint(inside, outside);
}

}  // namespace stillwell::detail
