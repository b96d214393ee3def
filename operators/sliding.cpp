// SIMD kernels for `Window`. A cycle, the rows from one split to the next, depends only on its own
// values and the previous cycle's. Each lane computes one cycle, exactly as summaries.hpp does.

#include "stillwell/operators/sliding.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <new>
#include <vector>

#include <hwy/aligned_allocator.h>

#include "stillwell/core/missing.hpp"

// Four lanes gain nothing from wider vectors, and scalable vectors cannot be class members.
#define HWY_DISABLED_TARGETS \
  (HWY_AVX3 | HWY_AVX3_DL | HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/sliding.cpp"
#include <hwy/foreach_target.h>  // NOLINT(misc-header-include-cycle)
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stillwell::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<double, kCyclesAtOnce>;
using Lanes = hn::Vec<Tag>;

HWY_INLINE Lanes broadcast(double x) { return hn::Set(Tag{}, x); }

template <class D>
HWY_INLINE hn::Vec<D> load_strided(D tag, const double* first, std::size_t gap) {
  if constexpr (hn::MaxLanes(D{}) == 1) {
    return hn::LoadU(tag, first);
  } else {
    const hn::Half<D> half;
    return Combine(tag, load_strided(half, first + (hn::MaxLanes(half) * gap), gap),
                   load_strided(half, first, gap));
  }
}

template <class D>
HWY_INLINE void store_strided(D tag, hn::Vec<D> lanes, double* first, std::size_t gap) {
  if constexpr (hn::MaxLanes(D{}) == 1) {
    hn::StoreU(lanes, tag, first);
  } else {
    const hn::Half<D> half;
    store_strided(half, LowerHalf(half, lanes), first, gap);
    store_strided(half, UpperHalf(half, lanes), first + (hn::MaxLanes(half) * gap), gap);
  }
}

/// Two consecutive rows of each lane.
template <class D>
struct RowPair {
  hn::Vec<D> first;
  hn::Vec<D> second;
};

/// Loads two numbers from every `gap` numbers.
template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D tag, const double* first, std::size_t gap) {
  if constexpr (hn::MaxLanes(D{}) == 2) {
    return hn::LoadU(tag, first);
  } else {
    const hn::Half<D> half;
    return Combine(tag, hn::LoadU(half, first + gap), hn::LoadU(half, first));
  }
}

template <class D>
HWY_INLINE void store_blocks(D tag, hn::Vec<D> lanes, double* first, std::size_t gap) {
  if constexpr (hn::MaxLanes(D{}) == 2) {
    hn::StoreU(lanes, tag, first);
  } else {
    const hn::Half<D> half;
    hn::StoreU(LowerHalf(half, lanes), half, first);
    hn::StoreU(UpperHalf(half, lanes), half, first + gap);
  }
}

/// Two `load_strided` calls in one, with half the loads and a third of the shuffles.
template <class D>
HWY_INLINE RowPair<D> load_pair(D tag, const double* first, std::size_t gap) {
  if constexpr (hn::MaxLanes(D{}) == 1) {
    return {hn::LoadU(tag, first), hn::LoadU(tag, first + 1)};
  } else {
    const auto even = load_blocks(tag, first, 2 * gap);
    const auto odd = load_blocks(tag, first + gap, 2 * gap);
    return {InterleaveLower(tag, even, odd), InterleaveUpper(tag, even, odd)};
  }
}

template <class D>
HWY_INLINE void store_pair(D tag, const RowPair<D>& rows, double* first, std::size_t gap) {
  if constexpr (hn::MaxLanes(D{}) == 1) {
    hn::StoreU(rows.first, tag, first);
    hn::StoreU(rows.second, tag, first + 1);
  } else {
    store_blocks(tag, InterleaveLower(tag, rows.first, rows.second), first, 2 * gap);
    store_blocks(tag, InterleaveUpper(tag, rows.first, rows.second), first + gap, 2 * gap);
  }
}

struct Sizes {
  Lanes size;
  Lanes ddof;
};

/// The factors that `Spread` derives from its counts for the n-th value of a run in any cycle.
struct Factors {
  double share;
  double weight;
  /// For merging that run with the rest of the window.
  double merged_weight;
};

std::vector<Factors> factors_for(std::size_t cycle) {
  const auto size = static_cast<double>(cycle + 1);
  std::vector<Factors> factors(cycle);
  double count = 0;
  for (Factors& factor : factors) {
    const double share = 1 / (count + 1);
    factor = {share, count * share, (size - (count + 1)) * ((count + 1) / size)};
    ++count;
  }
  return factors;
}

template <bool kIsMean>
struct Sums {
  Lanes sum;
  hn::Mask<Tag> is_constant;

  static Sums empty() { return {broadcast(0), hn::FirstN(Tag{}, kCyclesAtOnce)}; }

  void add(Lanes x, Lanes origin, const Factors& /*factor*/) {
    sum += x;
    is_constant = hn::And(is_constant, x == origin);
  }

  [[nodiscard]] Lanes result(const Sums& newer, Lanes last, const Factors& /*factor*/,
                             const Sizes& sizes) const {
    const Lanes total = sum + newer.sum;
    return hn::IfThenElse(hn::And(is_constant, newer.is_constant),
                          kIsMean ? last : last * sizes.size, kIsMean ? total / sizes.size : total);
  }
};

template <bool kIsLeast>
struct Extremes {
  Lanes value;

