// Each SIMD lane computes one result, so no sum is reordered.

#include "stillwell/operators/convolve.hpp"

#include <array>

// Scalable vectors cannot be array elements.
#define HWY_DISABLED_TARGETS \
  (HWY_AVX3_DL | HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "operators/convolve.cpp"
#include <hwy/foreach_target.h>  // NOLINT(misc-header-include-cycle)
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stillwell::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Computes `kVectors` vectors of results. `oldest` is the start of the first window.
template <bool kHasOrigin, std::size_t kVectors, class D>
HWY_INLINE void weigh_block(D tag, std::span<const double> weights, std::size_t origin,
                            const double* oldest, double* results) {
  const std::size_t lanes = hn::Lanes(tag);
  std::array<hn::Vec<D>, kVectors> sums;
  std::array<hn::Vec<D>, kVectors> origins;
  for (std::size_t v = 0; v < kVectors; ++v) {
    sums[v] = hn::Zero(tag);
    origins[v] = hn::LoadU(tag, oldest + origin + (v * lanes));
  }
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const auto weight = hn::Set(tag, weights[i]);
    for (std::size_t v = 0; v < kVectors; ++v) {
      const auto x = hn::LoadU(tag, oldest + i + (v * lanes));
      sums[v] += weight * (kHasOrigin ? x - origins[v] : x);
    }
  }
  for (std::size_t v = 0; v < kVectors; ++v) hn::StoreU(sums[v], tag, results + (v * lanes));
}

template <bool kHasOrigin>
void weigh_all(std::span<const double> weights, std::size_t origin, std::span<const double> xs,
               double* results) {
  // Enough independent sums to hide an addition's latency, and few enough to stay in registers.
  constexpr std::size_t kVectors = 6;
  const hn::ScalableTag<double> tag;
  const std::size_t block = kVectors * hn::Lanes(tag);
  const double* const oldest = xs.data() - (weights.size() - 1);
  std::size_t row = 0;
  for (; row + block <= xs.size(); row += block) {
    weigh_block<kHasOrigin, kVectors>(tag, weights, origin, oldest + row, results + row);
  }
  for (; row < xs.size(); ++row) {
    weigh_block<kHasOrigin, 1>(hn::CappedTag<double, 1>{}, weights, origin, oldest + row,
                               results + row);
  }
}

void convolve_lanes(std::span<const double> weights, std::optional<std::size_t> origin,
                    std::span<const double> xs, double* results) {
  (origin ? weigh_all<true> : weigh_all<false>)(weights, origin.value_or(0), xs, results);
}

}  // namespace
}  // namespace stillwell::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stillwell::detail {

HWY_EXPORT(convolve_lanes);

void convolve(std::span<const double> weights, std::optional<std::size_t> origin,
              std::span<const double> xs, double* results) {
  HWY_DYNAMIC_DISPATCH(convolve_lanes)(weights, origin, xs, results);
}

}  // namespace stillwell::detail
#endif
