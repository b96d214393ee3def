#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "state/commit.hpp"
#include "state/control.hpp"
#include "state/engine.hpp"
#include "state/location.hpp"
#include "state/succession.hpp"
#include "state/turnstile.hpp"
#include "state/watch.hpp"
#include "stillwell/state/pipeline.hpp"

namespace stillwell::detail {

/// A row that could not be taken, and where it is from.
struct Refusal {
  std::string source;
  std::int64_t line = 0;
  std::string row{};
  /// Its key, if that is known.
  std::string key{};
};

/// The parts of a pipeline. state/process.cpp drives them for frames, and state/run.cpp for
/// sources.
struct Machinery {
  Machinery(Job its_job, std::shared_ptr<Store> its_store, std::unique_ptr<Sink> its_rejects,
            const JobChange& change);
  Machinery(const Machinery&) = delete;
  Machinery& operator=(const Machinery&) = delete;
  ~Machinery();

  /// Whether an earlier call has failed part-way, and a check that throws if so.
  [[nodiscard]] bool has_failed() const {
    return failed || edit_failed || working.cold.is_half_loaded();
  }
  void check_usable() const;
  void check_has_store() const;
  [[nodiscard]] Stats current_stats() const;
  [[nodiscard]] double seconds() const;

  /// Commits all that has been taken, and lets go of the sinks.
  void commit();
  /// Commits an editor's changes, and takes them up. All that was taken must be committed.
  std::uint64_t edit(const Editor& editor);
  /// Evicts keys if the memory limit calls for it.
  void keep_memory_limit();

  /// Opens the rejects, and changes nothing. True if they are complete as they stand.
  [[nodiscard]] bool open_rejects() const;
  /// Where a held row is from.
  [[nodiscard]] Refusal locate(std::string_view record) const;
  /// Writes to the rejects, which must be attached.
  void reject(const Refusal& refusal, const Fault& fault);
  /// Throws the error for a fault that has stopped the work.
  [[noreturn]] static void raise(const Fault& fault, const std::string& message);

  Job job;
  std::shared_ptr<Store> store;
  Plan plan;
  Claim claim;
  Succession succession;
  Postponed stored;
  Binder binder;
  std::unique_ptr<Sink> rejects;
  Working working;
  Router router;
  Residence residence;
  Engine engine;
  Committer committer;
  Turnstile turnstile;
  std::shared_ptr<Watch> watch;
  std::optional<ControlSocket> control;
  Stats stats;
  std::optional<std::chrono::steady_clock::time_point> call_start;
  std::chrono::steady_clock::time_point call_end = std::chrono::steady_clock::now();
  /// Whether the rejects are known to hold nothing but what was committed.
  bool rejects_settled = false;
  /// Whether a call since the last commit has returned rows that could not be had again.
  bool has_unkept_rows = false;
  /// Set while memory is in no state to be committed, so that it stays set if an exception passes.
  bool failed = false;
  /// The same for an edit, which may come in the middle of a run.
  bool edit_failed = false;
};

/// Takes a frame, if there is one, and then makes the sweep, if there is one.
Results process(Machinery& parts, const Frame* frame, const ProcessOptions& options,
                const std::optional<Sweep>& sweep);
Results pending(const Machinery& parts);
void run(Machinery& parts, Source& source, Sink& sink, const RunOptions& options);

}  // namespace stillwell::detail
