// A stretch of a few windows' length is sorted once. A window is then a set of ranks, held as bits,
// in which the wanted one moves to a neighbour or stays as each value comes and another goes.

#include "stillwell/operators/sorted_window.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include <hwy/contrib/sort/vqsort.h>

namespace stillwell::detail {
namespace {

/// Numbers from 1, between two more that are always there, so that every search ends.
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

class Stretch {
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
      const std::size_t goes = ranks_[i];
      const std::size_t comes = ranks_[i + width];
      present_.flip(goes);
      present_.flip(comes);
      // Which way it moves cannot be predicted, so both steps are found, and one or none is taken.
      const auto rises =
          static_cast<std::size_t>(goes <= at) & static_cast<std::size_t>(comes > at);
      const auto falls =
          static_cast<std::size_t>(goes >= at) & static_cast<std::size_t>(comes < at);
      at += (rises * (present_.after(at) - at)) + (falls * (present_.before(at) - at));
    }
  }

 private:
  /// A key is a value's bits, in an order that sorts as it does, with its place in the lowest ones.
  void sort(std::span<const double> xs) {
    const std::uint64_t places = std::bit_ceil(xs.size()) - 1;
    keys_.resize(xs.size());
    for (std::size_t i = 0; i < xs.size(); ++i) {
      const auto bits = std::bit_cast<std::uint64_t>(xs[i] + 0.0);
      keys_[i] = ((bits ^ ((0 - (bits >> 63)) | (std::uint64_t{1} << 63))) & ~places) | i;
    }
    sorter_(keys_.data(), keys_.size(), hwy::SortAscending{});
    if (lay_out(xs, places)) return;
    // Some values differ only in the bits that their places took.
    for (auto first = keys_.begin(), last = first; first != keys_.end(); first = last) {
      last = std::find_if(first, keys_.end(), [&](auto key) { return (key ^ *first) > places; });
      std::sort(first, last, [&](auto a, auto b) { return xs[a & places] < xs[b & places]; });
    }
    lay_out(xs, places);
  }

  /// False if the values are not in order.
  bool lay_out(std::span<const double> xs, std::uint64_t places) {
    sorted_.resize(xs.size() + 2);
    ranks_.resize(xs.size());
    for (std::uint32_t i = 0; i < xs.size(); ++i) {
      sorted_[i + 1] = xs[keys_[i] & places] + 0.0;
      ranks_[keys_[i] & places] = i + 1;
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
  thread_local Stretch stretch;
  thread_local std::vector<double> upper;
  const std::size_t count = xs.size() - width + 1;
  const std::size_t most = std::max<std::size_t>(4 * width, 100);
  if (upper.size() < count) upper.resize(count);
  for (std::size_t first = 0; first < count; first += most) {
    stretch.find(xs.subspan(first, std::min(most, count - first) + width - 1), width, rank,
                 lower + first, &upper[first]);
  }
  return upper.data();
}

}  // namespace stillwell::detail
