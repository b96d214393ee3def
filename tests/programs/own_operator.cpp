// Feeds numbers to an operator that the command does not know: own_operator STORE X...

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "stillwell/core.hpp"
#include "stillwell/state/pipeline.hpp"

namespace sw = stillwell;

namespace {

struct PeakParams {};

class Peak : public sw::OperatorBase<Peak, PeakParams> {
 public:
  struct State {
    float peak = 0;
    std::size_t rows = 0;
    std::array<double, 2> recent{};
    STILLWELL_FIELDS(peak, rows, recent)
  };

  static const sw::Declaration<Params>& declaration() {
    static const auto declared =
        sw::Declaration<Params>("peak", "The largest value so far.").output("value", "The peak.");
    return declared;
  }
  Peak() : OperatorBase({}) {}

  double update(State& state, double x) const {
    ++state.rows;
    state.recent = {state.recent[1], x};
    return state.peak = std::max(state.peak, static_cast<float>(x));
  }
  void check(const State& state) const {
    sw::require(state.peak >= 0, "peak must not be negative");
  }
};

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  sw::Pipeline pipeline{{.stages = {{"peak", Peak{}, {"x"}}}}, sw::open_store(words.at(0))};
  for (const std::string& word : std::span{words}.subspan(1)) {
    const std::vector<double> xs{std::stod(word)};
    std::cout << pipeline.process(sw::Batch{}.add("x", xs)).numbers("peak")[0] << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
