#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "state/job/read_context.hpp"
#include "state/job/time_parser.hpp"
#include "stillwell/core/expression.hpp"
#include "stillwell/state/job.hpp"

namespace stillwell::detail {

/// A job with its column names resolved to indices. A row batch carries typed columns through the
/// stages: first the columns read from the input, then one for each output.
struct Plan {
  /// A column of the input that the job reads.
  struct Read : NamedInput {
    /// The first stage or setting that reads the column, for error messages.
    std::string reader;
    /// The number of output columns that are visible to that reader.
    std::size_t earlier_outputs = 0;
    /// Its batch column as a number, and the first of its two as a scalar (numbers, then texts).
    std::optional<std::size_t> number_column{};
    std::optional<std::size_t> scalar_column{};
  };

  struct StagePlan {
    /// The batch columns of the inputs, followed by that of the target, if any.
    std::vector<std::size_t> operands{};
    /// Whether any operand is an input column.
    bool reads_input = false;
    /// The batch column of the stage's first output.
    std::size_t first_column = 0;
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

  /// Whether this stage, a later stage or the filter reads an input column.
  [[nodiscard]] bool reads_input_from(std::size_t stage) const;

  std::vector<Read> reads;
  std::vector<std::size_t> key;
  std::optional<std::size_t> time;
  std::optional<std::size_t> time_of_day;
  TimeParser time_parser;
  std::vector<StagePlan> stages;
  /// The job's `where` expression, and the batch columns of its terms.
  std::optional<Expression> where;
  StagePlan filter;
  /// `Job::columns`, and those of them that are only copied to the output (last in `reads`).
  std::vector<std::string> chosen;
  std::vector<std::string> passed;
  std::vector<OutputColumn> outputs;
  std::vector<OutputType> columns;
  std::size_t input_columns = 0;

  /// Whether rows may be buffered before the first stage, and whether key times are tracked there.
  bool reorders = false;
  bool tracks_key_times = false;
  /// Whether a row that is older than its key's newest released one is late.
  bool needs_order = false;
  /// Whether the order of a key's rows is used to resolve a local time that occurs twice.
  bool resolves_repeated_times = false;
  /// Whether the two flags above are the only reasons to track key times.
  bool only_checks_order = false;
  /// Whether each row carries its record.
  bool whole_rows = false;
  /// Whether a row can be rejected after states have been updated.
  bool can_fail = false;
  bool has_maps = false;

 private:
  struct Operand;

  std::unordered_map<std::string, std::size_t> read_indices_;
  std::unordered_map<std::string, std::size_t> output_indices_;

  static std::vector<Operand> operands_of(const Stage& stage);
  [[nodiscard]] std::vector<Operand> filter_operands() const;
  void read_inputs(const Job& job);
  std::size_t read(const NamedInput& column, std::string reader, std::size_t earlier_outputs = 0);
  void bind(StagePlan& stage_plan, const Operand& operand) const;
};

}  // namespace stillwell::detail
