#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands.hpp"
#include "io/config/stage_text.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/io/job_file.hpp"
#include "stillwell/state/map.hpp"

namespace stillwell::detail::cli {
namespace {

constexpr std::size_t kMostFittedNumbers = 10'000'000;

struct RowsKept {
  std::uint64_t rows = 0;
  STILLWELL_FIELDS(rows)
};

/// Reads each key's rows as a run would give them to the stage.
std::vector<History> read_histories(const RunArguments& arguments, const Value& stage,
                                    const Catalogue& catalogue) {
  Value placeholder = stage.without({"steps", "input"});
  placeholder.set("op", "count");
  Stage collector = read_stage(placeholder, catalogue);
  collector.inputs = stage["input"].as_strings();
  const std::size_t inputs = collector.inputs.size();
  if (inputs == 0) throw UsageError("name the column to fit to, as in level=kalman(volume)");

  std::map<std::vector<std::string>, History> by_key;
  std::size_t numbers = 0;
  collector.op = stateful_map<RowsKept>([&](RowsKept& kept, Row& row) {
    if ((numbers += inputs) > kMostFittedNumbers) {
      throw UsageError(fmt::format("a fit takes at most {} numbers; give it a part of the input",
                                   kMostFittedNumbers));
    }
    History& history = by_key[row.key()];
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
  job.stages.push_back(std::move(collector));
  Pipeline pipeline{std::move(job)};
  run_files(pipeline, arguments.inputs.empty() ? std::vector<std::string>{"-"} : arguments.inputs,
            "/dev/null", options_of(arguments));

  std::vector<History> histories;
  histories.reserve(by_key.size());
  for (auto& [key, history] : by_key) histories.push_back(std::move(history));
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