  static Extremes empty() {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    return {broadcast(kIsLeast ? kInfinity : -kInfinity)};
  }

  /// Keeps the first of 0.0 and -0.0, which `hn::Min` does not guarantee.
  [[nodiscard]] Lanes with(Lanes x) const {
    return hn::IfThenElse(kIsLeast ? x < value : value < x, x, value);
  }

  void add(Lanes x, Lanes /*origin*/, const Factors& /*factor*/) { value = with(x); }

  [[nodiscard]] Lanes result(const Extremes& newer, Lanes /*last*/, const Factors& /*factor*/,
                             const Sizes& /*sizes*/) const {
    return with(newer.value);
  }
};

template <bool kIsVariance>
struct Spreads {
  Lanes mean;
  Lanes squares;

  static Spreads empty() { return {broadcast(0), broadcast(0)}; }

  void add(Lanes x, Lanes origin, const Factors& factor) {
    const Lanes deviation = (x - origin) - mean;
    mean += deviation * broadcast(factor.share);
    squares += broadcast(factor.weight) * deviation * deviation;
  }

  [[nodiscard]] Lanes result(const Spreads& newer, Lanes /*last*/, const Factors& factor,
                             const Sizes& sizes) const {
    const Lanes gap = newer.mean - mean;
    const Lanes total = squares + newer.squares + (broadcast(factor.merged_weight) * gap * gap);
    const Lanes variance = hn::IfThenElse(hn::And(sizes.ddof < sizes.size, hn::IsFinite(total)),
                                          total / (sizes.size - sizes.ddof), broadcast(kMissing));
    return kIsVariance ? variance : hn::Sqrt(variance);
  }
};

template <class Summary>
std::size_t slide(double ddof, std::size_t cycle, std::span<const double> xs, double* results) {
  const Tag tag;
  const Sizes sizes{broadcast(static_cast<double>(cycle + 1)), broadcast(ddof)};
  const std::vector<Factors> table = factors_for(cycle);
  const Factors* const factors = table.data();
  const auto memory = hwy::AllocateAligned<Summary>(cycle);
  Summary* const older = memory.get();
  if (older == nullptr) throw std::bad_alloc();
  const std::size_t rows = hn::MaxLanes(tag) * cycle;
  for (std::size_t next = 0; next < xs.size(); next += rows) {
    // The last cycles may be computed twice.
    const std::size_t first = std::min(next, xs.size() - rows);
    const double* const at = xs.data() + first;
    const Lanes origin = load_strided(tag, at - 1, cycle);
    // Each lane's run is too short for the hardware prefetcher, so prefetch explicitly.
    const std::size_t ahead = std::min(first + rows, xs.size() - rows);
    Summary suffix = Summary::empty();
    const auto add_older = [&](Lanes x, std::size_t n) HWY_ATTR {
      suffix.add(x, origin, factors[n]);
      older[cycle - 1 - n] = suffix;
    };
    for (std::size_t n = 0; n + 1 < cycle; n += 2) {
      __builtin_prefetch(xs.data() + ahead + (hn::MaxLanes(tag) * n));
      const RowPair<Tag> pair = load_pair(tag, at - 2 - n, cycle);
      add_older(pair.second, n);
      add_older(pair.first, n + 1);
    }
    if (cycle % 2 != 0) add_older(load_strided(tag, at - cycle, cycle), cycle - 1);

    Summary newer = Summary::empty();
    // Zero times a missing value is NaN, and no further `Or` changes a NaN into a number.
    Lanes zeros = broadcast(0);
    const auto add_newer = [&](Lanes x, std::size_t n) HWY_ATTR {
      zeros = hn::Or(zeros, x * broadcast(0));
      newer.add(x, origin, factors[n]);
      return older[n].result(newer, x, factors[n], sizes);
    };
    for (std::size_t n = 0; n + 1 < cycle; n += 2) {
      __builtin_prefetch(results + ahead + (hn::MaxLanes(tag) * n), 1);
      const RowPair<Tag> pair = load_pair(tag, at + n, cycle);
      store_pair(tag, RowPair<Tag>{add_newer(pair.first, n), add_newer(pair.second, n + 1)},
                 results + first + n, cycle);
    }
    if (const std::size_t n = cycle - 1; n % 2 == 0) {
      store_strided(tag, add_newer(load_strided(tag, at + n, cycle), n), results + first + n,
                    cycle);
    }
    if (!hn::AllTrue(tag, zeros == broadcast(0))) return next;
  }
  return xs.size();
}

std::size_t slide_lanes(Statistic statistic, std::size_t cycle, std::span<const double> xs,
                        double* results) {
  constexpr std::array kByKind{slide<Sums<false>>,     slide<Sums<true>>,    slide<Extremes<true>>,
                               slide<Extremes<false>>, slide<Spreads<true>>, slide<Spreads<false>>};
  return kByKind.at(static_cast<std::size_t>(statistic.kind))(statistic.ddof, cycle, xs, results);
}

}  // namespace
}  // namespace stillwell::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillwell::detail {

HWY_EXPORT(slide_lanes);

std::size_t slide_cycles(Statistic statistic, std::size_t cycle, std::span<const double> xs,
                         double* results) {
  return HWY_DYNAMIC_DISPATCH(slide_lanes)(statistic, cycle, xs, results);
}

}  // namespace stillwell::detail
#endif
