#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/precedents.hpp"

namespace stillwell {

struct AnomalyParams {
  double threshold = 0.5;
  std::int64_t memory = 4096;
  std::int64_t cooldown = 64;
  std::int64_t warmup = 100;
};

/// Scores each row by its distance from the nearest precedent in the series' own past.
class Anomaly : public detail::BuiltIn<Anomaly, AnomalyParams> {
 public:
  using Output = Detection;

  struct State {
    /// The rows seen, up to `warmup`.
    std::int64_t count = 0;
    /// The number of calm rows still needed to end the current event; 0 outside an event.
    std::int64_t cooldown = 0;
    /// The greatest novelty in the current block, and its moving average over blocks.
    double peak = 0;
    double usual_peak = 0;
    detail::Precedents past;
    STILLWELL_FIELDS(count, cooldown, peak, usual_peak, past)
  };

  static const Declaration<Params>& declaration();
  explicit Anomaly(Params params = {}) : OperatorBase(params) {}

  Detection update(State& state, double x) const {
    const Params& p = params();
    const double novelty = state.past.add(x, static_cast<std::size_t>(p.memory));
    const double margin = kMargin * (1 + (kHabituation * state.usual_peak));
    double score = novelty / (novelty + (margin * (1 - novelty)));
    state.peak = std::max(state.peak, novelty);
    if (state.past.ends_block()) {
      const auto blocks = static_cast<double>(state.past.blocks());
      state.usual_peak += (state.peak - state.usual_peak) / blocks;
      state.peak = 0;
    }

    const bool in_event = state.cooldown > 0;
    state.cooldown = score > p.threshold ? p.cooldown : state.cooldown - (in_event ? 1 : 0);
    if (in_event) score *= p.threshold;
    if (state.count < p.warmup) {
      ++state.count;
      score = 0;
    }
    return {score, score > p.threshold};
  }

  [[nodiscard]] Value derived(const State& state) const {
    const bool known = state.past.blocks() > detail::Precedents::kContext;
    return Value::object({{"range", known ? state.past.range() : kMissing},
                          {"noise", known ? state.past.noise() : kMissing}});
  }
  void check(const State& state) const;

 private:
  /// The fraction of the range that scores 0.5 in a series with no past novelty.
  static constexpr double kMargin = 0.04;
  /// How fast the margin widens as `usual_peak` grows.
  static constexpr double kHabituation = 25;
};

}  // namespace stillwell
