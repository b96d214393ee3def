#include "stillwell/operators/anomaly.hpp"

#include <utility>

#include "stillwell/operators/alarm_budget.hpp"

namespace stillwell {

const Declaration<Anomaly::Params>& Anomaly::declaration() {
  static const auto declared =
      Declaration<Params>("anomaly",
                          "Detects what a series has not done before, with no knowledge of it.")
          .param("threshold", &Params::threshold, above(0).below(1),
                 "If given, a score above it raises an alarm, whatever the series' tails. Higher "
                 "gives fewer. 0.5 finds more on real series, and raises 4 to 10 false alarms in "
                 "10,000 rows of noise.")
          .evolves()
          .former_default(0.5)
          .param("memory", &Params::memory, at_least(128).at_most(65'536),
                 "The most rows that are remembered. It should span several of the series' cycles.")
          .param("cooldown", &Params::cooldown, at_least(0),
                 "The run of calm rows that ends an event. An event raises one alarm.")
          .param("warmup", &Params::warmup, at_least(0),
                 "The rows at the start that are only learnt from. The first 96 always are.")
          .param("false_alarm_rate", &Params::false_alarm_rate, detail::kFalseAlarmRate,
                 "The share of the rows of stationary noise that raise an alarm: 3e-5, unless this "
                 "or threshold is given.")
          .evolves()
          .output("score",
                  "How large the novelty is: from 0, for a row with a precedent, to 1; 0 while "
                  "warming up. An event starts above 0.5, or the threshold if that is given. Its "
                  "later rows' scores are multiplied by that number.")
          .output("alarm",
                  "True on an event's first row that is rarer than false_alarm_rate, or whose "
                  "score passes the threshold if that is given.")
          .details(
              "Four views of a row are compared with the remembered rows: its value, its step, "
              "its level (the median of the last 8 values) and the level's shift over 16 rows. "
              "The score grows with the distances to the nearest precedents, as shares of each "
              "view's range, and is 0.5 where they add up to about 5%. The alarm asks how rare "
              "the distance is, under a tail that is fitted to each view's extremes (Hill's "
              "estimator). So spikes, jumps within a cycle and new levels raise alarms, and stop "
              "doing so once they recur, and a series with heavy tails needs a larger spike. A "
              "row 5 times as far from its precedents as the current event starts a new one. "
              "Times are not used: for a usual value at an unusual hour, or a stuck one, use "
              "sensor_check, and for shifts of under 3 standard deviations use cusum. State: 8 "
              "bytes for each row of memory and 600 more, 33 KB by default. A row costs at most "
              "one pass over the memory.")
          .example({})
          .example({{"memory", 128}, {"threshold", 0.2}, {"cooldown", 5}, {"warmup", 0}})
          .example({{"memory", 128}, {"false_alarm_rate", 0.01}});
  return declared;
}

Anomaly::Anomaly(Params params) : OperatorBase(params) {
  if (params.threshold && params.false_alarm_rate) {
    refuse("give threshold or false_alarm_rate, not both");
  }
}

void Anomaly::habituate(State& state, double share) {
  state.peak = std::max(state.peak, share / (share + 1));
  if (!state.past.ends_block()) return;
  state.usual_peak += (state.peak - state.usual_peak) / static_cast<double>(state.past.blocks());
  state.peak = 0;
}

Detection Anomaly::report(State& state, double score, bool passes, double distance) const {
  const double notable = params().threshold.value_or(0.5);
  // Whether this row starts an event. A row that `prolongs` one starts none.
  const auto starts = [&](std::int64_t& cooldown, double& size, bool qualifies, bool prolongs) {
    const bool is_new = qualifies && (cooldown == 0 || distance > kEscalation * size);
    if (is_new) size = distance;
    if (cooldown > 0 || is_new) cooldown = qualifies || prolongs ? params().cooldown : cooldown - 1;
    return is_new;
  };
  const bool in_event = state.cooldown > 0;
  const bool is_first = starts(state.cooldown, state.event_distance, score > notable, false);
  return {in_event && !is_first ? score * notable : score,
          starts(state.alarm_cooldown, state.alarm_distance, passes, score > notable)};
}

void Anomaly::check(const State& state) const {
  require(state.count >= 0 && state.count <= params().warmup, "count must be from 0 to warmup");
  for (const std::int64_t cooldown : {state.cooldown, state.alarm_cooldown}) {
    require(cooldown >= 0 && cooldown <= params().cooldown,
            "cooldown must be from 0 to the parameter of that name");
  }
  require(state.peak >= 0 && state.peak <= 1 && state.usual_peak >= 0 && state.usual_peak <= 1,
          "peak and usual_peak must be from 0 to 1");
  require(state.event_distance >= 0 && state.alarm_distance >= 0,
          "event_distance and alarm_distance must not be negative");
  require(
      std::cmp_less_equal((state.past.blocks() + 1) * detail::Precedents::kBlock, params().memory),
      "values must leave room in memory to complete their last block");
}

}  // namespace stillwell
