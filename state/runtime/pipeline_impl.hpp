#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "state/control/client.hpp"
#include "state/control/socket.hpp"
#include "state/control/status_monitor.hpp"
#include "state/runtime/commit.hpp"
#include "state/runtime/reject_writer.hpp"
#include "state/store/location.hpp"
#include "stillwell/state/pipeline.hpp"

namespace stillwell::detail {

/// Checks `where` and `columns` against the rows that are buffered in the store. Both settings may
/// have changed since those rows arrived, and a drain has no input that would reveal a mistake.
void check_buffered_rows(const Plan& plan, const WorkingState& working);

/// Owns a pipeline's components, and keeps the two invariants that span them:
///
/// 1. Only consistent state is committed. Rows are processed inside a `Transaction`, and if one
///    ends with an exception, the pipeline has failed and refuses all further calls.
/// 2. One thread at a time uses the components. The owner's thread holds a `Call`, and an edit from
///    another process waits until the owner is at a commit.
class PipelineImpl {
  using Clock = std::chrono::steady_clock;

 public:
  /// Spans one public call that changes the pipeline. Throws `StoreError` if it has failed.
  class Call {
   public:
    explicit Call(PipelineImpl& pipeline);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();

   private:
    EditLock::OwnerGuard guard_;
    PipelineImpl* pipeline_;
  };

  /// Spans changes to the working state. Destroying it before `close` fails the pipeline.
  class Transaction {
   public:
    explicit Transaction(PipelineImpl& pipeline) : pipeline_(&pipeline) {
      ++pipeline.open_transactions_;
    }
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;
    ~Transaction() {
      --pipeline_->open_transactions_;
      pipeline_->has_failed_ |= !is_closed_;
    }

    /// Declares the state consistent again: the changes are complete, or were all undone.
    void close() { is_closed_ = true; }

   private:
    PipelineImpl* pipeline_;
    bool is_closed_ = false;
  };

  PipelineImpl(Job job, std::shared_ptr<Store> store, std::unique_ptr<Sink> rejects,
               const JobChange& change);
  PipelineImpl(const PipelineImpl&) = delete;
  PipelineImpl& operator=(const PipelineImpl&) = delete;
  ~PipelineImpl();

  static PipelineImpl& of(const Pipeline& pipeline) { return *pipeline.impl_; }

  /// The job as it was given, and as its plan has resolved it.
  [[nodiscard]] const Job& job() const { return given_; }
  [[nodiscard]] const Job& resolved_job() const { return job_; }
  [[nodiscard]] const Plan& plan() const { return plan_; }
  /// The job as the store describes it.
  [[nodiscard]] const Value& description() const { return upgrade_.job; }
  /// Null if the pipeline has none.
  [[nodiscard]] Store* store() const { return store_.get(); }
  [[nodiscard]] const std::shared_ptr<StatusMonitor>& monitor() const { return monitor_; }

  // The components that a `Driver` works with.
  WorkingState& working() { return working_; }
  ColumnBinder& binder() { return binder_; }
  Engine& engine() { return engine_; }
  Router& router() { return router_; }
  Committer& committer() { return committer_; }
  RejectWriter& rejects() { return rejects_; }

  /// Keeps edits out while the owner reads the state.
  [[nodiscard]] EditLock::OwnerGuard lock() { return EditLock::OwnerGuard{edit_lock_}; }
  [[nodiscard]] bool has_failed() const { return has_failed_ || working_.cold.is_half_loaded(); }
  /// Throws `StoreError` if the pipeline has failed, or is in the middle of a transaction.
  void check_usable() const;

  /// Commits all processed rows, and closes the sinks.
  void commit();
  /// Leaves the changes for a later commit. `has_unprotected_rows` says that the caller was given
  /// rows that are neither in the outbox nor remembered by id, and so cannot be had after a crash.
  void defer_commit(bool has_unprotected_rows);
  [[nodiscard]] bool has_unprotected_rows() const { return has_unprotected_rows_; }
  /// Evicts keys if they exceed the memory limit.
  void enforce_memory_limit();

  /// Commits an editor's changes and loads them. All processed rows must already be committed.
  std::uint64_t edit(const Editor& editor);
  [[nodiscard]] bool is_edit_waiting() const { return edit_lock_.is_wanted(); }
  /// For a run that has just committed: blocks while the waiting edit is made.
  void yield_to_edit();

  [[nodiscard]] Stats stats() const;
  void report_run(SourceProgress source, bool is_interrupted);
  void add_notice(std::string notice) { stats_.notices.push_back(std::move(notice)); }

 private:
  [[nodiscard]] Value sample_status() const;
  /// Serves one request from the control socket, on that socket's thread.
  Value answer(const Value& request, const ControlConnection& connection);
  void check_edited_states(std::span<const Changes> all) const;

  Job given_;
  std::shared_ptr<Store> store_;
  Plan plan_;
  Job job_;
  StoreClaim claim_;
  JobUpgrade upgrade_;
  PendingMigration stored_;
  ColumnBinder binder_;
  WorkingState working_;
  RejectWriter rejects_;
  Router router_;
  KeyCache cache_;
  Engine engine_;
  Committer committer_;
  EditLock edit_lock_;
  std::shared_ptr<StatusMonitor> monitor_;
  std::optional<ControlSocket> control_;

  /// The members of `stats()` that no component keeps.
  Stats stats_;
  std::optional<Clock::time_point> call_start_;
  Clock::time_point call_end_ = Clock::now();
  int open_transactions_ = 0;
  bool has_failed_ = false;
  bool has_unprotected_rows_ = false;
};

}  // namespace stillwell::detail
