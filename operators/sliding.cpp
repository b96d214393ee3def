// A turn, from one split of a window to the next, depends only on its own values and those of the
// turn before. So each lane of a vector takes a turn, and does just what summaries.hpp does.

#include "stillwell/operators/sliding.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <new>
#include <vector>

#include <hwy/aligned_allocator.h>

#include "stillwell/core/missing.hpp"

// Four lanes gain nothing from wider vectors, and those of no fixed size cannot be members.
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
using Tag = hn::CappedTag<double, kTurnsAtOnce>;
using Lanes = hn::Vec<Tag>;

HWY_INLINE Lanes all(double x) { return hn::Set(Tag{}, x); }

template <class D>
HWY_INLINE hn::Vec<D> load_apart(D tag, const double* first, std::size_t gap) {
  if constexpr (hn::MaxLanes(D{}) == 1) {
    return hn::LoadU(tag, first);
  } else {
    const hn::Half<D> half;
    return Combine(tag, load_apart(half, first + (hn::MaxLanes(half) * gap), gap),
                   load_apart(half, first, gap));
  }
}

template <class D>
HWY_INLINE void store_apart(D tag, hn::Vec<D> lanes, double* first, std::size_t gap) {
  if constexpr (hn::MaxLanes(D{}) == 1) {
    hn::StoreU(lanes, tag, first);
  } else {
    const hn::Half<D> half;
    store_apart(half, LowerHalf(half, lanes), first, gap);
    store_apart(half, UpperHalf(half, lanes), first + (hn::MaxLanes(half) * gap), gap);
  }
}

struct Sizes {
  Lanes size;
  Lanes ddof;
};

/// What `Spread` works out from its counts, for the n-th value of a run. It is the same in every
/// turn.
struct Place {
  double share;
  double weight;
  /// For merging that run with the rest of the window.
  double merged_weight;
};

std::vector<Place> places_in(std::size_t turn) {
  const auto size = static_cast<double>(turn + 1);
  std::vector<Place> places(turn);
  double count = 0;
  for (Place& place : places) {
    const double share = 1 / (count + 1);
    place = {share, count * share, (size - (count + 1)) * ((count + 1) / size)};
    ++count;
  }
  return places;
}

template <bool kIsMean>
struct Sums {
  Lanes sum;
  hn::Mask<Tag> is_constant;

  static Sums empty() { return {all(0), hn::FirstN(Tag{}, kTurnsAtOnce)}; }

  void add(Lanes x, Lanes origin, const Place& /*place*/) {
    sum += x;
    is_constant = hn::And(is_constant, x == origin);
  }

  [[nodiscard]] Lanes result(const Sums& newer, Lanes last, const Place& /*place*/,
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
    return {all(kIsLeast ? kInfinity : -kInfinity)};
  }

  /// Of two zeros it keeps the first, which `hn::Min` does not promise.
  [[nodiscard]] Lanes with(Lanes x) const {
    return hn::IfThenElse(kIsLeast ? x < value : value < x, x, value);
  }

  void add(Lanes x, Lanes /*origin*/, const Place& /*place*/) { value = with(x); }

  [[nodiscard]] Lanes result(const Extremes& newer, Lanes /*last*/, const Place& /*place*/,
                             const Sizes& /*sizes*/) const {
    return with(newer.value);
  }
};

template <bool kIsVariance>
struct Spreads {
  Lanes mean;
  Lanes squares;

  static Spreads empty() { return {all(0), all(0)}; }

  void add(Lanes x, Lanes origin, const Place& place) {
    const Lanes deviation = (x - origin) - mean;
    mean += deviation * all(place.share);
    squares += all(place.weight) * deviation * deviation;
  }

  [[nodiscard]] Lanes result(const Spreads& newer, Lanes /*last*/, const Place& place,
                             const Sizes& sizes) const {
    const Lanes gap = newer.mean - mean;
    const Lanes total = squares + newer.squares + (all(place.merged_weight) * gap * gap);
    const Lanes variance = hn::IfThenElse(hn::And(sizes.ddof < sizes.size, hn::IsFinite(total)),
                                          total / (sizes.size - sizes.ddof), all(kMissing));
    return kIsVariance ? variance : hn::Sqrt(variance);
  }
};

template <class Summary>
void slide(double ddof, std::size_t turn, std::span<const double> xs, double* results) {
  const Tag tag;
  const Sizes sizes{all(static_cast<double>(turn + 1)), all(ddof)};
  const std::vector<Place> table = places_in(turn);
  const Place* const places = table.data();
  const auto memory = hwy::AllocateAligned<Summary>(turn);
  Summary* const older = memory.get();
  if (older == nullptr) throw std::bad_alloc();
  const std::size_t rows = hn::MaxLanes(tag) * turn;
  for (std::size_t next = 0; next < xs.size(); next += rows) {
    const std::size_t first =
        std::min(next, xs.size() - rows);  // The last turns may be done twice.
    const double* const at = xs.data() + first;
    const Lanes origin = load_apart(tag, at - 1, turn);
    // The lanes' runs are too short for the processor to see where they lead.
    const std::size_t ahead = std::min(first + rows, xs.size() - rows);
    Summary suffix = Summary::empty();
    for (std::size_t n = 0; n < turn; ++n) {
      __builtin_prefetch(xs.data() + ahead + (hn::MaxLanes(tag) * n));
      suffix.add(load_apart(tag, at - 1 - n, turn), origin, places[n]);
      older[turn - 1 - n] = suffix;
    }
    Summary newer = Summary::empty();
    for (std::size_t n = 0; n < turn; ++n) {
      const Lanes x = load_apart(tag, at + n, turn);
      newer.add(x, origin, places[n]);
      __builtin_prefetch(results + ahead + (hn::MaxLanes(tag) * n), 1);
      store_apart(tag, older[n].result(newer, x, places[n], sizes), results + first + n, turn);
    }
  }
}

void slide_lanes(Statistic statistic, std::size_t turn, std::span<const double> xs,
                 double* results) {
  constexpr std::array kByKind{slide<Sums<false>>,     slide<Sums<true>>,    slide<Extremes<true>>,
                               slide<Extremes<false>>, slide<Spreads<true>>, slide<Spreads<false>>};
  kByKind.at(static_cast<std::size_t>(statistic.kind))(statistic.ddof, turn, xs, results);
}

}  // namespace
}  // namespace stillwell::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillwell::detail {

HWY_EXPORT(slide_lanes);

void slide_turns(Statistic statistic, std::size_t turn, std::span<const double> xs,
                 double* results) {
  HWY_DYNAMIC_DISPATCH(slide_lanes)(statistic, turn, xs, results);
}

}  // namespace stillwell::detail
#endif
