#include "stillwell/core/chain.hpp"

#include "stillwell/models.hpp"
#include "stillwell/operators.hpp"
#include "support.hpp"

namespace stillwell {
namespace {

TEST(Chain, PassesOnTheFirstOrThePickedOutput) {
  const Kalman kalman{{.Q = 0, .R = 1, .P0 = 1}};
  // After the readings 2 and 4 the estimates are 1 and 2, and the innovations 2 and 3.
  Stream estimates{kalman | Mean{}};
  Stream innovations{kalman.pick("innovation") | Mean{}};
  estimates.update(2);
  innovations.update(2);
  EXPECT_DOUBLE_EQ(estimates.update(4), 1.5);
  EXPECT_DOUBLE_EQ(innovations.update(4), 2.5);
}

TEST(Chain, AStepSeesNothingUntilTheOneBeforeIsWarm) {
  Stream stream{Delta{} | Mean{}};
  EXPECT_TRUE(is_missing(stream.update(1)));
  EXPECT_EQ(stream.update(4), 3);
  EXPECT_EQ(stream.show()["mean"]["count"], Value{1});
}

TEST(Chain, IsFlatAndTheSameAsOneMadeFromItsDescription) {
  const auto chain = Ema{{.alpha = 0.5}} | (Ema{{.span = 3}} | Cusum{});
  const AnyOperator erased = chain;
  EXPECT_EQ(erased.signature().schema, schema_of<decltype(chain)::State>());
  EXPECT_FALSE(erased.signature().schema["ema_2"].is_null());
  EXPECT_EQ(builtin_catalogue().make(erased.signature().description).signature().identity(),
            erased.signature().identity());
}

TEST(Chain, RefusesWhatCannotFit) {
  EXPECT_THAT([] { (void)Kalman{}.pick("inovation"); }, throws<UsageError>("mean \"innovation\""));
  const Kalman two_sensors{{.H = {{1}, {1}}}};
  EXPECT_THAT([&] { (void)(Mean{} | two_sensors); }, throws<UsageError>("only start a chain"));
  EXPECT_THAT([] { Stream{Mean{} | Ema{{.halflife = "1s"}}}.update(1); },
              throws<UsageError>("needs a time"));
}

TEST(Keyed, AnIntegerKeyIsItsText) {
  Keyed means{Mean{}};
  means.update(7, 1);
  means.update("007", 10);
  EXPECT_EQ(means.update("7", 3), 2);
  EXPECT_EQ(means.size(), 2);
  EXPECT_EQ(means.find("007")->count, 1);
  EXPECT_EQ(means.find("8"), nullptr);
}

}  // namespace
}  // namespace stillwell
