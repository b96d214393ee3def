#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands.hpp"
#include "io/config/stage_text.hpp"
#include "state/job/time_parser.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/io/job_file.hpp"
#include "stillwell/state/map.hpp"

namespace stillwell::detail::cli {
namespace {

constexpr std::size_t kMostFittedNumbers = 10'000'000;

struct RowsKept {
  std::uint64_t rows = 0;
  Time first = kNoTime;
  STILLWELL_FIELDS(rows, first)
};

/// Refuses the flags that cannot change the fit, unless they go into a printed job file.
void refuse_idle_flags(const RunArguments& arguments, bool as_job) {
  constexpr std::array<std::string_view, 7> kOnlyForRuns{
      "columns",      "idle_timeout", "max_state_size", "workers",
      "memory_limit", "history",      "history_size"};
  for (const auto& [name, value] : arguments.settings) {
    if (value.is_null()) continue;
    if (name == "where") {
      throw UsageError(
          "--where picks output rows, and a fit has none. To fit to some of the input, give the "
          "stage `when`, as in --stage 'level=kalman(volume, when=\"volume > 0\")'");
    }
    if (!as_job && std::ranges::find(kOnlyForRuns, name) != kOnlyForRuns.end()) {
      std::string flag = name;
      std::ranges::replace(flag, '_', '-');
      throw UsageError(fmt::format(
          "--{} has no effect on a fit. Remove it, or add --format toml to print a job that has it",
          flag));
    }
  }
}

/// Whether an operator's season is a whole number of days, which a run keeps to local time.
bool follows_local_time(const Value& step) {
  if (!step["step"].is<std::string>() || !step["seasonality"].is<double>()) return false;
  const Duration length = parse_duration(step["step"].as_string()).value_or(Duration{});
  const double steps = step["seasonality"].as_number();
  std::int64_t season = 0;
  return steps >= 1 && steps < 1e9 &&
         !__builtin_mul_overflow(length.count(), static_cast<std::int64_t>(steps), &season) &&
         Duration{season} % std::chrono::days{1} == Duration{};
}

/// Turns times into those of a zone's clocks, which here stand still rather than go back.
void make_local(History& history, const Zone& zone) {
  Time newest = kNoTime;
  for (Time& time : history.times) time = newest = std::max(newest, time + zone.offset(time));
}

/// Reads each key's rows as a run would give them to the stage. A key that expires starts another
/// history.
std::vector<History> read_histories(const RunArguments& arguments, const Value& stage,
                                    const Catalogue& catalogue) {
  Value placeholder = stage.without({"steps", "input"});
  placeholder.set("op", "count");
  Stage collector = read_stage(placeholder, catalogue);
  collector.inputs = stage["input"].as_strings();
  const std::size_t inputs = collector.inputs.size();
  if (inputs == 0) throw UsageError("name the column to fit to, as in level=kalman(volume)");

  std::map<std::pair<std::vector<std::string>, Time>, History> by_key;
  std::size_t numbers = 0;
  collector.op = stateful_map<RowsKept>([&](RowsKept& kept, Row& row) {
    numbers += inputs;
    if (numbers > kMostFittedNumbers) {
      throw UsageError(fmt::format("a fit takes at most {} numbers; give it a part of the input",
                                   kMostFittedNumbers));
    }
    if (kept.rows == 0) kept.first = row.time();
    History& history = by_key[{row.key(), kept.first}];
    history.inputs = inputs;
    history.numbers.resize(kept.rows * inputs);  // The row may be a replay.
    history.times.resize(std::min<std::size_t>(history.times.size(), kept.rows++));
    for (std::size_t i = 0; i < inputs; ++i) history.numbers.push_back(row[i]);
    if (row.time() != kNoTime) history.times.push_back(row.time());
    return 0.0;
  });

  Job job;
  apply_settings(arguments, job);
  job.set("workers", 1);
  job.columns.clear();
  const TimeParser times{{}, job.timezone, {}};
  job.stages.push_back(std::move(collector));
  Pipeline pipeline{std::move(job)};
  RunSettings settings{.input = {"-"}};
  apply_settings(arguments, settings);
  run_files(pipeline, settings.input, "/dev/null", settings.options());

  std::vector<History> histories;
  histories.reserve(by_key.size());
  const bool is_local =
      times.zone() != nullptr && follows_local_time(stage["steps"].as_list().front());
  for (auto& [key, history] : by_key) {
    if (is_local) make_local(history, *times.zone());
    histories.push_back(std::move(history));
  }
  return histories;
}

/// A name or a value as `--stage` reads it.
std::string as_stage_word(const Value& value) {
  if (value.is<Value::List>()) {
    std::vector<std::string> items;
    std::ranges::transform(value.as_list(), std::back_inserter(items), as_stage_word);
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
  if (value.is<double>()) return fmt::format("{}", value.as_number());
  if (!value.is<std::string>()) return value.json();
  const std::string& text = value.as_string();
  if (!text.empty() && text.find_first_of("=(),[]|\"' ") == std::string::npos) return text;
  return fmt::format("{0}{1}{0}", text.find('"') == std::string::npos ? '"' : '\'', text);
}

std::string as_stage_text(const Value& stage, const std::string& op, const Value& arguments) {
  std::vector<std::string> parts;
  std::ranges::transform(stage["input"].as_list(), std::back_inserter(parts), as_stage_word);
  for (const Value& named : {arguments, stage.without({"name", "op", "steps", "input"})}) {
    for (const auto& [name, value] : named.as_object()) {
      parts.push_back(name + "=" + as_stage_word(value));
    }
  }
  return fmt::format("{}={}({})", as_stage_word(stage["name"]), op, fmt::join(parts, ", "));
}

}  // namespace

void fit(const RunArguments& arguments, bool as_job, const Catalogue& catalogue) {
  if (arguments.stages.size() != 1) {
    throw UsageError("give one stage to fit, such as --stage 'level=kalman(volume)'");
  }
  refuse_idle_flags(arguments, as_job);
  const Value stage = parse_stage_text(arguments.stages.front(), catalogue);
  if (!stage["steps"].is<Value::List>() || stage["steps"].as_list().size() != 1) {
    throw UsageError("the stage to fit must be a single operator");
  }
  const Value& step = stage["steps"].as_list().front();
  const std::string& op = step["op"].as_string();
  const Fit estimate = catalogue.fitter(op);
  Value fitted =
      estimate(step.without({"op", "pick"}), read_histories(arguments, stage, catalogue));
  if (!step["pick"].is_null()) fitted.set("pick", step["pick"]);

  const std::string text = as_stage_text(stage, op, fitted);
  Job job;
  apply_settings(arguments, job);
  job.stages.push_back(parse_stage(text, catalogue));
  fmt::print("{}", as_job ? format_job(job) : text + "\n");
}

}  // namespace stillwell::detail::cli
