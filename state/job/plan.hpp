#pragma once

#include <cstddef>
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

/// A job with its column names resolved to indices. Rows carry their typed cells through the
/// stages in lanes: first those read from the input, then one for each output.
struct Plan {
  /// A column of the input that the job reads.
  struct Read : NamedInput {
    /// Who reads it first, for messages.
    std::string reader;
    /// How many of the outputs that reader could have read instead.
    std::size_t earlier_outputs = 0;
    /// Its lane as a number, and the first of its two as a scalar: the numbers, then the texts.
    std::optional<std::size_t> number_column{};
    std::optional<std::size_t> scalar_column{};
  };

  struct StagePlan {
    /// The lanes of the inputs, then that of any target.
    std::vector<std::size_t> operands{};
    /// Whether it needs the lane of any input column.
    bool reads_input = false;
    /// The lane of its first output.
    std::size_t first_column = 0;
  };

  /// Throws `UsageError` if the job is invalid.
  explicit Plan(const Job& job);

  /// Where each of `reads` is among the input's columns. Throws `UsageError` if one is not there,
  /// or if the input has a column that the job would add.
  [[nodiscard]] std::vector<std::size_t> locate(std::span<const std::string> columns) const;

  [[nodiscard]] std::vector<std::string> read_names() const;
  [[nodiscard]] std::vector<std::string> output_names() const;
  /// What it needs of a source, as far as that does not depend on the run.
  [[nodiscard]] ReadContext read_context() const;

  /// Whether this stage, a later one or the filter needs the lane of an input column.
  [[nodiscard]] bool reads_input_from(std::size_t stage) const;

  std::vector<Read> reads;
  std::vector<std::size_t> key;
  std::optional<std::size_t> time;
  std::optional<std::size_t> time_of_day;
  TimeParser time_parser;
  std::vector<StagePlan> stages;
  /// The job's `where`, and the lanes of its terms.
  std::optional<Expression> where;
  StagePlan filter;
  /// As `Job::columns`, and those of `reads` that are needed for nothing else. They come last.
  std::vector<std::string> chosen;
  std::vector<std::string> passed;
  std::vector<OutputColumn> outputs;
  std::vector<OutputType> columns;
  std::size_t input_columns = 0;

  /// Whether rows may wait before the first stage, and whether their times are looked at there.
  bool reorders = false;
  bool watches_keys = false;
  /// Whether a row that is older than its key's newest released one is late.
  bool needs_order = false;
  /// Whether the order of a key's rows settles a local time that the clocks showed twice.
  bool settles_repeated_times = false;
  /// Whether those two are the only reasons to look at the times.
  bool only_checks_order = false;
  /// Whether each row carries its record.
  bool whole_rows = false;
  /// Whether a row can turn out bad after states have changed.
  bool can_fail = false;
  bool has_maps = false;

 private:
  struct Operand;

  /// Where each name is among `reads`, and among `outputs`.
  std::unordered_map<std::string, std::size_t> read_places_;
  std::unordered_map<std::string, std::size_t> output_places_;

  static std::vector<Operand> operands_of(const Stage& stage);
  [[nodiscard]] std::vector<Operand> filter_operands() const;
  void read_inputs(const Job& job);
  std::size_t read(const NamedInput& column, std::string reader, std::size_t earlier_outputs = 0);
  void bind(StagePlan& stage_plan, const Operand& operand) const;
};

}  // namespace stillwell::detail
