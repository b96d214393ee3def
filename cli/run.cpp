#include <algorithm>
#include <mutex>
#include <utility>

#include <unistd.h>

#include <fmt/format.h>

#include "core/data/convert.hpp"
#include "core/os/connection_status.hpp"
#include "io/connect/registry.hpp"
#include "io/logging/log.hpp"
#include "reload.hpp"
#include "report.hpp"
#include "signals.hpp"
#include "state/runtime/pipeline_access.hpp"
#include "state/runtime/stats.hpp"

namespace stillwell::detail::cli {
namespace {

/// Whether a run that did not fail has ended with a drain.
bool has_drained(const RunSettings& settings, const Stats& stats) {
  return !settings.state || !(settings.keep_open || settings.follow || stats.interrupted);
}

/// What to do about a bad row.
std::string advice(const RunSettings& settings, const BadRowError& error) {
  const bool has_url = std::ranges::any_of(settings.input, has_scheme);
  const char* const rejects = settings.group ? "--rejects TOPIC" : "--rejects FILE";
  if (error.is_held()) return fmt::format("Add {}, and run again.", rejects);
  const char* fix = has_url ? "Add" : "Fix it or add";
  if (!has_url && std::string_view{error.what()}.ends_with(kNotANumber)) {
    fix = "If that stands for a missing value, name it with --missing. Otherwise fix it or add";
  }
  return fmt::format("The rows before it are {}. {} {}, and run again.",
                     settings.state ? "committed" : "written", fix, rejects);
}

void log_connection(bool is_up, const std::string& reason) {
  if (is_up) {
    write_log(LogLevel::Info, "connection_up", reason);
  } else {
    write_log(LogLevel::Warning, "connection_down", reason + ". Trying again");
  }
}

/// The `run` command. The store and the server last as long as it does, and each reload replaces
/// the pipeline.
class RunCommand {
 public:
  RunCommand(const RunArguments& arguments, const Catalogue& catalogue)
      : arguments_(&arguments),
        catalogue_(&catalogue),
        reloader_(arguments, catalogue, *subject_) {}

  int run() try {
    if (!arguments_->has_log_format && (settings().follow || settings().listen)) {
      set_log_format(LogFormat::Text);
    }
    on_connection_change(log_connection);
    return settings().group ? run_as_member() : run_alone();
  } catch (const BadRowError& error) {
    throw InputError(fmt::format("{}\n{}", error.what(), advice(settings(), error)));
  }

 private:
  [[nodiscard]] const RunPlan& plan() const { return reloader_.plan(); }
  [[nodiscard]] const RunSettings& settings() const { return plan().settings; }

  void serve(std::shared_ptr<http::Subject> subject) {
    subject_->show(std::move(subject));
    if (server_ || !settings().listen) return;
    print_listening(server_.emplace(subject_, plan().server_options()).url());
  }

  /// The plan's options, with progress shown, signals obeyed, and `observe` called at each poll.
  FileRunOptions watched(std::function<void(const Stats&)> observe) {
    const bool rows_go_to_terminal =
        std::ranges::count(plan().outputs, std::string{"-"}) > 0 && isatty(STDOUT_FILENO) == 1;
    const auto progress =
        std::make_shared<ProgressLine>(!arguments_->quiet && !rows_go_to_terminal);
    FileRunOptions options = plan().options;
    options.run.keep_going = [this, progress, observe = std::move(observe),
                              is_first = true](const Stats& stats) mutable {
      if (std::exchange(is_first, false)) {
        catch_stop_signals();
        subject_->set_phase({});
      }
      observe(stats);
      if (settings().follow || is_missing(stats.source.fraction)) {
        print_warnings(warnings_.take(stats, /*after=*/1));
      }
      progress->show(stats);
      if (stop_signal() == 0) reloader_.poll();
      if (stop_signal() != 0) subject_->set_phase("stopping");
      return stop_signal() == 0 && !reloader_.is_pending();
    };
    return options;
  }

  void report(const Stats& stats, bool is_drained) {
    if (!arguments_->quiet) print_summary(stats, plan().job, is_drained);
    print_warnings(std::exchange(warnings_, {}).take(stats));
  }

