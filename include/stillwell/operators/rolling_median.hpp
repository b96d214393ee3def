#pragma once

#include "stillwell/operators/sorted_window.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {

/// The median of a window.
class RollingMedian : public detail::Rolling<RollingMedian, WindowParams, detail::SortedWindow> {
 public:
  static const Declaration<Params>& declaration();
  explicit RollingMedian(const Params& params) : Rolling(params) {}

  [[nodiscard]] double result(const auto& window) const {
    return detail::median_of(window.sorted());
  }
  [[nodiscard]] std::size_t least_rank(std::size_t size) const { return (size - 1) / 2; }
};

}  // namespace stillwell
