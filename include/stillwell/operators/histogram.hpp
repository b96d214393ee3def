#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/bins.hpp"
#include "stillwell/operators/decay.hpp"

namespace stillwell {

struct HistogramParams {
  Array edges{};
  std::optional<std::int64_t> bins{};
  std::optional<double> alpha{};
  std::optional<double> span{};
  std::optional<double> com{};
  Extent halflife{};
};

/// Counts values in bins, and gives each one's rank among those before it.
class Histogram : public detail::BuiltIn<Histogram, HistogramParams> {
 public:
  struct Output {
    double rank = kMissing;
    STILLWELL_FIELDS(rank)
  };

  struct State : detail::Bins {
    Time time = kNoTime;
    STILLWELL_FIELDS(edges, counts, underflow, overflow, time)
  };

  static const Declaration<Params>& declaration();
  explicit Histogram(Params given = {});

  [[nodiscard]] State initial() const;

  Output update(State& state, double x, Time time) const {
    const detail::Bins::Place place = state.place(x);
    const bool divides = adapts() && needs_own_bin(state, place);
    if (rule_.decays()) state.decay(rule_.advance(state.time, time).keep);
    state.count(divides ? state.isolate(x) : place.bin) += 1;
    if (divides) state.shrink(bins_);
    return {place.rank};
  }

  void merge(State& into, const State& other) const {
    into.merge(other);
    into.shrink(bins_);
  }

  [[nodiscard]] bool can_merge() const { return !rule_.decays(); }
  [[nodiscard]] bool needs_time() const { return rule_.needs_time(); }
  [[nodiscard]] Time clock(const State& state) const { return state.time; }
  [[nodiscard]] Value derived(const State& state) const {
    return Value::object({{"total", state.total()}});
  }
  void check(const State& state) const;

 private:
  static constexpr std::int64_t kDefaultBins = 100;

  [[nodiscard]] bool adapts() const { return params().edges.empty(); }

  /// A value gets its own bin if there is room, if it is outside the edges, or if its bin has over
  /// 3 times the mean weight. `shrink` creates no such bin: the lightest pair has at most 2 times.
  [[nodiscard]] bool needs_own_bin(const State& state, const detail::Bins::Place& place) const {
    if (state.counts.size() < bins_ || place.bin < 0 || place.bin == std::ssize(state.counts)) {
      return true;
    }
    return state.counts.begin()[place.bin] * static_cast<double>(bins_) > 3 * place.total;
  }

  detail::DecayRule rule_;
  std::size_t bins_;
};

}  // namespace stillwell
