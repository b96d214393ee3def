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

TYPED_TEST(Conformance, AllocatesNothingOnceWarm) {
  constexpr std::size_t kHalf = 2000;
  for (const Example& example : TypeParam::declaration().info().examples) {
    const TypeParam op{TypeParam::declaration().parse(example.arguments)};
    const testing::Sample sample{testing::Sample::Kind::Steady,
                                 testing::detail::width_of(op, example.inputs), 2 * kHalf, 1};
    Stream stream{op};
    testing::detail::Trace trace;
    std::size_t rows = 0;
    std::size_t allocations = 0;
    testing::detail::feed<TypeParam>(sample, 0, sample.rows(), trace, [&](auto input, Time time) {
      const std::size_t before = allocation_count();
      const auto output = stream.update(input, time);
      if (rows++ >= kHalf) allocations += allocation_count() - before;
      return output;
    });
    EXPECT_EQ(allocations, 0) << example.arguments.json();
  }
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
