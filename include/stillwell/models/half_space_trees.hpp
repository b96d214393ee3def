#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "stillwell/core/chain.hpp"

namespace stillwell {

namespace detail {
class Cuts;
class CutsCache;
}  // namespace detail

struct HalfSpaceTreesParams {
  std::int64_t n_trees = 10;
  std::int64_t height = 8;
  std::int64_t window_size = 250;
  Array limits{};
  std::int64_t seed = 0;
  double tolerance = 4;
  std::optional<double> threshold{};
};

/// Half-space trees (Tan, Ting and Liu 2011). Each tree splits a box recursively at random, and
/// counts the last full window's rows in each cell. A row's mass is the sum of count * 2^depth over
/// the cells that contain it, and low mass marks an anomaly. A cut is a hash of the seed and the
/// node's number, so all keys share one table of cuts, which is not saved.
class HalfSpaceTrees : public detail::BuiltIn<HalfSpaceTrees, HalfSpaceTreesParams> {
 public:
  using Input = Numbers;
  using Output = Detection;
  static constexpr std::size_t kMostFeatures = 512;

  struct State {
    /// The box. The first row fixes the number of features.
    std::vector<double> low;
    std::vector<double> high;
    /// For each recent window (oldest first) and feature: how far a sparse feature's side reached
    /// from its common value, or 0 if the feature was not sparse.
    std::vector<double> reaches;
    /// The rows in each node, by tree and then by level. Empty until a window is full.
    std::vector<std::uint32_t> counts;
    /// The current, incomplete window, row-major.
    std::vector<double> rows;
    /// A score above `threshold` raises an alarm. A score of at most `usual` rearms it.
    double threshold = 1;
    double usual = 1;
    bool alarmed = false;
    STILLWELL_FIELDS(low, high, reaches, counts, rows, threshold, usual, alarmed)

    /// Cached from the operator, and not saved.
    std::shared_ptr<const detail::Cuts> cuts;
  };

  static const Declaration<Params>& declaration();
  explicit HalfSpaceTrees(Params given = {});

  /// Scores, then learns. Throws `UsageError` if the number of features has changed.
  Output update(State& state, Numbers features) const;

  [[nodiscard]] Arity arity() const;
  void check(const State& state) const;

 private:
  /// Fits the box to the full window. Returns whether any feature is sparse.
  bool fit_box(State& state, std::span<double> scratch) const;
  /// Makes the full window the reference that rows are scored against.
  void rotate_window(State& state) const;

  std::shared_ptr<detail::CutsCache> cuts_;
};

}  // namespace stillwell
