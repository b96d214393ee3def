#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "stillwell/state/frame.hpp"
#include "stillwell/state/job.hpp"
#include "stillwell/state/sink.hpp"
#include "stillwell/state/source.hpp"
#include "stillwell/state/stats.hpp"
#include "stillwell/state/store.hpp"

namespace stillwell {

namespace detail {
class PipelineImpl;
}  // namespace detail

struct RunOptions {
  /// The minimum time between commits. Results do not depend on it.
  Duration commit_interval = std::chrono::milliseconds{100};
  /// Called before the first batch, and then about 20 times a second. If it returns false, the run
  /// commits and returns.
  std::function<bool(const Stats&)> keep_going{};
  /// Set if a later run will bring more input. Otherwise held rows are drained when the source
  /// ends.
  bool keep_open = false;
  /// Drains even if the run stops early. Use it for a last run that has no store to keep held rows.
  bool always_drain = false;
};

/// The caller's positions in its own sources, by source name.
using Offsets = std::map<std::string, Value>;

struct ProcessOptions {
  /// The caller's source positions after this frame. They are committed with the states, and the
  /// emitted rows stay in the outbox until they are confirmed. When several calls share a commit
  /// and one has offsets, the calls before it must have offsets too.
  Offsets offsets{};
  /// An id for each row, as text or a number. A row whose id is among the last `Job::max_ids`
  /// changes no state, and returns the rows that it released the first time.
  std::optional<Column> ids{};
  /// Drains after the frame, and returns the rows in arrival order.
  bool final = false;
  /// If false, the call's changes become part of the next commit.
  bool commit = true;
  /// Called periodically during a long frame, unless the job has a stateful map. It may throw to
  /// cancel the call. If rows had already been processed by then, the pipeline has failed.
  std::function<void()> check{};
};

/// Runs a job's stages over rows, with one state for each key and stage. With a store, the states
/// and the positions of sources and sinks change in one atomic, synced commit, or not at all.
///
/// Only one thread at a time may use a pipeline, except for `rescale` and `workers`. After a failed
/// read, write or commit, every later call throws `StoreError`. Open a new pipeline to resume from
/// the last commit.
class Pipeline {
 public:
  /// Resumes from the store's last commit. Without a store, state lasts only as long as the
  /// pipeline. If `rejects` is given, bad rows are written there instead of causing an exception.
  /// Throws `UsageError` if the job is invalid, or differs from the job that wrote the store in a
  /// way that `change` does not allow.
  explicit Pipeline(Job job, std::shared_ptr<Store> store = nullptr,
                    std::unique_ptr<Sink> rejects = nullptr, const JobChange& change = {});
  Pipeline(Pipeline&&) noexcept;
  Pipeline& operator=(Pipeline&&) noexcept;
  ~Pipeline();

  /// Processes a frame's rows in order, releases the held rows of idle keys, and by default
  /// commits. Without rejects, a bad row throws `InputError`, and no row of the frame is applied.
  Results process(const Frame& frame, const ProcessOptions& options = {});

  /// Releases all held rows, fires all timers, and commits. Centred windows restart after a drain.
  /// Once `offsets` or `ids` have been used, the rows stay in the outbox until they are confirmed.
  Results drain(bool commit = true);
  /// Like `drain`, but releases only the held rows of keys that have been idle for
  /// `Job::idle_timeout`. If all keys have, it also moves the stream clock on by the time elapsed.
  Results release_idle(bool commit = true);
  /// Moves the stream clock forward to `time`, and returns the windows, alarms, timers' rows and
  /// held rows that become due.
  Results advance(Time time, bool commit = true);

  /// Commits the changes of all uncommitted calls. The destructor does not commit.
  void commit();

  /// The rows in the outbox, oldest first. After a restart, deliver them before any others.
  [[nodiscard]] Results pending() const;
  /// Empties the outbox. Call it once the pending rows have been delivered.
  void confirm(bool commit = true);

  /// Processes the source from its committed position to its end, and writes the results to `sink`.
  /// Without rejects, a bad row throws `BadRowError` after the rows before it are committed.
  void run(Source& source, Sink& sink, const RunOptions& options = {});
  /// As above, with a sink for each of `Job::destinations`, all in one commit.
  void run(Source& source, std::span<Sink* const> sinks, const RunOptions& options = {});

  /// Returns a snapshot of the last commit. Throws `UsageError` if the pipeline has no store.
  [[nodiscard]] std::unique_ptr<Snapshot> snapshot() const;

  /// Changes the number of workers, from the next batch on. Any thread may call it at any time.
  Rescaled rescale(WorkerCount workers);
  [[nodiscard]] WorkerReport workers() const;

  /// The latest value of each offset passed to `process`, including those from before a restart.
  [[nodiscard]] Offsets offsets() const;
  /// Returns a key's states by stage, or null if the key is unknown. `key` has one string per key
  /// column. A stage with `by` is looked up by its own key.
  [[nodiscard]] Value state(std::span<const std::string> key) const;
  /// Serialises a key's state in one stage, if it has one. A `Stream` of the stage's operator can
  /// `restore` the bytes, to predict, forecast or merge.
  [[nodiscard]] std::optional<std::string> save(std::string_view stage,
                                                std::span<const std::string> key) const;
  /// The keys that have a state in a stage, in memory or in the store, sorted as texts.
  [[nodiscard]] std::vector<std::vector<std::string>> keys(std::string_view stage) const;
  [[nodiscard]] Stats stats() const;
  [[nodiscard]] const Job& job() const;
  [[nodiscard]] bool has_store() const;
  [[nodiscard]] bool has_failed() const;
  /// The sink for rejected rows, or null.
  [[nodiscard]] const Sink* rejects() const;

 private:
  friend class detail::PipelineImpl;

  std::unique_ptr<detail::PipelineImpl> impl_;
};

}  // namespace stillwell
