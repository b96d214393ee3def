#pragma once

#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "state/tables.hpp"
#include "stillwell/state/sink.hpp"

namespace stillwell::detail {

/// All that a commit holds.
struct Working {
  Tables tables;
  Positions positions{};
  /// Rows taken over the store's life, rejects included: the next row's sequence number.
  std::uint64_t sequence = 0;
  std::optional<Duration> time_unit{};
};

/// Moves a pipeline's working state into its store, and back after a restart. With no store it
/// still takes the sinks through their steps.
class Committer {
 public:
  /// Claims the store. `working` must outlive it.
  Committer(std::shared_ptr<Store> store, const Job& job, Working& working);
  Committer(const Committer&) = delete;
  Committer& operator=(const Committer&) = delete;
  ~Committer();

  /// Loads the last commit. Throws `UsageError` if another job made it.
  void recover();

  /// Lets open sinks be written to, and makes them part of every commit until `finish`.
  void attach(std::vector<Sink*> sinks);

  /// Whether a commit is still on its way to the disk.
  [[nodiscard]] bool busy() const;
  /// Cuts a commit, which goes to the disk while the caller takes more rows.
  void commit_in_background();
  /// Commits, waits for that, and lets go of the sinks.
  void finish();
  /// Lets go of the sinks after a failure, and commits nothing more.
  void abandon() noexcept;

  [[nodiscard]] const Store* store() const { return store_.get(); }
  [[nodiscard]] std::uint64_t commits() const { return commits_; }

 private:
  void check_job(const Value& stored) const;
  std::vector<Changes> cut(bool last);
  void make_durable(const std::vector<Changes>& changes) const;
  void commit_now(bool last);

  std::shared_ptr<Store> store_;
  Working* working_;
  std::vector<Sink*> sinks_;
  Value job_;
  Value committed_job_;
  Value committed_progress_;
  std::future<void> in_flight_;
  std::uint64_t commits_ = 0;
};

}  // namespace stillwell::detail
