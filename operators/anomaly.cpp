#include "stillwell/operators/anomaly.hpp"

#include <utility>

namespace stillwell {

const Declaration<Anomaly::Params>& Anomaly::declaration() {
  static const auto declared =
      Declaration<Params>("anomaly",
                          "Detects what a series has not done before, with no knowledge of it.")
          .param("threshold", &Params::threshold, above(0).below(1),
                 "The score that raises an alarm. Higher gives fewer.")
          .evolves()
          .param("memory", &Params::memory, at_least(128).at_most(65'536),
                 "The most rows that are remembered. It should span several of the series' cycles.")
          .param("cooldown", &Params::cooldown, at_least(0),
                 "The run of calm rows that ends an event. An event raises one alarm.")
          .param("warmup", &Params::warmup, at_least(0),
                 "The rows at the start that are only learnt from. The first 96 always are.")
          .output("score",
                  "From 0, for a row with a precedent, to 1; 0 while warming up. After an event's "
                  "first row it is multiplied by the threshold, and so stays at or below it.")
          .output("alarm", "True on the row whose score passes the threshold.")
          .details(
              "Three things are compared with the remembered rows: the value, with the mean before "
              "it; the step from the last value; and the level (the median of the last 16 values), "
              "with the level before it. The distance to the nearest precedent counts only where "
              "the change is more than 5 standard deviations of the series' noise. It scores 0.5 "
              "at 4% of the range of the values, or for a level at 8% of the range of the levels, "
              "a margin that widens in a series that is often novel. So spikes, jumps within a "
              "cycle and new levels, even ones far below earlier spikes, raise alarms, and stop "
              "doing so once they recur. A few wild values do not count towards the range. Times "
              "are not used: a usual value at an unusual hour goes unnoticed, as does a series "
              "that sticks at a usual value. For lasting shifts of under 3 standard deviations use "
              "cusum, and give a counter to delta first. State: 8 bytes for each row of memory, 32 "
              "KB by default. A row that is only noise needs no search; any other costs at most "
              "one pass over the memory.")
          .example({})
          .example({{"memory", 128}, {"threshold", 0.2}, {"cooldown", 5}, {"warmup", 0}});
  return declared;
}

void Anomaly::check(const State& state) const {
  require(state.count >= 0 && state.count <= params().warmup, "count must be from 0 to warmup");
  require(state.cooldown >= 0 && state.cooldown <= params().cooldown,
          "cooldown must be from 0 to the parameter of that name");
  require(state.peak >= 0 && state.peak <= 1 && state.usual_peak >= 0 && state.usual_peak <= 1,
          "peak and usual_peak must be from 0 to 1");
  require(
      std::cmp_less_equal((state.past.blocks() + 1) * detail::Precedents::kBlock, params().memory),
      "values must leave room in memory to complete their last block");
}

}  // namespace stillwell
