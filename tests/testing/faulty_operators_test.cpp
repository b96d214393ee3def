// Each operator here breaks one law, to show that the conformance suite can fail.

#include <vector>

#include "stillwell/testing/conformance.hpp"
#include "support.hpp"

namespace stillwell {
namespace {

enum class Fault : std::uint8_t {
  None,
  UnlistedField,
  SharedState,
  Grows,
  CountsMissing,
  TakesStepsBack,
  MergeCounts
};

struct FaultyParams {
  Fault fault = Fault::None;
};

class Faulty : public OperatorBase<Faulty, FaultyParams> {
 public:
  using Input = Numbers;

  struct State {
    double sum = 0;
    std::vector<double> all;
    Time time = kNoTime;
    STILLWELL_FIELDS(sum, all, time)

    double unlisted = 0;
  };

  static const Declaration<Params>& declaration() {
    static const auto declared =
        Declaration<Params>("faulty", "Breaks a law.").output("total", "Misnamed.").example({});
    return declared;
  }
  explicit Faulty(Params params) : OperatorBase(params) {}

  double update(State& state, Numbers x, Time time) const {
    static double shared = 0;
    const Fault fault = params().fault;
    if (fault == Fault::CountsMissing) ++state.sum;
    if (is_missing(x[0])) return kMissing;
    if (fault == Fault::Grows && state.sum++ == 9) state.all.push_back(state.sum = 0);
    if (fault == Fault::UnlistedField) return ++state.unlisted;
    if (fault == Fault::SharedState) return ++shared;
    state.time = fault == Fault::TakesStepsBack ? time : std::max(time, state.time);
    return static_cast<double>(state.time.time_since_epoch().count());
  }

  void merge(State& into, const State& other) const {
    into.time = std::max(into.time, other.time);
    if (params().fault == Fault::MergeCounts) ++into.sum;
  }

  [[nodiscard]] bool needs_time() const { return true; }
};

auto breaks(const char* law) { return ::testing::Contains(::testing::StartsWith(law)); }

TEST(FaultyOperators, EachFaultIsCaught) {
  EXPECT_THAT(testing::check_operator(Faulty{{Fault::None}}), ::testing::IsEmpty());
  EXPECT_THAT(testing::check_operator(Faulty{{Fault::UnlistedField}}), breaks("resume:"));
  EXPECT_THAT(testing::check_operator(Faulty{{Fault::SharedState}}),
              ::testing::AllOf(breaks("keys:"), breaks("batch:"), breaks("predict:")));
  EXPECT_THAT(testing::check_operator(Faulty{{Fault::Grows}}), breaks("bounded:"));
  EXPECT_THAT(testing::check_operator(Faulty{{Fault::CountsMissing}}), breaks("missing:"));
  EXPECT_THAT(testing::check_operator(Faulty{{Fault::TakesStepsBack}}), breaks("time:"));
  EXPECT_THAT(testing::check_operator(Faulty{{Fault::MergeCounts}}), breaks("merge:"));
  EXPECT_THAT(testing::check_conformance<Faulty>(), breaks("declaration:"));
}

}  // namespace
}  // namespace stillwell
