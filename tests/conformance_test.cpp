// The build defines STILLWELL_DECLARED_OPERATORS from operators.hpp and models.hpp, so a new
// operator is tested here unasked.

#include "stillwell/testing/conformance.hpp"

#include "stillwell/models.hpp"
#include "stillwell/operators.hpp"
#include "support.hpp"

namespace stillwell {
namespace {

using ::testing::IsEmpty;

template <class Op>
class Conformance : public ::testing::Test {};

using Declared = ::testing::Types<STILLWELL_DECLARED_OPERATORS>;
TYPED_TEST_SUITE(Conformance, Declared, );

TYPED_TEST(Conformance, KeepsEveryLaw) {
  EXPECT_THAT(testing::check_conformance<TypeParam>(), IsEmpty());
}

template <class Op>
std::size_t allocations_once_warm(const Op& op, std::size_t inputs) {
  if constexpr (requires { typename Op::LookAhead; }) {
    if (op.looks_ahead()) return allocations_once_warm(typename Op::LookAhead{op.params()}, inputs);
  }
  constexpr std::size_t kHalf = 2000;
  const testing::Sample sample{testing::Sample::Kind::Steady, testing::detail::width_of(op, inputs),
                               2 * kHalf, 1};
  Stream stream{op};
  testing::detail::Trace trace;
  std::size_t rows = 0;
  std::size_t allocations = 0;
  testing::detail::feed<Op>(sample, 0, sample.rows(), trace, [&](auto input, Time time) {
    const std::size_t before = allocation_count();
    auto output = stream.update(input, time);
    if (rows++ >= kHalf) allocations += allocation_count() - before;
    return output;
  });
  return allocations;
}

TYPED_TEST(Conformance, AllocatesNothingOnceWarm) {
  for (const detail::Example& example : TypeParam::declaration().info().examples) {
    const TypeParam op{TypeParam::declaration().parse(example.arguments)};
    EXPECT_EQ(allocations_once_warm(op, example.inputs), 0) << example.arguments.json();
  }
}

TEST(InputConformance, CountingRowsKeepsEveryLaw) {
  EXPECT_THAT(testing::check_operator(Count{}, 0), IsEmpty());
}

TEST(InputConformance, ParametersFromColumnsKeepEveryLaw) {
  const Threshold one{{.above = 1, .below = col("low"), .hold = "2s"}};
  const Threshold both{{.above = col("high"), .below = col("low"), .invert = true}};
  EXPECT_THAT(testing::check_operator(one, 2), IsEmpty());
  EXPECT_THAT(testing::check_operator(both, 3), IsEmpty());
  EXPECT_THAT(testing::check_operator(Mean{{.weight = "volume"}}, 2), IsEmpty());
  EXPECT_THAT(AnyOperator{both | Mean{}}.signature().parameter_inputs,
              ::testing::ElementsAre("high", "low"));
}

TEST(ChainConformance, ChainsThatLookAheadKeepEveryLaw) {
  using namespace std::chrono_literals;
  const Centered<RollingMean> by_rows{{.window = 5, .min_periods = 1}};
  const Centered<RollingStd> by_time{{.window = 4s}};
  EXPECT_THAT(testing::check_operator(Kalman{}.pick("x") | by_rows | Ema{{.halflife = 3s}}),
              IsEmpty());
  EXPECT_THAT(testing::check_operator(by_time | by_rows.pick("value") | Cusum{}), IsEmpty());
}

TEST(ChainConformance, ChainsKeepEveryLaw) {
  using namespace std::chrono_literals;
  EXPECT_THAT(testing::check_operator(Ema{{.halflife = 3s}} | RollingStd{{.window = 5}} | Cusum{}),
              IsEmpty());
  EXPECT_THAT(
      testing::check_operator(Rls{}.pick("residual") | Changed{{.deadband = 1}} | Mean{}, 2),
      IsEmpty());
  EXPECT_THAT(testing::check_operator((Kalman{} | Cusum{}).pick("alarm")), IsEmpty());
}

}  // namespace
}  // namespace stillwell
