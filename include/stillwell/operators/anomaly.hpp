#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "stillwell/core/chain.hpp"
#include "stillwell/operators/precedents.hpp"
#include "stillwell/operators/surprises.hpp"

namespace stillwell {

struct AnomalyParams {
  std::optional<double> threshold{};
  std::int64_t memory = 4096;
  std::int64_t cooldown = 64;
  std::int64_t warmup = 100;
  std::optional<double> false_alarm_rate{};
};

/// Scores each row by its distance from the nearest precedent in the series' own past, and raises
/// an alarm if the series' tails make that distance improbable.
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
    detail::Surprises surprises;
    /// The distance of the row that started the current event.
    double event_distance = 0;
    /// Alarms have events of their own, so that scores do not depend on the rate of false alarms.
    std::int64_t alarm_cooldown = 0;
    double alarm_distance = 0;
    STILLWELL_FIELDS(count, cooldown, peak, usual_peak, past, surprises, event_distance,
                     alarm_cooldown, alarm_distance)
  };

  static const Declaration<Params>& declaration();
  explicit Anomaly(Params params = {});

  Detection update(State& state, double x) const {
    const Params& p = params();
    const auto precedents = static_cast<double>(state.past.known_rows());
    const detail::Novelty novelty = state.past.add(x, static_cast<std::size_t>(p.memory));
    const double margin = kMargin * (1 + (kHabituation * state.usual_peak));
    const double score = novelty.share / (novelty.share + margin);
    habituate(state, novelty.share);

    const double rate = p.false_alarm_rate.value_or(kDefaultRate);
    const bool passes = p.threshold ? score > *p.threshold
                                    : novelty.surprise > 0 &&
                                          novelty.surprise > state.surprises.cut(precedents, rate);
    state.surprises.add(novelty.surprise, precedents, rate);

    if (state.count < p.warmup) {
      ++state.count;
      return {0, false};
    }
    return report(state, score, passes, novelty.distance);
  }

  [[nodiscard]] Value derived(const State& state) const {
    const bool known = state.past.blocks() > detail::Precedents::kContext;
    return Value::object({{"range", known ? state.past.range() : kMissing},
                          {"noise", known ? state.past.noise() : kMissing}});
  }
  void check(const State& state) const;

 private:
  static constexpr double kDefaultRate = 3e-5;
  /// The share of the range that scores 0.5 in a series with no past novelty.
  static constexpr double kMargin = 0.05;
  /// How fast the margin widens as `usual_peak` grows.
  static constexpr double kHabituation = 10;
  /// A row that is this many times as far from its precedents as the current event starts another.
  static constexpr double kEscalation = 5;

  static void habituate(State& state, double share);
  /// Groups rows into events. An event raises one alarm, and its later rows' scores are damped.
  Detection report(State& state, double score, bool passes, double distance) const;
};

}  // namespace stillwell
