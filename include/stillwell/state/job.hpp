#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stillwell/core/any_operator.hpp"
#include "stillwell/state/workers.hpp"

namespace stillwell {

/// An operator applied to named columns, which come from the input or from earlier stages.
struct Stage {
  std::string name;
  AnyOperator op;
  /// May be empty if the operator names its own columns.
  std::vector<std::string> inputs{};
  /// The column that a model learns to predict.
  std::string target{};
  /// The stage's own key columns, in place of the job's. With none, all rows share one state.
  std::optional<std::vector<std::string>> by{};
  /// A condition. Rows for which it is not true skip the stage, and get missing outputs.
  std::string when{};

  /// The inputs, in the operator's order. Columns that the operator names are matched by name. If
  /// none of those names is in `inputs`, then `inputs` replaces them by position. The columns that
  /// stand for parameters come last.
  [[nodiscard]] std::vector<detail::NamedInput> bound_inputs() const;
  /// `<name>` for an operator with one output, and `<name>_<output>` for each of several.
  [[nodiscard]] std::vector<OutputColumn> outputs() const;
};

/// One of a run's several outputs: an `[[output]]` of a job file.
struct Destination {
  /// A path or a URL, and its format if the name does not show it.
  std::string to{};
  std::string format{};
  /// Applied after the job's own `where`.
  std::string where{};
  /// The default is the job's `columns`.
  std::vector<std::string> columns{};
};

/// What a pipeline computes: its settings and its stages. docs/settings.md describes each setting.
struct Job {
  static constexpr std::int64_t kLargestState = std::int64_t{256} << 20;
  static constexpr std::size_t kLongestKey = std::size_t{64} << 10;

  /// The key columns. Each distinct key, compared as text, has its own state. With no key columns,
  /// all rows share one state.
  std::vector<std::string> key{};
  /// The event-time column.
  std::string time{};
  /// The column with the time of day, if `time` has only the date.
  std::string time_of_day{};
  /// The unit of numeric times. By default, it is inferred from the first numeric time.
  std::optional<Duration> time_unit{};
  /// The format of textual times, as for `strptime`; or `excel`, for spreadsheet serial dates.
  std::string time_format{};
  /// The zone of times that specify none, such as `Europe/Paris` or `+02:00`. The default is UTC.
  std::string timezone{};
  /// How to resolve a local time that occurs twice when clocks go back: `earlier` or `later`. By
  /// default, it is inferred from the order of the key's rows.
  std::string ambiguous_time{};

  /// Reorders each key's rows by time. A row is held until its key has seen a row this much later.
  std::optional<Duration> max_delay{};
  /// Rejects a row that is more than this far ahead of its key's newest row, unless the key's next
  /// rows confirm the jump.
  std::optional<Duration> max_ahead{};
  /// Rejects a row with the same key and time as a held row, or as the key's newest released row.
  bool reject_duplicates = false;
  /// A key's state expires after a longer gap than this, in the key's event time or the stream's.
  std::optional<Duration> ttl{};

  // The settings below may change between runs on the same store.

  /// A filter expression over input and output columns. Only rows for which it is true are emitted.
  std::string where{};
  /// The columns to write, in order. The default is the input columns, then the stages' outputs.
  std::vector<std::string> columns{};
  /// Releases a key's held rows once the key has received no row for this long, by the wall clock.
  /// Once no key has, the stream clock follows the wall clock.
  std::optional<Duration> idle_timeout{};
  /// The maximum number of rows that one key may hold in one buffer.
  std::int64_t max_held = 1'000'000;
  /// The maximum size in bytes of one key's state in one stage, checked at each commit. The default
  /// is `kLargestState` with a store, and no limit without one.
  std::optional<std::int64_t> max_state_size{};
  /// Once the outbox has this many rows, it accepts no more until they are confirmed.
  std::int64_t max_pending = 1'000'000;
  /// How many of the most recent ids are remembered for deduplication.
  std::int64_t max_ids = 100'000;
  /// The number of worker threads. The default is `usable_cpus()`.
  std::optional<WorkerCount> workers{};
  /// The approximate memory budget for keys, in bytes. Above it, cold keys are evicted to the
  /// store. With a store, the default is a quarter of the memory that the process may use.
  std::optional<std::int64_t> memory_limit{};
  /// The store retains recent commits as history: those within `history` of the newest, up to
  /// `history_size` bytes. The defaults are one day and 8 MiB.
  std::optional<Duration> history{};
  std::optional<std::int64_t> history_size{};

  std::vector<Stage> stages{};
  /// Where a run that is given no output writes. These too may change between runs.
  std::vector<Destination> destinations{};

  /// Sets a setting from its job-file form. Throws `UsageError` for a bad name or value.
  void set(std::string_view name, const Value& value);
  /// Returns the settings that differ from their defaults, in job-file form.
  [[nodiscard]] Value settings() const;

  /// Throws `UsageError` unless the stages are consistent with their operators and with each other.
  void check() const;
  /// The columns that the stages add to the rows that leave, in order. After a window, those are
  /// the outputs of the window and of the later stages.
  [[nodiscard]] std::vector<OutputColumn> outputs() const;
};

/// How to handle a job that differs from the one that wrote the store. See docs/changing.md.
struct JobChange {
  /// Keeps the states of stages whose parameters have changed, where that is valid.
  bool evolve = false;
  /// Drops these stages' states and timers. If consecutive runs request the same reset, only the
  /// first applies it, so that a command can be repeated after a crash.
  std::vector<std::string> reset{};
};

}  // namespace stillwell
