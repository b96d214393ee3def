#include <atomic>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <mutex>
#include <utility>

#include <unistd.h>

#include <fmt/format.h>

#include "commands.hpp"
#include "core/data/convert.hpp"
#include "core/os/connection_status.hpp"
#include "io/connect/registry.hpp"
#include "report.hpp"
#include "state/runtime/stats.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/io/job_file.hpp"
#include "stillwell/io/kafka.hpp"

namespace stillwell::detail::cli {
namespace {

std::atomic<int> caught_signal = 0;
/// On the steady clock, in milliseconds.
std::atomic<std::int64_t> caught_at = 0;

/// The first signal asks the run to commit and stop. A later signal kills the process, which is as
/// safe as a crash. An immediate repeat is ignored, because `timeout` sends its signal twice.
void on_signal(int signal) {
  constexpr std::int64_t kRepeatWindowMs = 250;
  const std::int64_t now =
      std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds{1};
  if (std::int64_t first = 0; caught_at.compare_exchange_strong(first, now)) {
    caught_signal = signal;
  } else if (now - first > kRepeatWindowMs) {
    (void)std::signal(signal, SIG_DFL);
    (void)std::raise(signal);
  }
}

/// Before this call, a signal ends the run at once.
void catch_signals() {
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

Job job_of(const RunArguments& arguments, const Catalogue& catalogue) {
  if (!arguments.job_file && arguments.stages.empty()) {
    throw UsageError("give a job file, or a stage such as --stage 'smooth=ema(temp, alpha=0.1)'");
  }
  Job job = arguments.job_file ? read_job(*arguments.job_file, catalogue) : Job{};
  apply_settings(arguments, job);
  for (const std::string& stage : arguments.stages) {
    job.stages.push_back(parse_stage(stage, catalogue));
  }
  if (arguments.output) job.destinations.clear();
  job.check();
  return job;
}

/// The paths and URLs that the run writes rows to.
std::vector<std::string> outputs_of(const RunArguments& arguments, const Job& job) {
  if (job.destinations.empty()) return {arguments.output.value_or("-")};
  std::vector<std::string> outputs;
  outputs.reserve(job.destinations.size());
  for (const Destination& destination : job.destinations) outputs.push_back(destination.to);
  return outputs;
}

/// Whether a run that did not fail has ended with a drain.
bool has_drained(const RunArguments& arguments, const Stats& stats) {
  return !arguments.state || !(arguments.keep_open || arguments.follow || stats.interrupted);
}

/// Refuses to overwrite the job file or the token file with an output or the rejects.
void check_written(const RunArguments& arguments, std::vector<std::string> outputs) {
  outputs.push_back(arguments.rejects.value_or(""));
  for (const auto& read : {arguments.job_file, arguments.listen.token_file}) {
    for (const std::string& written : outputs) {
      std::error_code absent;
      if (std::filesystem::equivalent(read.value_or(""), written, absent)) {
        throw UsageError(written + " is read by this run, so it cannot be written");
      }
    }
  }
}

/// What to do about a bad row.
std::string advice(const RunArguments& arguments, const BadRowError& error) {
  const bool has_url = std::ranges::any_of(arguments.inputs, has_scheme);
  const char* const rejects = arguments.group ? "--rejects TOPIC" : "--rejects FILE";
  if (error.is_held()) return fmt::format("Add {}, and run again.", rejects);
  const char* fix = has_url ? "Add" : "Fix it or add";
  if (!has_url && std::string_view{error.what()}.ends_with(kNotANumber)) {
    fix = "If that stands for a missing value, name it with --missing. Otherwise fix it or add";
  }
  return fmt::format("The rows before it are {}. {} {}, and run again.",
                     arguments.state ? "committed" : "written", fix, rejects);
}

/// Calls `work(options)`, with progress shown and signals caught.
void with_progress(const RunArguments& arguments, const std::vector<std::string>& outputs,
                   FileRunOptions options, NewWarnings& warnings,
                   const std::function<void(FileRunOptions)>& work) {
  const bool rows_go_to_terminal =
      std::ranges::count(outputs, std::string{"-"}) > 0 && isatty(STDOUT_FILENO) == 1;
  ProgressLine progress{!arguments.quiet && !rows_go_to_terminal};
  bool catching = false;
  options.run.keep_going = [&, given = options.run.keep_going](const Stats& stats) {
    if (given) given(stats);
    if (!std::exchange(catching, true)) catch_signals();
    if (arguments.follow || is_missing(stats.source.fraction)) {
      print_warnings(warnings.take(stats, /*after=*/1));
    }
    progress.show(stats);
    return caught_signal == 0;
  };
  work(std::move(options));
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

int run_as_member(Job job, const RunArguments& arguments, FileRunOptions options,
                  const Catalogue& catalogue) try {
  if (!arguments.state || arguments.inputs.size() != 1) {
    throw UsageError("--group needs a postgresql:// URL for --state, and one topic for --input");
  }
  const std::vector<std::string> outputs = outputs_of(arguments, job);
  merge_destination(job, options);
  std::mutex mutex;
  Stats latest;
  std::optional<Server> server;
  if (arguments.listen.address) {
    options.run.keep_going = [&](const Stats& stats) {
      const std::scoped_lock lock{mutex};
      latest = stats;
      return true;
    };
    server.emplace(*arguments.state, arguments.listen.options(), &catalogue, [&] {
      const std::scoped_lock lock{mutex};
      return latest;
    });
    fmt::print(stderr, "listening on {}\n", server->url());
  }
  Group group{arguments.group.value_or(""),
              *arguments.state,
              arguments.inputs.front(),
              outputs.front(),
              arguments.rejects,
              {arguments.evolve, arguments.reset}};
  if (!arguments.quiet) group.notify = [](const auto& text) { fmt::print(stderr, "{}\n", text); };
  Stats stats;
  NewWarnings warnings;
  with_progress(arguments, outputs, std::move(options), warnings,
                [&](const FileRunOptions& watched) { stats = run_group(job, group, watched); });
  if (!arguments.quiet) print_summary(stats, job, has_drained(arguments, stats));
  print_warnings(warnings.take(stats));
  return stats.interrupted && !arguments.follow ? 128 + caught_signal : 0;
} catch (const BadRowError& error) {
  throw InputError(fmt::format("{}\n{}", error.what(), advice(arguments, error)));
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

FileRunOptions options_of(const RunArguments& arguments) {
  const auto interval = parse_duration(arguments.commit_interval);
  if (!interval) {
    throw UsageError("--commit-interval must be a duration such as 100ms, not " +
                     quote(arguments.commit_interval));
  }
  const auto format = [](const std::optional<std::string>& name) {
    return name ? std::optional{parse_format(*name)} : std::nullopt;
  };
  return {.source = {format(arguments.input_format), arguments.new_input, arguments.keep_open,
                     arguments.follow, arguments.dialect},
          .sink = {format(arguments.output_format), arguments.overwrite, arguments.guard_formulas},
          .run = {.commit_interval = *interval, .always_drain = !arguments.state}};
}

Value number_or_text(const std::string& text) {
  std::int64_t integer = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, integer);
  if (stop == end && error == std::errc{}) return integer;
  const auto number = is_missing_marker(text) ? std::nullopt : parse_number(text);
  return number ? Value{*number} : Value{text};
}

int run(const RunArguments& arguments, const Catalogue& catalogue) {
  if (arguments.listen.token_file && !arguments.listen.address) {
    throw UsageError("--token-file needs --listen");
  }
  Job job = job_of(arguments, catalogue);
  FileRunOptions options = options_of(arguments);
  const std::vector<std::string> outputs = outputs_of(arguments, job);
  check_written(arguments, outputs);
  on_connection_change([](bool is_up, const std::string& reason) {
    if (!is_up) print_warnings({reason + ". Trying again"});
  });
  if (arguments.group)
    return run_as_member(std::move(job), arguments, std::move(options), catalogue);
  std::unique_ptr<Sink> rejects;
  if (arguments.rejects) {
    rejects =
        rejects_sink(*arguments.rejects, {.overwrite = arguments.overwrite || !arguments.state});
  }
  const std::shared_ptr<Store> store = arguments.state ? open_store(*arguments.state) : nullptr;
  std::optional<Pipeline> pipeline{std::in_place, std::move(job), store, std::move(rejects),
                                   JobChange{arguments.evolve, arguments.reset}};
  std::optional<Server> server;
  if (arguments.listen.address) {
    server.emplace(*pipeline, arguments.listen.options());
    fmt::print(stderr, "listening on {}\n", server->url());
  }
  NewWarnings warnings;
  const auto report = [&](bool is_drained) {
    if (!arguments.quiet) print_summary(pipeline->stats(), pipeline->job(), is_drained);
    print_warnings(warnings.take(pipeline->stats()));
  };
  try {
    const auto inputs = arguments.inputs.empty() ? std::vector<std::string>{"-"} : arguments.inputs;
    with_progress(arguments, outputs, std::move(options), warnings, [&](FileRunOptions watched) {
      pipeline->job().destinations.empty()
          ? run_files(*pipeline, inputs, outputs.front(), std::move(watched))
          : run_files(*pipeline, inputs, std::move(watched));
    });
  } catch (const BadRowError& error) {
    report(/*is_drained=*/!arguments.state);
    throw InputError(fmt::format("{}\n{}", error.what(), advice(arguments, error)));
  }
  const Stats stats = pipeline->stats();
  report(has_drained(arguments, stats));

  server.reset();
  pipeline.reset();
  if (store) store->finish();
  if (!stats.interrupted) return 0;
  // A signal is the normal way to end a stream or --follow, but it leaves a file unfinished.
  const bool is_file = !arguments.follow && !is_missing(stats.source.fraction);
  fmt::print(stderr, "stopped by a signal{}\n",
             arguments.state && is_file ? "; run the same command to go on" : "");
  return is_file ? 128 + caught_signal : 0;
}

void rescale(const std::string& store, const std::string& workers) {
  const WorkerCount count = WorkerCount::from_value(number_or_text(workers));
  print_rescaled(rescale_running(store, count), !count.fixed());
}

}  // namespace stillwell::detail::cli
