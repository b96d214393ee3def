#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "state/job/read_context.hpp"
#include "state/job/time_parser.hpp"
#include "stillwell/core/expression.hpp"
#include "stillwell/state/job.hpp"

namespace stillwell::detail {

/// A job with its column names resolved to indices. A row batch carries typed columns through the
/// stages: first the columns read from the input, then one for each output. A window replaces the
/// rows, so after it the outputs start again with its own.
struct Plan {
  /// In place of a batch column: the rows' parsed times.
  static constexpr std::size_t kEventTime = ~std::size_t{0};

  /// In place of an index in a frame: a column that the frame may lack, and does.
  static constexpr std::size_t kAbsent = ~std::size_t{0};

  /// A column of the input that the job reads.
  struct Read : NamedInput {
    /// The first stage or setting that reads the column, for error messages.
    std::string reader;
    /// The number of output columns that come before that reader.
    std::size_t earlier_outputs = 0;
    /// Its batch columns as `InputKind::Number`, `Scalar`, `Value` and `Label`.
    std::optional<std::size_t> number_column{};
    std::optional<std::size_t> cell_column{};
    std::optional<std::size_t> value_column{};
    std::optional<std::size_t> label_column{};
  };

  /// An expression that selects rows, and the batch columns of its inputs.
  struct Condition {
    Expression expression;
    std::vector<std::size_t> operands;
  };

  /// An operator applied to batch columns: a stage, or a window's aggregate.
  struct Call {
    /// With its operator specialised for its columns. `by` is set if and only if its key is not the
    /// job's, as after a window that has `by`.
    Stage stage;
    /// The batch columns of the inputs, followed by that of the target, if any.
    std::vector<std::size_t> operands{};
    std::optional<Condition> when{};

    [[nodiscard]] bool takes_late_labels() const {
      return stage.op.signature().has_timers && stage.op.signature().identifier_inputs > 0;
    }
  };

  struct StagePlan : Call {
    /// Whether the stage reads an input column.
    bool reads_input = false;
    /// The range of `all_outputs` that the rows have when they reach the stage.
    std::size_t first_visible = 0;
    std::size_t first_output = 0;
    /// The batch columns of `by`.
    std::vector<std::size_t> by{};
    /// The batch columns of earlier silences' `alarm`, whose added rows are not data to this stage.
    std::vector<std::size_t> alarms{};
    /// For a stage with its own key: whether a row older than that key's newest is late.
    bool checks_order = false;
    /// For such a stage that may hold or add rows: whether a later stage needs their job's key.
    bool restores_key = false;
    /// After a window: the input columns that its rows still have.
    std::optional<std::vector<std::string>> row_columns{};
    /// The reads whose cells a timer's row keeps, besides its time.
    std::vector<std::size_t> timer_reads{};

    // Only for a window.
    std::vector<Call> aggregates{};
    std::optional<Condition> during{};
    /// The batch columns of `WindowDefinition::carried`.
    std::vector<std::size_t> carried{};
  };

  /// What one of `Job::destinations` takes.
  struct Route {
    std::optional<Condition> where;
    std::vector<std::string> chosen;
  };

  /// Throws `UsageError` if the job is invalid.
  explicit Plan(const Job& job);

  /// Returns the index in `columns` of each of `reads`. Throws `UsageError` if one is missing, or
  /// if the input already has a column that the job would add.
  [[nodiscard]] std::vector<std::size_t> locate(std::span<const std::string> columns) const;

  [[nodiscard]] std::vector<std::string> read_names() const;
  [[nodiscard]] std::vector<std::string> output_names() const;
  /// The job's requirements on a source, except those that depend on the run.
  [[nodiscard]] ReadContext read_context() const;

  /// `job` with the stages as they run.
  [[nodiscard]] Job resolved(Job job) const;

  /// Whether this stage, a later stage or a filter reads an input column.
  [[nodiscard]] bool reads_input_from(std::size_t stage) const;
  /// The outputs that rows have once they have passed this many stages.
  [[nodiscard]] std::span<const OutputColumn> outputs_after(std::size_t passed) const;

  std::vector<Read> reads;
  std::vector<std::size_t> key;
  std::optional<std::size_t> time;
  std::optional<std::size_t> time_of_day;
  TimeParser time_parser;
  std::vector<StagePlan> stages;
  std::optional<Condition> where;
  std::vector<Route> routes;
  bool filters_read_input = false;
  /// `Job::columns`, and the reads that are only copied to an output (last in `reads`).
  std::vector<std::string> chosen;
  std::vector<std::string> passed;
  /// Every stage's outputs, and those that the rows have when they leave.
  std::vector<OutputColumn> all_outputs;
  std::vector<OutputColumn> outputs;
  /// For each of `outputs`, the reads whose values it passes on.
  std::vector<std::vector<std::size_t>> output_sources;
  /// For a job with a window: the input columns that the rows have when they leave.
  std::optional<std::vector<std::string>> row_columns;
  std::size_t input_columns = 0;

  /// Whether rows may be buffered before the first stage, and whether key times are tracked there.
  bool reorders = false;
  bool tracks_key_times = false;
  /// Whether a row that is older than its key's newest released one is late.
  bool needs_order = false;
  /// Whether the order of a key's rows is used to resolve a local time that occurs twice.
  bool resolves_repeated_times = false;
  /// Whether checks of order are the only reason to track key times.
  bool only_checks_order = false;
  /// Whether each row carries its record.
  bool whole_rows = false;
  /// Whether a row can be rejected after states have been updated, and whether a stage can do so.
  bool can_fail = false;
  bool stages_can_fail = false;
  bool has_maps = false;

  bool has_timers = false;
  /// Whether a stage has a key of its own.
  bool has_other_keys = false;
  /// Whether keys have deadlines, at which the stream clock fires timers and releases rows.
  bool has_deadlines = false;
  /// Whether results depend on the stream clock.
  bool follows_clock = false;
  /// Whether a stage depends on what an earlier one holds, or on which
  /// keys have expired. Each row must then pass all stages before the next.
  bool is_row_at_a_time = false;

  /// Whether a row can change the states of other keys than its own.
  [[nodiscard]] bool crosses_keys() const { return has_timers || has_other_keys; }

 private:
  [[nodiscard]] bool may_lack(const Read& read, std::span<const std::string> columns) const;
  void classify(const Job& job);
  void plan_key_changes(const Job& job);
};

/// Throws `UsageError` if a stage has a key of its own, which cannot work where `who` has divided
/// the rows by the job's key.
void check_single_key(const Job& job, std::string_view who);

}  // namespace stillwell::detail
