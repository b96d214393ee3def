// The `stillwell` command with one more operator:
//
//   own_command run --key sensor --stage 'top=peak(temp, decay=0.9)' --input sensors.csv

#include <algorithm>
#include <cmath>

#include <stillwell/command.hpp>
#include <stillwell/core.hpp>

namespace sw = stillwell;

namespace {

struct PeakParams {
  double decay = 1;
};

class Peak : public sw::OperatorBase<Peak, PeakParams> {
 public:
  struct State {
    double peak = 0;
    STILLWELL_FIELDS(peak)
  };

  static const sw::Declaration<Params>& declaration() {
    static const auto declared =
        sw::Declaration<Params>("peak", "The largest magnitude so far.")
            .param("decay", &Params::decay, sw::above(0).at_most(1), "What it keeps at each row.")
            .output("value", "The peak.");
    return declared;
  }
  explicit Peak(Params params = {}) : OperatorBase(params) {}

  double update(State& state, double x) const {
    return state.peak = std::max(state.peak * params().decay, std::abs(x));
  }
  [[nodiscard]] sw::Value derived(const State& state) const {
    return sw::Value::object({{"decibels", 20 * std::log10(state.peak)}});
  }
  void check(const State& state) const {
    sw::require(state.peak >= 0, "peak must not be negative");
  }
};

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): `add` throws only for a name that is taken.
int main(int argc, char** argv) {
  sw::Catalogue catalogue = sw::builtin_catalogue();
  catalogue.add<Peak>();
  return sw::run_command(argc, argv, catalogue);
}
