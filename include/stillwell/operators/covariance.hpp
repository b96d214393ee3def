#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/comoments.hpp"
#include "stillwell/operators/window.hpp"

namespace stillwell {

struct CovarianceParams {
  Extent window{};
  std::optional<std::int64_t> min_periods{};
  std::int64_t max_rows = detail::kDefaultMaxRows;
  std::optional<double> alpha{};
  std::optional<double> span{};
  std::optional<double> com{};
  Extent halflife{};
  bool adjust = true;
  std::int64_t ddof = 1;
};

/// The covariance and correlation of two inputs: cumulative, windowed or exponentially weighted.
class Covariance : public detail::BuiltIn<Covariance, CovarianceParams> {
 public:
  using Input = Numbers;

  struct Output {
    double cov = kMissing;
    double corr = kMissing;
    STILLWELL_FIELDS(cov, corr)
  };

  /// Either the window is in use, or `moments` is.
  struct State : detail::PairWindow {
    detail::Comoments moments;
    Time time = kNoTime;
    STILLWELL_FIELDS(values, times, split, moments, time)
  };

  static const Declaration<Params>& declaration();
  explicit Covariance(Params params = {});

  Output update(State& state, Numbers inputs, Time time) const {
    const detail::Pair pair{inputs[0], inputs[1]};
    if (!pair.is_usable()) return {};
    if (has_window()) {
      detail::advance_window(state, pair, time, params().window, capacity_);
    } else {
      state.moments.add(pair, rule_.advance(state.time, time), params().adjust);
    }
    return current(state);
  }

  void merge(State& into, const State& other) const { into.moments.merge(other.moments); }

  [[nodiscard]] bool can_merge() const { return !has_window() && !rule_.decays(); }
  [[nodiscard]] Arity arity() const { return {2, 2}; }
  [[nodiscard]] bool needs_time() const {
    return rule_.needs_time() || params().window.is_duration();
  }
  [[nodiscard]] Time clock(const State& state) const {
    return has_window() ? detail::newest(state.times) : state.time;
  }
  [[nodiscard]] Value derived(const State& state) const {
    const auto [cov, corr] = current(state);
    return Value::object({{"cov", cov}, {"corr", corr}});
  }
  void check(const State& state) const;

 private:
  [[nodiscard]] bool has_window() const { return !params().window.empty(); }

  [[nodiscard]] Output current(const State& state) const;

  detail::DecayRule rule_;
  /// Both are 0 without a window.
  std::size_t capacity_;
  std::size_t min_periods_ = 0;
};

}  // namespace stillwell
