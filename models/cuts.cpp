#include "cuts.hpp"

namespace stillwell::detail {
namespace {

/// The minimum distance from a cut to the edge of its cell, as a fraction of the side.
constexpr double kPadding = 0.15;

/// SplitMix64's output function.
std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

}  // namespace

Cuts::Cuts(const HalfSpaceTreesParams& params, std::size_t features)
    : seed_(scramble(static_cast<std::uint64_t>(params.seed))),
      trees_(static_cast<std::size_t>(params.n_trees)),
      height_(static_cast<std::size_t>(params.height)),
      split_features_(trees_ << height_),
      split_values_(trees_ << height_) {
  Box box{std::vector<double>(features, 0), std::vector<double>(features, 1)};
  for (std::size_t tree = 0; tree < trees_; ++tree) {
    draw(tree, 1, box, static_cast<double>(features));
  }
}

/// Draws the cuts of the subtree at `node`. Restores `box` before returning.
void Cuts::draw(std::size_t tree, std::size_t node, Box& box, double perimeter) {
  if (node >> height_ != 0) return;
  const std::size_t number = (tree * ((std::size_t{2} << height_) - 1)) + node;
  const std::uint64_t random = scramble(seed_ + (number * 0x9e3779b97f4a7c15U));
  const double pick = static_cast<double>(random >> 32U) * 0x1p-32 * perimeter;
  const double share = static_cast<double>(random & 0xffffffffU) * 0x1p-32;

  // Choose a side with probability proportional to its length.
  std::uint16_t side = 0;
  for (double passed = box.lengths[0]; side + 1U < box.lengths.size() && passed <= pick;) {
    passed += box.lengths[++side];
  }
  const double corner = box.corner[side];
  const double length = box.lengths[side];
  const double cut = length * (kPadding + ((1 - (2 * kPadding)) * share));
  split_features_[(tree << height_) + node] = side;
  split_values_[(tree << height_) + node] = corner + cut;

  box.lengths[side] = cut;
  draw(tree, 2 * node, box, perimeter - (length - cut));
  box.corner[side] = corner + cut;
  box.lengths[side] = length - cut;
  draw(tree, (2 * node) + 1, box, perimeter - cut);
  box.corner[side] = corner;
  box.lengths[side] = length;
}

}  // namespace stillwell::detail