  int run_as_member() {
    Group group = plan().group();
    if (!arguments_->quiet) {
      group.notify = [](const std::string& text) { write_log(LogLevel::Info, "group", text); };
    }
    serve(http::subject_of(group.store, catalogue_, [this] {
      const std::scoped_lock lock{mutex_};
      return member_stats_;
    }));
    const Stats stats = run_group(plan().job, group, watched([this](const Stats& now) {
                                    const std::scoped_lock lock{mutex_};
                                    member_stats_ = now;
                                  }));
    report(stats, has_drained(settings(), stats));
    return stats.interrupted && !settings().follow ? 128 + stop_signal() : 0;
  }

  Pipeline& open_pipeline() {
    if (pipeline_) subject_->hold();
    pipeline_.reset();
    std::unique_ptr<Sink> rejects = plan().rejects();
    if (const auto& state = settings().state; state && !store_) store_ = open_store(*state);
    Pipeline& opened = pipeline_.emplace(plan().job, store_, std::move(rejects), settings().change);
    serve(http::subject_of(opened));
    return opened;
  }

  void run_pipeline(Pipeline& pipeline) {
    const auto observe = [&, monitor = monitor_of(pipeline)](const Stats& /*stats*/) {
      if (monitor->has_run() || monitor->phase() == RunPhase::Waiting) {
        reloader_.confirm(monitor->has_run());
      }
    };
    try {
      plan().job.destinations.empty()
          ? run_files(pipeline, settings().input, plan().outputs.front(), watched(observe))
          : run_files(pipeline, settings().input, watched(observe));
    } catch (const BadRowError&) {
      report(pipeline.stats(), /*is_drained=*/!settings().state);
      throw;
    } catch (const IoError& error) {
      // The run may have committed a change that it warns of, and that no later run will mention.
      print_warnings(warnings_.take(pipeline.stats()));
      if (dynamic_cast<const Unavailable*>(&error) == nullptr || !reloader_.is_pending()) throw;
      print_warnings({error.what()});  // The next pipeline sends the outbox, and reads on.
    }
    observe({});
    const Stats stats = pipeline.stats();
    report(stats, has_drained(settings(), stats));
  }

  /// Runs one plan after another, until one ends or is stopped. Returns its statistics.
  Stats run_plans() {
    while (true) {
      try {
        Pipeline& pipeline = open_pipeline();
        run_pipeline(pipeline);
        if (!reloader_.is_pending() || stop_signal() != 0) return pipeline.stats();
      } catch (const std::exception& error) {
        // Once the change is committed, the earlier job's states may be gone.
        if (pipeline_ && (monitor_of(*pipeline_)->has_run() || has_changed_job(*pipeline_))) throw;
        // A later plan that has passed its check is better than the earlier one.
        if (stop_signal() != 0 || (!reloader_.is_pending() && !reloader_.fall_back(error))) throw;
      }
      reloader_.advance();
    }
  }

  int run_alone() {
    const Stats stats = run_plans();
    server_.reset();
    pipeline_.reset();
    if (store_) store_->finish();
    if (!stats.interrupted) return 0;
    // A signal is the normal way to end a stream or --follow, but it leaves a file unfinished.
    const bool is_file = !settings().follow && !is_missing(stats.source.fraction);
    write_log(LogLevel::Info, "stopped",
              fmt::format("stopped by a signal{}",
                          store_ && is_file ? "; run the same command to go on" : ""));
    return is_file ? 128 + stop_signal() : 0;
  }

  const RunArguments* arguments_;
  const Catalogue* catalogue_;
  std::shared_ptr<http::ServiceSubject> subject_ = std::make_shared<http::ServiceSubject>();
  Reloader reloader_;
  NewWarnings warnings_;
  std::mutex mutex_;
  Stats member_stats_;
  std::shared_ptr<Store> store_;
  std::optional<Pipeline> pipeline_;
  /// Declared last, since its threads read the other members.
  std::optional<Server> server_;
};

}  // namespace

int run(const RunArguments& arguments, const Catalogue& catalogue) {
  return RunCommand{arguments, catalogue}.run();
}

void rescale(const std::string& store, const std::string& workers) {
  const WorkerCount count = WorkerCount::from_value(number_or_text(workers));
  print_rescaled(rescale_running(store, count), !count.fixed());
}

}  // namespace stillwell::detail::cli
