#pragma once

#include <optional>

#include "io/http/service_subject.hpp"
#include "run_plan.hpp"

namespace stillwell::detail::cli {

/// Decides which plan runs, as SIGHUP asks for the job file to be read again. A new plan is first
/// checked, then `is_pending` while the old run stops, and then on trial until it has started.
class Reloader {
 public:
  /// The arguments must outlive this object. Without a job file, SIGHUP is left alone.
  Reloader(const RunArguments& arguments, const Catalogue& catalogue,
           http::ServiceSubject& subject);

  [[nodiscard]] const RunPlan& plan() const { return current_; }

  /// Checks the job file if a reload was asked for. Call it between batches, when the store and the
  /// outputs stand still.
  void poll();
  /// Whether the run should stop, so that `advance` can be called.
  [[nodiscard]] bool is_pending() const { return next_.has_value(); }
  void advance();

  /// Records that the plan's input is open. Unless `has_started`, its outputs are not, so it stays
  /// on trial.
  void confirm(bool has_started);
  /// Returns to the earlier plan, if the one that has failed was on trial.
  bool fall_back(const std::exception& error);

 private:
  [[nodiscard]] RunPlan read_next() const;
  void report_failure(const std::string& reason);

  const RunArguments* arguments_;
  const Catalogue* catalogue_;
  http::ServiceSubject* subject_;
  RunPlan current_;
  std::optional<RunPlan> next_;
  std::optional<RunPlan> previous_;
  bool is_announced_ = true;
};

}  // namespace stillwell::detail::cli
