#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "state/working.hpp"
#include "stillwell/state/sink.hpp"

namespace stillwell::detail {

/// Moves a pipeline's working state into its store, and back after a restart. With no store it
/// still takes the sinks through their steps.
class Committer {
 public:
  /// The store, `working` and the crew must outlive this object. There is no crew if only the
  /// calling thread may save states. `job` is as `describe_job` gives it.
  Committer(Postponed& stored, Value job, Working& working, Crew* crew);
  Committer(const Committer&) = delete;
  Committer& operator=(const Committer&) = delete;
  ~Committer();

  /// Takes up the last commit.
  void recover();

  /// Lets open sinks be written to, and makes them part of every commit until `finish`. It commits
  /// nothing but the claim on them.
  void attach(std::vector<Sink*> sinks);
  [[nodiscard]] bool has_sinks() const { return !sinks_.empty(); }

  /// Whether no commit is on its way to the disk. The sinks are told of one that has arrived.
  bool is_free();
  /// As `Store::keep_claim`, unless a commit is on its way.
  void keep_claim(bool must);
  /// Cuts a commit, which goes to the disk while the caller takes more rows.
  void commit_in_background();
  /// Until that commit has arrived.
  void wait();
  /// Commits changes that are not the working state's, which must be committed, and takes them up.
  void commit_edit(std::span<const Changes> changes);
  /// Commits, waits for that, and lets go of the sinks.
  void finish();
  /// Lets go of the sinks after a failure, and commits nothing more.
  void abandon() noexcept;

  [[nodiscard]] std::uint64_t commits() const { return commits_; }
  /// The number of the newest commit that is durable, and the time that all have taken.
  [[nodiscard]] std::uint64_t newest() const { return newest_; }
  [[nodiscard]] Duration took() const { return Duration{took_}; }
  /// How long the last cut took to copy the states, without any wait for a sink or the store.
  [[nodiscard]] Duration copying_took() const { return copying_took_; }

  /// Commits, and waits for that.
  void commit_now();

 private:
  void migrate();
  std::vector<Changes> cut(bool last);
  void make_durable(std::span<const Changes> changes, std::span<Sink* const> sinks);
  void add_meta(std::vector<Changes>& changes, const Value& progress);
  [[nodiscard]] Value describe_progress() const;

  Postponed* stored_;
  Store* store_;
  Working* working_;
  Crew* crew_;
  std::vector<Sink*> sinks_;
  Value job_;
  Value committed_job_;
  Value committed_progress_;
  /// Whether the sinks have been marked, and not yet told that the commit is durable.
  bool marked_ = false;
  std::future<void> in_flight_;
  std::uint64_t commits_ = 0;
  std::atomic<std::uint64_t> newest_ = 0;
  std::atomic<Duration::rep> took_ = 0;
  Duration copying_took_{};
};

}  // namespace stillwell::detail
