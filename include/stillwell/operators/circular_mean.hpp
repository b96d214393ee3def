#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/decay.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {

struct CircularMeanParams {
  Extent window{};
  std::optional<std::int64_t> min_periods{};
  std::int64_t max_rows = detail::kDefaultMaxRows;
  std::optional<double> alpha{};
  std::optional<double> span{};
  std::optional<double> com{};
  Extent halflife{};
  double period = 360;
};

namespace detail {

/// A weighted sum of unit vectors, which is also a summary for `Window`.
struct Resultant {
  double sines = 0;
  double cosines = 0;
  double weight = 0;
  STILLWELL_FIELDS(sines, cosines, weight)

  void add(double radians, double /*origin*/ = 0);
  [[nodiscard]] Resultant merged(const Resultant& other) const {
    return {sines + other.sines, cosines + other.cosines, weight + other.weight};
  }
};

}  // namespace detail

/// The mean direction of angles: cumulative, windowed or exponentially weighted.
class CircularMean : public detail::BuiltIn<CircularMean, CircularMeanParams> {
 public:
  /// Either the window, whose values are in radians, is in use, or `total` is.
  struct State : detail::Window<detail::Resultant> {
    detail::Resultant total;
    Time time = kNoTime;
    STILLWELL_FIELDS(values, times, split, total, time)
  };

  static const Declaration<Params>& declaration();
  explicit CircularMean(Params params = {});

  double update(State& state, double x, Time time) const;
  void merge(State& into, const State& other) const { into.total = into.total.merged(other.total); }

  [[nodiscard]] bool can_merge() const { return !has_window() && !rule_.decays(); }
  [[nodiscard]] bool needs_time() const {
    return rule_.needs_time() || params().window.is_duration();
  }
  [[nodiscard]] Time clock(const State& state) const {
    return has_window() ? detail::newest(state.times) : state.time;
  }
  [[nodiscard]] Value derived(const State& state) const {
    return Value::object({{"value", current(state)}});
  }
  void check(const State& state) const;

 private:
  [[nodiscard]] bool has_window() const { return !params().window.empty(); }
  [[nodiscard]] double current(const State& state) const;

  detail::DecayRule rule_;
  /// Both are 0 without a window.
  std::size_t capacity_;
  std::size_t min_periods_ = 0;
};

}  // namespace stillwell
