#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stillwell/core/any_operator.hpp"
#include "stillwell/state/workers.hpp"

namespace stillwell {

/// An operator at work on named columns: the input's, or those of earlier stages.
struct Stage {
  std::string name;
  AnyOperator op;
  /// An operator that names its own columns needs none.
  std::vector<std::string> inputs{};
  /// The column that a model learns to predict.
  std::string target{};

  /// The inputs, as the operator takes them. Those that it names are found by name. If none of them
  /// is among `inputs`, these stand in for them, in order.
  [[nodiscard]] std::vector<detail::NamedInput> bound_inputs() const;
  /// `<name>` for an operator with one output, and `<name>_<output>` for each of several.
  [[nodiscard]] std::vector<OutputColumn> outputs() const;
};

/// What a pipeline computes.
struct Job {
  static constexpr std::int64_t kLargestState = std::int64_t{256} << 20;
  static constexpr std::size_t kLongestKey = std::size_t{64} << 10;

  /// The columns whose text tells one state from another. With none, there is one state.
  std::vector<std::string> key{};
  std::string time{};
  /// The column with the time of day, if `time` has only the date.
  std::string time_of_day{};
  /// What numbers in the time column count. Unless given, the first such number settles it.
  std::optional<Duration> time_unit{};
  /// The one form of its texts, as for `strptime`; or `excel`, for a spreadsheet's count of days.
  std::string time_format{};
  /// The zone of the texts that name none, such as `Europe/Paris` or `+02:00`. Unless given, UTC.
  std::string timezone{};
  /// Which of the two a time is that the zone's clocks showed twice: `earlier` or `later`. Unless
  /// given, the order of the key's rows settles it.
  std::string ambiguous_time{};

  /// Puts each key's rows in order of time. A row waits until its key has seen one this much later.
  std::optional<Duration> max_delay{};
  /// Rejects a row that is dated more than this past its key's newest, unless the key's next rows
  /// confirm the jump.
  std::optional<Duration> max_ahead{};
  /// Rejects a row whose key and time are those of a held row, or of the key's newest released one.
  bool reject_duplicates = false;
  /// A key starts afresh after a longer gap than this, on its own time or the stream's.
  std::optional<Duration> ttl{};

  // These may change from run to run.

  /// An expression over the input's and the stages' columns. Only rows for which it is true leave.
  std::string where{};
  /// The columns that a sink gets, in this order. Unless given: the input's, and then the stages'.
  std::vector<std::string> columns{};
  /// Releases the held rows of a key that has had no row for so long, by the wall clock.
  std::optional<Duration> idle_timeout{};
  /// The most rows that one key may have waiting at one place.
  std::int64_t max_held = 1'000'000;
  /// The most bytes that one key's state in one stage may have, which is checked at each commit.
  /// Unless given it is `kLargestState`, and is not checked without a store.
  std::optional<std::int64_t> max_state_size{};
  /// Once the outbox has so many rows, it takes no more until they are confirmed.
  std::int64_t max_pending = 1'000'000;
  /// How many of the latest ids are remembered.
  std::int64_t max_ids = 100'000;
  /// Unless given, one for each of `usable_cpus()`.
  std::optional<WorkerCount> workers{};
  /// About the most bytes that keys may take. Past it, cold ones are left to the store. Unless
  /// given, a job with a store has a quarter of the memory that the process may use.
  std::optional<std::int64_t> memory_limit{};
  /// The store keeps its latest commits as history: those within so long of the newest, up to so
  /// many bytes. Unless given, a day and 8 MiB.
  std::optional<Duration> history{};
  std::optional<std::int64_t> history_size{};

  std::vector<Stage> stages{};

  /// Sets any member but the stages from its job-file form. Throws `UsageError` if it cannot.
  void set(std::string_view name, const Value& value);
  /// Those members that are not at their defaults, in that form.
  [[nodiscard]] Value settings() const;

  /// Throws `UsageError` unless the stages fit their operators and each other.
  void check() const;
  /// The columns that the stages add, in order.
  [[nodiscard]] std::vector<OutputColumn> outputs() const;
};

/// What to do about a job that is not the one that wrote the store. docs/changing.md has the rules.
struct JobChange {
  /// Keeps the states under changed parameters, where that is sound.
  bool evolve = false;
  /// Drops these stages' states and timers. Runs that ask for it in a row do so once, so that a
  /// command can be repeated after a crash.
  std::vector<std::string> reset{};
};

}  // namespace stillwell
