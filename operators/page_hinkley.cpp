#include "stillwell/operators/page_hinkley.hpp"

#include <limits>

namespace stillwell {

const Declaration<PageHinkley::Params>& PageHinkley::declaration() {
  static const auto declared =
      Declaration<Params>("page_hinkley", "Detects a rise or fall of the mean, as River's does.")
          .param("min_instances", &Params::min_instances, at_least(0),
                 "The fewest rows for an alarm, from the start and after each alarm.")
          .evolves()
          .param("delta", &Params::delta, at_least(0).at_most(kLargest),
                 "What each row's deviation is lessened by, in the data's unit.")
          .evolves()
          .param("threshold", &Params::threshold, at_least(0),
                 "The score that raises an alarm, in the data's unit.")
          .evolves()
          .param("alpha", &Params::alpha, at_least(0).at_most(1),
                 "What the sums keep at each row. 1 forgets nothing.")
          .evolves()
          .choice("mode", &Params::mode, {"up", "down", "both"}, "Which changes to look for.")
          .output("score",
                  "How far the sum of deviations from the mean has risen from its lowest point, or "
                  "fallen from its highest, in the data's unit.")
          .output("alarm", "True on the row whose score passes the threshold.")
          .details(
              "The parameters, defaults and alarms are those of River's PageHinkley, so they "
              "depend on the data's unit: the defaults suit values between 0 and 1, such as a "
              "classifier's errors. For data of unknown scale, use cusum. An alarm starts the test "
              "afresh. So does a mean beyond 1e150, which would otherwise leave a one-sided test "
              "deaf. State: 48 bytes.")
          .example({})
          .example({{"min_instances", 5}, {"threshold", 4}, {"mode", "up"}})
          .example({{"delta", 0.5}, {"threshold", 4}, {"alpha", 1}, {"mode", "down"}});
  return declared;
}

void PageHinkley::check(const State& state) const {
  require(state.count >= 0 && state.count < std::numeric_limits<std::int64_t>::max() / 2,
          "count must be in [0, 2^62)");
  for (const double x : {state.mean, state.up, state.down, state.lowest_up, state.highest_down}) {
    require(std::abs(x) <= 1e250, "the mean and the sums must be within 1e250 of 0");
  }
}

}  // namespace stillwell
