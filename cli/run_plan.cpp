#include "run_plan.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include <fmt/format.h>

#include "core/os/file.hpp"
#include "io/config/run_settings.hpp"
#include "io/connect/registry.hpp"
#include "io/connect/run_files.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::cli {
namespace {

/// Refuses to overwrite the job file or the token file with an output or the rejects.
void check_written(const RunArguments& arguments, const RunPlan& plan) {
  std::vector<std::string> outputs = plan.outputs;
  outputs.push_back(plan.settings.rejects.value_or(""));
  for (const auto& read : {arguments.job_file, plan.settings.token_file}) {
    for (const std::string& written : outputs) {
      std::error_code absent;
      if (std::filesystem::equivalent(read.value_or(""), written, absent)) {
        throw UsageError(written + " is read by this run, so it cannot be written");
      }
    }
  }
}

/// A group has one output, so a destination's settings become those of the job and the run.
void merge_destination(Job& job, FileRunOptions& options) {
  if (job.destinations.empty()) return;
  if (job.destinations.size() > 1) {
    throw UsageError(
        fmt::format("a group writes to one topic, and the job has {}. Keep one, or give --output",
                    counted(job.destinations.size(), "output")));
  }
  const Destination only = job.destinations.front();
  job.destinations.clear();
  if (!only.format.empty()) options.sink.format = parse_format(only.format);
  if (!only.columns.empty()) job.columns = only.columns;
  if (only.where.empty()) return;
  job.where = job.where.empty() ? only.where : fmt::format("({}) and ({})", job.where, only.where);
}

}  // namespace

void apply_settings(const RunArguments& arguments, Job& job) {
  for (auto [name, value] : arguments.settings) {
    if (name == "time" && !value.is_null()) {
      std::vector<std::string> columns = value.as_strings();
      std::ranges::replace(columns, std::string{}, std::string{"index"});
      value = Value::strings(columns);
    }
    job.set(name, value);
  }
}

void apply_settings(const RunArguments& arguments, RunSettings& settings) {
  for (const auto& [name, value] : arguments.run_settings) {
    find_run_setting(name)->set(settings, value);
  }
}

Value number_or_text(const std::string& text) {
  std::int64_t integer = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, integer);
  if (stop == end && error == std::errc{}) return integer;
  const auto number = is_missing_marker(text) ? std::nullopt : parse_number(text);
  return number ? Value{*number} : Value{text};
}

RunPlan::RunPlan(const RunArguments& arguments, const Catalogue& catalogue) {
  if (!arguments.job_file && arguments.stages.empty()) {
    throw UsageError("give a job file, or a stage such as --stage 'smooth=ema(temp, alpha=0.1)'");
  }
  JobFile file = arguments.job_file ? read_job_file(*arguments.job_file, catalogue) : JobFile{};
  job = std::move(file.job);
  settings = std::move(file.run);
  apply_settings(arguments, job);
  apply_settings(arguments, settings);
  if (settings.token_file && !settings.listen) throw UsageError("--token-file needs --listen");
  if (settings.input.empty()) settings.input = {"-"};
  for (const std::string& stage : arguments.stages) {
    job.stages.push_back(parse_stage(stage, catalogue));
  }
  if (arguments.output) job.destinations.clear();
  job.check();

  options = settings.options();
  options.source.new_input = arguments.new_input;
  options.sink.overwrite = arguments.overwrite;
  std::ranges::transform(job.destinations, std::back_inserter(outputs), &Destination::to);
  if (outputs.empty()) outputs.push_back(arguments.output.value_or("-"));
  check_written(arguments, *this);
  if (settings.group) merge_destination(job, options);
}

bool RunPlan::reads_stream() const {
  return std::ranges::any_of(settings.input, [](const std::string& input) {
    if (input == "-") return true;
    const std::optional<FileStatus> status = has_scheme(input) ? std::nullopt : File::status(input);
    return status && !status->regular && !status->folder;
  });
}

std::unique_ptr<Sink> RunPlan::rejects(bool overwrite) const {
  if (!settings.rejects) return nullptr;
  overwrite |= !settings.state && is_overwritten_without_store(*settings.rejects);
  return rejects_sink(*settings.rejects, {.overwrite = overwrite || options.sink.overwrite,
                                          .is_dry_run = options.sink.is_dry_run});
}

ServerOptions RunPlan::server_options() const {
  return ListenArguments{settings.listen, settings.token_file}.options();
}

Group RunPlan::group() const {
  if (!settings.state || settings.input.size() != 1 || settings.input.front() == "-") {
    throw UsageError("--group needs a postgresql:// URL for --state, and one topic for --input");
  }
  return {settings.group.value_or(""),
          *settings.state,
          settings.input.front(),
          outputs.front(),
          settings.rejects,
          settings.change};
}

}  // namespace stillwell::detail::cli
