#pragma once

#include <chrono>
#include <cstdint>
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
  /// The least time between two commits. Results do not depend on it.
  Duration commit_interval = std::chrono::milliseconds{100};
  /// Called before the first batch, and then about 20 times a second. If it says no, the run
  /// commits and returns.
  std::function<bool(const Stats&)> keep_going{};
  /// Whether more input will come. If not, the end of the source drains the held rows.
  bool keep_open = false;
  /// Drains however the run ends. It is for a last run that has no store to keep the held rows.
  bool always_drain = false;
};

/// The caller's own places in its sources, by name.
using Offsets = std::map<std::string, Value>;

struct ProcessOptions {
  /// Where the caller's sources stand after the frame. They are committed with the states, and the
  /// rows that leave stay in the outbox until they are confirmed. If one of the calls that share a
  /// commit has offsets, so must those before it.
  Offsets offsets{};
  /// A text or a number for each row. A row whose id is among the last `Job::max_ids` changes
  /// nothing, and gets the rows that it released the first time.
  std::optional<Column> ids{};
  /// Also drains, and gives the rows in the order in which they came.
  bool final = false;
  /// If not, the call shares the next commit.
  bool commit = true;
  /// Called now and then during a long frame, unless the job has a stateful map. It may throw to
  /// end the call, and if rows had been taken by then, the pipeline has failed.
  std::function<void()> check{};
};

/// Runs a job's stages over rows, with one state for each key and stage. With a store, the states
/// and the positions of sources and sinks change in one atomic, synced commit, or not at all.
///
/// One thread at a time may use it, but for `rescale` and `workers`. After a failed read, write or
/// commit, every later call throws `StoreError`; a new pipeline goes on from the last commit.
class Pipeline {
 public:
  /// Takes up the store's last commit. With no store, nothing outlives the pipeline. With
  /// `rejects`, bad rows go there instead of stopping the work. Throws `UsageError` if the job is
  /// invalid, or differs from the one that wrote the store in a way that `change` does not settle.
  explicit Pipeline(Job job, std::shared_ptr<Store> store = nullptr,
                    std::unique_ptr<Sink> rejects = nullptr, const JobChange& change = {});
  Pipeline(Pipeline&&) noexcept;
  Pipeline& operator=(Pipeline&&) noexcept;
  ~Pipeline();

  /// Takes a frame's rows in order, releases those of idle keys, and commits before it returns.
  /// Without rejects, a bad row throws `InputError`, and no row of the frame is taken.
  Results process(const Frame& frame, const ProcessOptions& options = {});

  /// Releases all held rows, fires all timers, and commits. Centred windows start afresh after it.
  /// Once `offsets` or `ids` have been used, the rows stay in the outbox until they are confirmed.
  Results drain(bool commit = true);
  /// The same for the held rows of the keys that have been quiet for `Job::idle_timeout`.
  Results release_idle(bool commit = true);

  /// Commits the calls that did not. The destructor commits nothing.
  void commit();

  /// The rows in the outbox, oldest first. After a restart, deliver them before any others.
  [[nodiscard]] Results pending() const;
  /// Empties the outbox, because its rows have been delivered.
  void confirm(bool commit = true);

  /// Takes the source's rows from its committed position to its end. Without rejects, a bad row
  /// throws `BadRowError` once the rows before it are committed.
  void run(Source& source, Sink& sink, const RunOptions& options = {});

  /// Its last commit. Throws `UsageError` if it has no store.
  [[nodiscard]] std::unique_ptr<Snapshot> snapshot() const;

  /// Changes the number of workers, from the next batch on. Any thread may call it at any time.
  Rescaled rescale(WorkerCount workers);
  [[nodiscard]] WorkerReport workers() const;

  /// The latest of each offset given to `process`, across restarts.
  [[nodiscard]] Offsets offsets() const;
  /// A key's states by stage, or null if the key is unknown. `key` has a text for each key column.
  [[nodiscard]] Value state(std::span<const std::string> key) const;
  /// A key's state in one stage, if it has one. A `Stream` of the stage's operator can `restore`
  /// it, to predict, forecast or merge.
  [[nodiscard]] std::optional<std::string> save(std::string_view stage,
                                                std::span<const std::string> key) const;
  [[nodiscard]] Stats stats() const;
  [[nodiscard]] const Job& job() const;
  [[nodiscard]] bool has_store() const;
  [[nodiscard]] bool has_failed() const;
  /// Null if there is none.
  [[nodiscard]] const Sink* rejects() const;

 private:
  friend class detail::PipelineImpl;

  std::unique_ptr<detail::PipelineImpl> impl_;
};

}  // namespace stillwell
