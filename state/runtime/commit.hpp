#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "state/engine/engine.hpp"
#include "stillwell/state/sink.hpp"

namespace stillwell::detail {

/// The commit protocol, which commit.cpp explains step by step. Without a store, the source and
/// the sinks still go through their steps.
class Committer {
 public:
  /// A running source, and how many rows of its current batch have been consumed.
  struct SourceCursor {
    Source* source = nullptr;
    const std::size_t* rows = nullptr;
  };

  using Takeovers = std::map<const Sink*, std::string>;

  /// The referenced objects must outlive this one. `job` is the result of `describe_job`.
  Committer(PendingMigration& stored, Value job, WorkingState& working, Engine& engine,
            const KeyCache& cache, ThreadPool& threads);
  Committer(const Committer&) = delete;
  Committer& operator=(const Committer&) = delete;
  ~Committer();

  /// Loads the last commit.
  void recover();

  /// Throws `UsageError` if the store has unpublished rows for a sink that is not among these,
  /// unless exactly one of them takes the rows over. Returns the outbox that each such sink takes.
  [[nodiscard]] Takeovers check_outboxes(std::span<Sink* const> sinks) const;
  /// Moves an outbox's rows to a sink that is not open yet, as part of that sink's claim. Returns
  /// the warning to give.
  std::string hand_over(const std::string& outbox, const Sink& sink);
  /// Makes open sinks writable, and part of every commit until `finish`.
  void attach(std::vector<Sink*> sinks);
  [[nodiscard]] bool has_sinks() const { return !sinks_.empty(); }
  /// Makes a source's position part of every commit. An empty cursor ends that.
  void track_source(SourceCursor cursor);
  /// Commits the position at which a source is being opened.
  void commit_start_position(Source& source);

  /// Whether a run should commit now, given the least time between commits.
  bool is_due(Duration interval);
  /// Starts a commit, which is written while the caller processes more rows.
  void commit_in_background();
  /// Blocks until that commit is durable, and notifies the sinks and the source.
  void wait();
  /// As `Store::renew_writer_lock`, unless a commit is in flight.
  void renew_writer_lock(bool is_required);

  /// Commits, waits, and closes the sinks.
  void finish();
  /// Commits an editor's changes and loads them. The working state must be committed.
  void commit_edit(std::span<const Changes> changes);
  /// Closes the sinks, without a commit.
  void close_sinks() noexcept;

  /// Whether the store may have taken this job in place of a different one.
  [[nodiscard]] bool has_changed_job() const { return has_changed_job_; }
  [[nodiscard]] std::uint64_t commits() const { return commits_; }
  /// The number of the newest durable commit.
  [[nodiscard]] std::uint64_t newest() const { return newest_; }
  [[nodiscard]] Duration time_spent() const { return Duration{time_spent_}; }

 private:
  using Clock = std::chrono::steady_clock;

  void migrate();
  void commit_claims(Positions& claims);
  /// Runs step 6 if the commit in flight is durable. False if it is still being written.
  bool try_complete();
  std::vector<Changes> cut(bool last);
  void add_meta(std::vector<Changes>& changes, const Value& progress);
  void make_durable(std::span<const Changes> changes, std::span<Sink* const> sinks);
  void commit_now();

  PendingMigration* stored_;
  Store* store_;
  WorkingState* working_;
  Engine* engine_;
  const KeyCache* cache_;
  /// Null if only the calling thread may save states.
  ThreadPool* threads_;
  SourceCursor cursor_;
  std::vector<Sink*> sinks_;
  /// Both ends of each `hand_over` since the last claim.
  std::vector<std::string> handed_over_;

  Value job_;
  Value committed_job_;
  Value committed_progress_;
  bool has_changed_job_ = false;
  /// Whether a cut has been made whose sinks and source have not been notified yet.
  bool is_cut_ = false;
  std::future<void> in_flight_;
  Clock::time_point cut_at_;
  /// How long the last cut took to copy the states.
  Duration copy_time_{};
  std::uint64_t commits_ = 0;
  std::atomic<std::uint64_t> newest_ = 0;
  std::atomic<Duration::rep> time_spent_ = 0;
};

}  // namespace stillwell::detail
