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

TEST(StageText, ByAndWhenBelongToTheStage) {
  using Names = std::vector<std::string>;
  const Stage load = stage("load=mean(kw, by=site, when='kw > 0')");
  EXPECT_EQ(load.by, Names{"site"});
  EXPECT_EQ(load.when, "kw > 0");
  EXPECT_EQ(stage("s=mean(x, by=[site, 2020])").by, (Names{"site", "2020"}));
  EXPECT_EQ(stage("s=mean(x, by=[])").by, Names{});
  EXPECT_EQ(stage("s=mean(x)").by, std::nullopt);
  EXPECT_EQ(stage("s=expr(max(x, 1), when=is_on)").when, "is_on");
}

TEST(JobFile, ReadsBackWindowsLookupsAndOutputs) {
  const Job original = job(R"toml(
    key = "device"
    time = "ts"
    [[stage]]
    name = "limit"
    op = "lookup"
    table = { device = ["a", "b"], "top speed" = [1.5, nan], owner = [nan, "Ann"] }
    [[stage]]
    name = "quiet"
    op = "silence"
    after = "10m"
    [[stage]]
    name = "w"
    op = "window"
    every = "1m"
    by = []
    when = "x > 0"
    aggregate.z = "delta(x) | max()"
    aggregate.a = "count(when='x > 1')"
    aggregate.m = { op = "min", input = "x" }
    [[output]]
    to = "out.txt"
    format = "jsonl"
    where = "w_z > 0"
    columns = ["ts", "w_z"]
  )toml");
  const std::string text = format_job(original);
  const Job again = job(text);
  EXPECT_EQ(format_job(again), text);
  EXPECT_THAT(text, ::testing::HasSubstr(R"(owner = [nan, "Ann"])"));
  EXPECT_THAT(text, ::testing::HasSubstr(R"(when = "x > 1")"));

  const Stage& last = again.stages.back();
  EXPECT_EQ(last.by, std::vector<std::string>{});
  EXPECT_EQ(last.when, "x > 0");
  std::vector<std::string> names;
  for (const OutputColumn& column : last.outputs()) names.push_back(column.name);
  EXPECT_THAT(names, ::testing::ElementsAre("w_start", "w_end", "w_late", "w_z", "w_a", "w_m"));

  ASSERT_EQ(again.destinations.size(), 1);
  EXPECT_EQ(again.destinations[0].format, "jsonl");
  EXPECT_EQ(again.destinations[0].where, "w_z > 0");
  EXPECT_THAT(again.destinations[0].columns, ::testing::ElementsAre("ts", "w_z"));
}

TEST(JobFile, OnlyARelativePathIsResolved) {
  const Job parsed = parse_job(
      "output = [{to = 'a.csv'}, {to = '/b.csv'}, {to = '-'}, {to = 'kafka://broker/topic'}]",
      "job.toml", builtin_catalogue(), "/jobs");
  std::vector<std::string> locations;
  locations.reserve(parsed.destinations.size());
  for (const Destination& destination : parsed.destinations) locations.push_back(destination.to);
  EXPECT_THAT(locations,
              ::testing::ElementsAre("/jobs/a.csv", "/b.csv", "-", "kafka://broker/topic"));
}

TEST(JobFile, RunSettingsAreNeverDropped) {
  const std::string text = "input = ['a.csv', '-']\nstate = 'kept'\nfollow = true\nlisten = 8470";
  const JobFile first = parse_job_file(text, "job.toml", builtin_catalogue(), "/jobs/${X}");
  const RunSettings run =
      parse_job_file(format_job(first.job, first.run), "again", builtin_catalogue()).run;
  EXPECT_THAT(run.input, ::testing::ElementsAre("/jobs/${X}/a.csv", "-"));
  EXPECT_EQ(run.state, "/jobs/${X}/kept");
  EXPECT_EQ(run.listen, "8470");
  EXPECT_TRUE(run.options().source.follow);
  EXPECT_THAT([] { job("state = 'kept'"); }, throws<UsageError>("sets state"));
}

TEST(JobFile, AMistakeNamesItsLine) {
  EXPECT_THAT([] { job("output = 'a.csv'"); }, throws<UsageError>("[[output]]"));
  EXPECT_THAT([] { job("\nkey = "); }, throws<UsageError>("job.toml, line 2"));
  EXPECT_THAT([] { job("kye = 'a'"); }, throws<UsageError>("line 1: unknown setting \"kye\"; did"));
  EXPECT_THAT([] { job("[stage]\nname = 'a'"); }, throws<UsageError>("[[stage]]"));
  EXPECT_THAT([] { job("\n\n[[stage]]\nname = 's'\nop = 'ema'\ninput = 'x'\nalhpa = 0.1"); },
              throws<UsageError>(R"(line 3: stage "s": ema: unknown parameter "alhpa"; did you)"));
}

}  // namespace
}  // namespace stillwell
