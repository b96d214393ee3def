#include "stillwell/models/half_space_trees.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

#include "cuts.hpp"
#include "features.hpp"

namespace stillwell {
namespace {

using Params = HalfSpaceTreesParams;
using State = HalfSpaceTrees::State;

constexpr std::size_t kMaxNodes = 100'000'000;

/// Inputs are clamped to this magnitude, so that the box's sides cannot overflow.
constexpr double kMaxInput = 1e300;

/// The fraction of a window, at each end, that is ignored when fitting the box and the threshold.
constexpr double kTail = 0.05;

/// A feature is sparse if one value fills this fraction of a window, too much to show its range.
constexpr double kSparseShare = 0.85;

/// A sparse feature's range comes from this many recent windows, ignoring the widest few.
constexpr std::size_t kSparseWindows = 16;
constexpr std::size_t kOutlierWindows = 2;

std::size_t nodes_per_tree(const Params& params) { return (std::size_t{2} << params.height) - 1; }

std::size_t nodes(const Params& params) {
  return static_cast<std::size_t>(params.n_trees) * nodes_per_tree(params);
}

/// Calls `visit(counts, leaf)` for each tree. The count of node n is `counts[n - 1]`.
template <class AnyState, class Visit>
void find_leaves(const Params& params, AnyState& state, std::span<const double> row,
                 const Visit& visit) {
  std::array<double, HalfSpaceTrees::kMostFeatures> point;
  for (std::size_t i = 0; i < row.size(); ++i) {
    // On a zero-length side, the one value maps to the middle and any other to infinity.
    const double share = (row[i] - state.low[i]) / (state.high[i] - state.low[i]);
    point[i] = std::isnan(share) ? 0.5 : share;
  }
  state.cuts->find_leaves(point.data(), [&](std::size_t tree, std::size_t leaf) {
    visit(&state.counts[tree * nodes_per_tree(params)], leaf);
  });
}

/// The row's mass, as a fraction of the maximum. A row outside a fitted box has no mass; a row
/// outside explicit limits falls in the nearest cells.
double mass(const Params& params, const State& state, std::span<const double> row) {
  for (std::size_t i = 0; params.limits.empty() && i < row.size(); ++i) {
    if (row[i] < state.low[i] || row[i] > state.high[i]) return 0;
  }
  const auto window = static_cast<std::uint64_t>(params.window_size);
  std::uint64_t sum = 0;
  find_leaves(params, state, row, [&](const std::uint32_t* counts, std::size_t leaf) {
    // Below a cell with few rows, the counts are mostly chance.
    std::uint64_t descends = 1;
    for (std::int64_t depth = 0; depth <= params.height; ++depth) {
      const std::uint64_t count = descends * counts[(leaf >> (params.height - depth)) - 1];
      sum += count << depth;
      descends = 10 * count >= window ? 1 : 0;
    }
  });
  return static_cast<double>(sum) / static_cast<double>(nodes(params) * window);
}

/// How many of a window's values make up one tail.
std::size_t tail_of(std::size_t window) {
  return static_cast<std::size_t>(kTail * static_cast<double>(window));
}

/// One side of the box, with a margin around the usual values. A value is excluded only if it is
/// also in a tail of the distinct values, so that a mostly-zero feature keeps its other values.
/// `values` must be sorted, and is overwritten.
std::pair<double, double> side_around(std::span<double> values) {
  const auto between_tails = [](std::span<const double> sorted) {
    const std::size_t tail = tail_of(sorted.size());
    return std::pair{sorted[tail], sorted[sorted.size() - 1 - tail]};
  };
  const auto of_all = between_tails(values);
  const auto of_distinct = between_tails({values.begin(), std::ranges::unique(values).begin()});
  const double low = std::min(of_all.first, of_distinct.first);
  const double high = std::max(of_all.second, of_distinct.second);
  return {low - (high - low), high + (high - low)};
}

/// The distance that a feature reached in several recent windows, or in any of a key's first few.
double usual_reach(const State& state, std::size_t feature) {
  std::array<double, kSparseWindows> reaches{};
  const std::size_t size = state.low.size();
  const std::size_t windows = state.reaches.size() / size;
  for (std::size_t w = 0; w < windows; ++w) reaches[w] = state.reaches[(w * size) + feature];
  std::ranges::sort(reaches, std::greater{});
  return reaches[std::min(windows / 4, kOutlierWindows)];
}

}  // namespace

const Declaration<Params>& HalfSpaceTrees::declaration() {
  static const auto declared =
      Declaration<Params>("half_space_trees", "Detects rows whose features are unusual together.")
          .param("n_trees", &Params::n_trees, at_least(1).at_most(10'000), "The number of trees.")
          .param("height", &Params::height, at_least(1).at_most(20),
                 "The cuts from a tree's root to a leaf.")
          .param("window_size", &Params::window_size, at_least(1).at_most(1'000'000),
                 "The rows in a window. Each row is scored against the last full one.")
          .param("limits", &Params::limits, at_least(-kMaxInput).at_most(kMaxInput),
                 "The box that the trees cut: [low, high] for all features, or such a row for "
                 "each. Without it each window gives its own.")
          .param("seed", &Params::seed, "What the cuts are drawn from.")
          .param("tolerance", &Params::tolerance, at_least(0),
                 "How far past the window's 95th percentile of -ln(1 - score) an alarm is, in "
                 "units of that percentile's distance from the median.")
          .param("threshold", &Params::threshold, at_least(0).at_most(1),
                 "A fixed score above which to raise an alarm, in place of tolerance.")
          .evolves()
          .output("score", "From 0 to 1, and higher where rows are rarer; 0 in the first window.")
          .output("alarm", "True on the first row of a run of anomalies.")
          .details(
              "The inputs are up to 512 features, known by their order; a row that lacks one is "
              "missing. With limits = [0, 1] it is River's HalfSpaceTrees, but for the random "
              "draws. Without limits, each side of the box runs from the 5th to the 95th "
              "percentile of the window, or of its distinct values if that is wider, and as far "
              "again each way, so units and wild values do not matter; a row outside the box "
              "scores 1. A feature is sparse if 85% of the window is one value and it left that "
              "value in three of the last 16 windows, or in one of a key's first three, or two of "
              "its first seven. Its side then reaches at least as far as it did in that many, and "
              "only a row outside the box raises an alarm. With limits there is no such rule, so "
              "give sparse data a threshold too. After an alarm, the next can come once a row "
              "scores no more than the window's median, or than a given threshold. At the "
              "defaults, 1 to 10 Gaussian features raise under one false alarm in 10,000 rows, and "
              "a row with one of them 6 standard deviations out raises it at once. A skewed "
              "feature raises more: 30 in 10,000 if it is exponential. A window's rows are counted "
              "when it is full, so its last row takes that time. State: 4 bytes for each of the "
              "n_trees (2^(height + 1) - 1) nodes, and up to 8 (window_size + 17) for each "
              "feature; at the defaults, 20 kB and 2 kB a feature.")
          .example({{"n_trees", 4}, {"height", 4}, {"window_size", 32}}, 3)
          .example({{"n_trees", 2},
                    {"height", 3},
                    {"window_size", 10},
                    {"limits", Value::list({-4, 4})},
                    {"seed", 7},
                    {"threshold", 0.8}},
                   2);
  return declared;
}

HalfSpaceTrees::HalfSpaceTrees(Params given)
    : OperatorBase(std::move(given)), cuts_(std::make_shared<detail::CutsCache>()) {
  if (nodes(params()) > kMaxNodes) {
    refuse(fmt::format("n_trees and height make {} nodes, and the most is {}", nodes(params()),
                       kMaxNodes));
  }
  const Array& limits = params().limits;
  if (limits.empty()) return;
  if (limits.columns() != 2 || limits.rows() > kMostFeatures) {
    refuse("limits must be [low, high], or such a row for each of up to 512 features");
  }
  for (std::size_t i = 0; i < limits.numbers().size(); i += 2) {
    if (limits.numbers()[i] >= limits.numbers()[i + 1]) {
      refuse("limits must have each low below its high");
    }
  }
}

Arity HalfSpaceTrees::arity() const {
  const Array& limits = params().limits;
  return limits.rank() == 2 ? Arity{limits.rows(), limits.rows()} : Arity{1, kMostFeatures};
}

Detection HalfSpaceTrees::update(State& state, Numbers features) const {
  const std::size_t size = features.size();
  detail::expect_features<HalfSpaceTrees>(size, state.low.size());
  if (std::ranges::any_of(features, is_missing)) return {};
  state.low.resize(size);
  state.high.resize(size);
  if (!state.cuts) state.cuts = cuts_->get(params(), size);
  for (const double x : features) state.rows.push_back(std::clamp(x, -kMaxInput, kMaxInput));

  Detection result{0, false};
  if (!state.counts.empty()) {
    result.score = 1 - mass(params(), state, std::span{state.rows}.last(size));
    const bool anomalous = result.score > state.threshold;
    result.alarm = anomalous && !state.alarmed;
    state.alarmed = anomalous || (state.alarmed && result.score > state.usual);
  }
  if (state.rows.size() == size * static_cast<std::size_t>(params().window_size)) {
    rotate_window(state);
  }
  return result;
}

bool HalfSpaceTrees::fit_box(State& state, std::span<double> scratch) const {
  const std::size_t size = state.low.size();
  std::vector<double>& reaches = state.reaches;
  reaches.reserve(kSparseWindows * size);
  if (reaches.size() == kSparseWindows * size) {
    reaches.erase(reaches.begin(), reaches.begin() + std::ssize(state.low));
  }
  reaches.resize(reaches.size() + size);

  bool sparse = false;
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t r = 0; r < scratch.size(); ++r) scratch[r] = state.rows[(r * size) + i];
    std::ranges::sort(scratch);
    const double median = scratch[scratch.size() / 2];
    const auto repeats = static_cast<double>(std::ranges::count(scratch, median));
    auto [low, high] = side_around(scratch);
    if (repeats >= kSparseShare * static_cast<double>(scratch.size())) {
      std::span{reaches}.last(size)[i] = std::min(std::max(median - low, high - median), kMaxInput);
      const double reach = usual_reach(state, i);
      low = std::min(low, median - reach);
      high = std::max(high, median + reach);
      sparse = sparse || reach > 0;
    }
    state.low[i] = low;
    state.high[i] = high;
  }
  return sparse;
}

void HalfSpaceTrees::rotate_window(State& state) const {
  const std::size_t size = state.low.size();
  const auto window = static_cast<std::size_t>(params().window_size);
  state.rows.resize((size + 1) * window);  // Scratch space for sorting; the capacity is reused.
  const std::span<double> scratch = std::span{state.rows}.last(window);
  const auto row = [&](std::size_t r) { return std::span{state.rows}.subspan(r * size, size); };

  const std::vector<double>& limits = params().limits.numbers();
  const bool sparse = limits.empty() && fit_box(state, scratch);
  for (std::size_t i = 0; !limits.empty() && i < size; ++i) {
    state.low[i] = limits[(2 * i) % limits.size()];
    state.high[i] = limits[((2 * i) + 1) % limits.size()];
  }

  state.counts.assign(nodes(params()), 0);
  for (std::size_t r = 0; r < window; ++r) {
    find_leaves(params(), state, row(r), [](std::uint32_t* counts, std::size_t leaf) {
      for (std::size_t node = leaf; node > 0; node /= 2) ++counts[node - 1];
    });
  }

  if (const std::optional<double>& threshold = params().threshold) {
    state.threshold = state.usual = *threshold;
  } else {
    // A row in the box has at least the roots' mass, so half of that separates inside from outside.
    const double least = 1 / static_cast<double>(nodes_per_tree(params()));
    for (std::size_t r = 0; r < window; ++r) {
      scratch[r] = std::max(least, mass(params(), state, row(r)));
    }
    std::ranges::sort(scratch);
    const double rare = scratch[tail_of(window)];
    const double median = scratch[window / 2];
    state.usual = 1 - median;
    // A sparse feature's usual values may lie in cells that this window left empty.
    const double unusual = sparse ? 0 : rare * std::pow(rare / median, params().tolerance);
    state.threshold = 1 - std::max(least / 2, unusual);
  }
  state.rows.clear();
}

void HalfSpaceTrees::check(const State& state) const {
  const std::size_t size = state.low.size();
  require(size <= kMostFeatures && state.high.size() == size,
          "low and high must have a number for each of up to 512 features");
  require(state.reaches.size() <= kSparseWindows * size &&
              (size == 0 || state.reaches.size() % size == 0) &&
              std::ranges::all_of(state.reaches, [](double x) { return x >= 0 && x <= kMaxInput; }),
          "reaches must have a number in [0, 1e300] for each feature of up to 16 windows");
  require(state.counts.empty() || (size > 0 && state.counts.size() == nodes(params())),
          "counts must be empty, or have a number for each node");
  require(state.rows.empty() || (size > 0 && state.rows.size() % size == 0 &&
                                 std::cmp_less(state.rows.size() / size, params().window_size)),
          "rows must hold whole rows, and fewer than window_size");
  require(std::ranges::all_of(state.counts,
                              [&](std::uint32_t count) {
                                return std::cmp_less_equal(count, params().window_size);
                              }),
          "no count may be more than window_size");
  require(detail::all_finite(state.low) && detail::all_finite(state.high) &&
              std::ranges::all_of(state.rows, [](double x) { return std::abs(x) <= kMaxInput; }),
          "low, high and rows must have no missing number, and rows none past 1e300");
}

}  // namespace stillwell
