#include "stillwell/operators/threshold.hpp"

#include <type_traits>

#include <fmt/format.h>

namespace stillwell {

static_assert(std::is_trivially_copyable_v<Threshold>, "the batch loop keeps a copy in registers");

const Declaration<Threshold::Params>& Threshold::declaration() {
  static const auto declared =
      Declaration<Params>("threshold",
                          "Whether a value is past a level, with hysteresis and debounce.")
          .param("above", &Params::above,
                 "Alone: active while the value is greater than this. With below: the level that "
                 "the value must exceed to start.")
          .evolves()
          .param("below", &Params::below,
                 "Alone: active while the value is less than this. With above: the level that the "
                 "value must fall under to stop.")
          .evolves()
          .param("hold", &Params::hold, at_least(0).at_most(1e15).whole(),
                 "It starts or stops only once that has been called for by so many values in a "
                 "row, or by every value since one that is at least so old. With 0 or 1, at once.")
          .param("invert", &Params::invert,
                 "With both levels: start under below, and stop over above.")
          .output("active", "True from the row that starts it, until the row that stops it.")
          .output("started", "True on the row where it becomes active.")
          .output("stopped", "True on the row where it ceases to be.")
          .details(
              "A key begins inactive, so its first row can start it. From below to above, both "
              "included, it stays as it is. A missing value neither counts towards hold nor "
              "interrupts it. It switches only on a row, however long a key is silent. A row "
              "whose level comes from a column and is missing is treated as a missing value. On a "
              "row where below exceeds above, the level that starts it also stops it. State: 25 "
              "bytes.")
          .example({{"above", 1}, {"below", -1}})
          .example({{"above", 0}, {"hold", 3}})
          .example({{"below", 0}, {"hold", "2s"}})
          .example({{"above", 1}, {"below", -1}, {"invert", true}});
  return declared;
}

Threshold::Threshold(Params params) : OperatorBase(params) {
  if (params.above.empty() && params.below.empty()) refuse("give above, below or both");
  if (params.hold.empty()) refuse("hold is required");
  if (params.invert && (params.above.empty() || params.below.empty())) {
    refuse("invert needs both above and below");
  }
  const std::optional<double> above = params.above.number();
  const std::optional<double> below = params.below.number();
  if (above && below && *below > *above) {
    refuse(fmt::format("below must be at most above ({}), not {}", *above, *below));
  }
}

}  // namespace stillwell
