#include "stillwell/core/keyed.hpp"
#include "stillwell/models/holt_winters.hpp"
#include "stillwell/models/rls.hpp"
#include "stillwell/operators/covariance.hpp"
#include "stillwell/operators/expr.hpp"
#include "stillwell/operators/mean.hpp"
#include "stillwell/state/pipeline.hpp"
#include "support.hpp"

namespace stillwell {
namespace {

using ::testing::ElementsAre;

TEST(Streams, AKeysModelPredictsAndForecastsWithoutLearning) {
  Keyed fits{Rls{{.intercept = false}}};
  fits.update("a", {2.0}, 6.0);
  EXPECT_DOUBLE_EQ(fits.predict("a", {5.0}).prediction, 15);
  EXPECT_EQ(fits.predict("unknown", {5.0}).prediction, 0);
  EXPECT_EQ(fits.size(), 1);

  Keyed trends{HoltWinters{{.alpha = 1, .beta = 1}}};
  for (const double x : {1.0, 3.0, 5.0, 7.0}) trends.update("a", x);
  EXPECT_THAT(trends.forecast("a", 2), ElementsAre(9, 11));
  EXPECT_THAT([&] { (void)trends.forecast("a", 0); }, throws<UsageError>("horizon must be"));
}

TEST(Streams, MergeOnlyWithTheSameOperator) {
  Stream mean{Mean{}};
  Stream other{Mean{}};
  mean.update(1);
  other.update(4);
  other.merge(other);
  mean.merge(other);
  EXPECT_EQ(mean.predict(7), 4);
  EXPECT_EQ(mean.state().count, 3);

  Stream fit{Rls{}};
  EXPECT_THAT([&] { fit.merge(Stream{Rls{{.l2 = 1}}}); }, throws<UsageError>("l2"));
}

TEST(Streams, RefuseAnotherNumberOfInputs) {
  Stream covariance{Covariance{}};
  EXPECT_THAT([&] { covariance.update({1.0}); }, throws<UsageError>("takes 2 inputs, not 1"));
  Stream ratio{Expr{{"b / a"}}};
  EXPECT_EQ(ratio.update({6.0, 2.0}), 3);
  EXPECT_THAT([&] { (void)ratio.predict({1.0}); }, throws<UsageError>("takes 2 inputs, not 1"));
}

TEST(Streams, GoOnFromAPipelinesKey) {
  Pipeline pipeline{
      {.where = "twice > 2", .stages = {{"mean", Mean{}, {"x"}}, {"twice", Expr{{"2 * mean"}}}}}};
  const std::vector<double> xs{1, 3};
  const Results results = pipeline.process(Batch{}.add("x", xs));
  EXPECT_THAT(results.rows, ElementsAre(1));

  Stream mean{Mean{}};
  mean.restore(pipeline.save("mean", {}).value_or(""));
  EXPECT_EQ(mean.predict(8), 4);
}

}  // namespace
}  // namespace stillwell
