#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <mutex>
#include <shared_mutex>
#include <string>

#include "state/control/edit_lock.hpp"
#include "state/evolve/job_upgrade.hpp"
#include "stillwell/state/reader.hpp"

namespace stillwell::detail {

/// How far a pipeline's run has come.
enum class RunPhase : std::uint8_t {
  /// There is no run.
  Idle,
  Starting,
  /// The source is open but still empty, so the sinks wait for its columns.
  Waiting,
  Running,
  Stopping,
};

/// Lets other threads observe a pipeline without blocking it. It may outlive the pipeline.
class StatusMonitor {
 public:
  /// The arguments must stay valid until `close`. `store` may be null. `sample` describes the
  /// pipeline, and is called only while no other thread is changing it.
  StatusMonitor(const Job& job, const JobUpgrade& upgrade, Store* store, EditLock& lock,
                std::function<Value()> sample)
      : job_(&job), upgrade_(&upgrade), store_(store), lock_(&lock), sample_(std::move(sample)) {}

  /// An object with `phase`, `stats`, `stages`, `workers`, `shards`, `memory`, `outages`,
  /// `connections` and `failed`, or null once the pipeline has closed. During a long call, the
  /// counts are those at the call's start.
  [[nodiscard]] Value status();
  /// The job's description, or null once the pipeline has closed.
  [[nodiscard]] Value job() const;
  /// The store's name in messages. Empty if there is no store.
  [[nodiscard]] std::string store() const;
  /// Calls `use` with the newest commit, if there is one. The pipeline does not close meanwhile.
  bool read(const std::function<void(const StateReader&)>& use) const;

  /// Called by the pipeline's thread between two batches.
  void offer() {
    if (is_wanted_.load(std::memory_order_relaxed)) refresh_status();
  }
  /// Called by the pipeline's thread at the start of a call.
  void start_call(std::chrono::steady_clock::time_point now);
  void close();

  void set_phase(RunPhase phase) {
    phase_ = phase;
    if (phase == RunPhase::Running) has_run_ = true;
  }
  [[nodiscard]] RunPhase phase() const { return phase_; }
  /// Whether a run has opened its source and started its sinks.
  [[nodiscard]] bool has_run() const { return has_run_; }

 private:
  void refresh_status();

  /// Held shared by readers, to keep the pipeline open.
  mutable std::shared_mutex open_;
  const Job* job_;
  const JobUpgrade* upgrade_;
  Store* store_;
  EditLock* lock_;
  std::function<Value()> sample_;
  /// Turns new readers away, so that they cannot starve `close`.
  std::atomic<bool> is_closing_ = false;
  /// From this commit on the store describes this job, so a lookup need not read the description.
  mutable std::atomic<std::uint64_t> own_job_since_ = std::numeric_limits<std::uint64_t>::max();

  std::atomic<RunPhase> phase_ = RunPhase::Idle;
  std::atomic<bool> has_run_ = false;

  std::mutex mutex_;
  Value status_ = Value::object({});
  std::atomic<bool> is_wanted_ = false;
  std::chrono::steady_clock::time_point next_refresh_;
};

}  // namespace stillwell::detail
