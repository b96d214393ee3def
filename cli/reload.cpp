#include "reload.hpp"

#include <filesystem>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "check.hpp"
#include "io/config/run_settings.hpp"
#include "io/logging/log.hpp"
#include "report.hpp"
#include "signals.hpp"

namespace stillwell::detail::cli {
namespace {

void check_reloadable(const RunPlan& plan) {
  if (plan.settings.group) {
    throw UsageError("the members of a group must change together. Stop them all, and start them");
  }
  if (!plan.settings.state) throw UsageError("a job with no store would lose its states");
  if (plan.reads_stream()) {
    throw UsageError("standard input or a pipe cannot be opened again without losing rows");
  }
}

/// A refusal names flags, which cannot be given to a process that is running.
std::string with_reload_advice(const std::string& reason) {
  const auto names = [&](std::string_view flag) { return reason.find(flag) != std::string::npos; };
  std::vector<std::string_view> advice;
  if (names("--evolve")) advice.emplace_back("for --evolve, put evolve = true in the job file");
  if (names("--reset"))
    advice.emplace_back(R"(for --reset, put reset = ["STAGE"] in the job file)");
  if (names("--overwrite")) advice.emplace_back("--overwrite needs a restart");
  if (names("--new-input")) advice.emplace_back("--new-input needs a restart");
  if (advice.empty()) return reason;
  return fmt::format("{}\nA reload takes no flags: {}", reason, fmt::join(advice, "; "));
}

RunPlan first_plan(const RunArguments& arguments, const Catalogue& catalogue) {
  std::error_code absent;
  if (std::filesystem::is_regular_file(arguments.job_file.value_or(""), absent)) {
    catch_reload_signal();
  }
  return RunPlan{arguments, catalogue};
}

}  // namespace

Reloader::Reloader(const RunArguments& arguments, const Catalogue& catalogue,
                   http::ServiceSubject& subject)
    : arguments_(&arguments),
      catalogue_(&catalogue),
      subject_(&subject),
      current_(first_plan(arguments, catalogue)) {}

RunPlan Reloader::read_next() const {
  check_reloadable(current_);
  RunPlan next{*arguments_, *catalogue_};
  // These flags were about the files as they were at the start.
  next.options.sink.overwrite = next.options.source.new_input = false;
  for (const RunSetting& setting : run_settings()) {
    if (setting.has(RunSetting::NeedsRestart) &&
        setting.get(next.settings) != setting.get(current_.settings)) {
      throw UsageError(fmt::format("{} has changed, which takes a restart", setting.name));
    }
  }
  check_reloadable(next);
  print_warnings(check_plan(next));
  return next;
}

void Reloader::poll() {
  if (next_ || !take_reload_request()) return;
  const std::string file = arguments_->job_file.value_or("");
  write_log(LogLevel::Info, "reloading", "reloading " + file);
  subject_->set_phase("reloading");
  subject_->set_checking(true);
  try {
    next_ = read_next();
  } catch (const std::exception& error) {
    subject_->set_phase({});
    report_failure(
        fmt::format("{} was not reloaded, and the old job goes on: {}", file, error.what()));
  }
  subject_->set_checking(false);
}

void Reloader::advance() {
  std::optional<RunPlan> next = std::exchange(next_, std::nullopt);
  if (!next) return;
  if (!is_announced_) report_failure("a later reload has replaced the new job before it started");
  if (!previous_) previous_ = std::move(current_);
  current_ = std::move(*next);
  is_announced_ = false;
}

void Reloader::confirm(bool has_started) {
  if (has_started) previous_.reset();
  if (std::exchange(is_announced_, true)) return;
  subject_->count_reload(true);
  write_log(LogLevel::Info, "reloaded", "reloaded " + arguments_->job_file.value_or(""));
}

bool Reloader::fall_back(const std::exception& error) {
  if (!previous_) return false;
  current_ = std::move(*previous_);
  previous_.reset();
  is_announced_ = true;
  subject_->set_phase("reloading");
  report_failure(
      fmt::format("the new job failed to start, so the old job goes on: {}", error.what()));
  return true;
}

void Reloader::report_failure(const std::string& reason) {
  subject_->count_reload(false);
  write_log(LogLevel::Warning, "reload_failed", with_reload_advice(reason));
}

}  // namespace stillwell::detail::cli
