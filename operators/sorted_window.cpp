// Batch order statistics. A chunk a few windows long is sorted once. A window is then a bitset of
// ranks, in which the selected rank moves by at most one member each time the window slides.

#include "stillwell/operators/sorted_window.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include <hwy/contrib/sort/vqsort.h>

namespace stillwell::detail {
namespace {

/// A bitset of ranks from 1, with a sentinel at each end so that every search terminates.
class RankSet {
 public:
  void reset(std::size_t most) {
    words_.assign(((most + 1) / 64) + 1, 0);
    flip(0);
    flip(most + 1);
  }
  void flip(std::size_t rank) { words_[rank / 64] ^= std::uint64_t{1} << (rank % 64); }

  [[nodiscard]] std::size_t after(std::size_t rank) const {
    std::size_t at = rank / 64;
    std::uint64_t word = words_[at] & (~std::uint64_t{1} << (rank % 64));
    while (word == 0) word = words_[++at];
    return (at * 64) + static_cast<std::size_t>(std::countr_zero(word));
  }
  [[nodiscard]] std::size_t before(std::size_t rank) const {
    std::size_t at = rank / 64;
    std::uint64_t word = words_[at] & ~(~std::uint64_t{0} << (rank % 64));
    while (word == 0) word = words_[--at];
    return (at * 64) + 63 - static_cast<std::size_t>(std::countl_zero(word));
  }

 private:
  std::vector<std::uint64_t> words_;
};

class ChunkRanker {
 public:
  void find(std::span<const double> xs, std::size_t width, std::size_t rank, double* lower,
            double* upper) {
    sort(xs);
    present_.reset(xs.size());
    for (std::size_t i = 0; i < width; ++i) present_.flip(ranks_[i]);
    std::size_t at = 0;
    for (std::size_t i = 0; i <= rank; ++i) at = present_.after(at);
    for (std::size_t i = 0;; ++i) {
      lower[i] = sorted_[at];
      upper[i] = sorted_[present_.after(at)];
      if (i + width == xs.size()) return;
      const std::size_t outgoing = ranks_[i];
      const std::size_t incoming = ranks_[i + width];
      present_.flip(outgoing);
      present_.flip(incoming);
      // The direction is unpredictable, so compute both steps and select without a branch.
      const auto rises =
          static_cast<std::size_t>(outgoing <= at) & static_cast<std::size_t>(incoming > at);
      const auto falls =
          static_cast<std::size_t>(outgoing >= at) & static_cast<std::size_t>(incoming < at);
      at += (rises * (present_.after(at) - at)) + (falls * (present_.before(at) - at));
    }
  }

 private:
  /// Each key is an order-preserving encoding of a value, with its index in the lowest bits.
  void sort(std::span<const double> xs) {
    const std::uint64_t mask = std::bit_ceil(xs.size()) - 1;
    keys_.resize(xs.size());
    for (std::size_t i = 0; i < xs.size(); ++i) {
      const auto bits = std::bit_cast<std::uint64_t>(xs[i] + 0.0);
      keys_[i] = ((bits ^ ((0 - (bits >> 63)) | (std::uint64_t{1} << 63))) & ~mask) | i;
    }
    sorter_(keys_.data(), keys_.size(), hwy::SortAscending{});
    if (assign_ranks(xs, mask)) return;
    // Some values differ only in the bits that the index overwrote.
    for (auto first = keys_.begin(), last = first; first != keys_.end(); first = last) {
      last = std::find_if(first, keys_.end(), [&](auto key) { return (key ^ *first) > mask; });
      std::sort(first, last, [&](auto a, auto b) { return xs[a & mask] < xs[b & mask]; });
    }
    assign_ranks(xs, mask);
  }

  /// Fills `sorted_` and `ranks_` from `keys_`. Returns false if the values are not in order.
  bool assign_ranks(std::span<const double> xs, std::uint64_t mask) {
    sorted_.resize(xs.size() + 2);
    ranks_.resize(xs.size());
    for (std::uint32_t i = 0; i < xs.size(); ++i) {
      sorted_[i + 1] = xs[keys_[i] & mask] + 0.0;
      ranks_[keys_[i] & mask] = i + 1;
    }
    return std::is_sorted(sorted_.begin() + 1, sorted_.end() - 1);
  }

  hwy::Sorter sorter_;
  std::vector<std::uint64_t> keys_;
  std::vector<double> sorted_;
  std::vector<std::uint32_t> ranks_;
  RankSet present_;
};

}  // namespace

const double* ranked_pairs(std::span<const double> xs, std::size_t width, std::size_t rank,
                           double* lower) {
  thread_local ChunkRanker ranker;
  thread_local std::vector<double> upper;
  const std::size_t count = xs.size() - width + 1;
  const std::size_t most = std::max<std::size_t>(4 * width, 100);
  if (upper.size() < count) upper.resize(count);
  for (std::size_t first = 0; first < count; first += most) {
    ranker.find(xs.subspan(first, std::min(most, count - first) + width - 1), width, rank,
                lower + first, &upper[first]);
  }
  return upper.data();
}

}  // namespace stillwell::detail
