#include "stillwell/io/job_file.hpp"

#include "support.hpp"

namespace stillwell {
namespace {

Stage stage(std::string_view text) { return parse_stage(text, builtin_catalogue()); }
Job job(std::string_view text) { return parse_job(text, "job.toml", builtin_catalogue()); }

TEST(StageText, TakesColumnsListsDurationsAndChains) {
  const Stage fit = stage(R"(my fit = rls(wind speed, "a,b", target=2020, intercept=false))");
  EXPECT_EQ(fit.name, "my fit");
  EXPECT_THAT(fit.inputs, ::testing::ElementsAre("wind speed", "a,b"));
  EXPECT_EQ(fit.target, "2020");
  EXPECT_EQ(fit.op.signature().description["intercept"], Value{false});

  const Stage chain = stage("k=kalman(x, F=[[1,1],[0,1]], H=[1,0], pick=x1) | ema(halflife=90s)");
  const Value::List& steps = chain.op.signature().description["steps"].as_list();
  EXPECT_EQ(steps[0]["F"].json(), "[[1.0, 1.0], [0.0, 1.0]]");
  EXPECT_EQ(steps[0]["pick"], Value{"x1"});
  EXPECT_EQ(steps[1]["halflife"], Value{"90s"});
}

TEST(StageText, AMistakeIsPointedAt) {
  EXPECT_THAT([] { stage("s=ema(x, alpha=0.1"); },
              throws<UsageError>("expected ) at character 19"));
  EXPECT_THAT([] { stage("ema(x)"); }, throws<UsageError>("expected = at character 4"));
  EXPECT_THAT([] { stage("s=ema(alpha=0.1)"); }, throws<UsageError>("input: expected a column"));
  EXPECT_THAT([] { stage("s=ema(x, alpha=0.1, alpha=1)"); }, throws<UsageError>("given twice"));
  EXPECT_THAT([] { stage("s=ema(x, alpha=2)"); },
              throws<UsageError>("ema: alpha must be a number in (0, 1], not 2"));
}

TEST(JobFile, ReadsBackWhatItWrites) {
  const Job original{.key = {"a \"b\"", "é"},
                     .time = "t",
                     .time_unit = std::chrono::milliseconds{1},
                     .stages = {stage("c=ks(x, alpha=1e-7, pick=pvalue) | rolling_mean(window=5m)"),
                                stage("'q\\'=rls(x, c, target=y)")}};
  const Job again = job(format_job(original));
  EXPECT_EQ(again.key, original.key);
  EXPECT_EQ(again.time_unit, original.time_unit);
  ASSERT_EQ(again.stages.size(), 2);
  for (std::size_t i = 0; i < 2; ++i) {
    EXPECT_EQ(again.stages[i].name, original.stages[i].name);
    EXPECT_EQ(again.stages[i].inputs, original.stages[i].inputs);
    EXPECT_EQ(again.stages[i].target, original.stages[i].target);
    EXPECT_EQ(again.stages[i].op.signature().identity(),
              original.stages[i].op.signature().identity());
  }
}

TEST(JobFile, AMistakeNamesItsLine) {
  EXPECT_THAT([] { job("\nkey = "); }, throws<UsageError>("job.toml, line 2"));
  EXPECT_THAT([] { job("kye = 'a'"); }, throws<UsageError>("line 1: unknown setting \"kye\"; did"));
  EXPECT_THAT([] { job("[stage]\nname = 'a'"); }, throws<UsageError>("[[stage]]"));
  EXPECT_THAT([] { job("\n\n[[stage]]\nname = 's'\nop = 'ema'\ninput = 'x'\nalhpa = 0.1"); },
              throws<UsageError>(R"(line 3: stage "s": ema: unknown parameter "alhpa"; did you)"));
}

}  // namespace
}  // namespace stillwell
