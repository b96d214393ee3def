#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stillwell/state/job.hpp"

namespace stillwell::detail {

/// A job with its column names resolved to indices.
struct Plan {
  /// A column of the input that the job reads.
  struct Read {
    std::string name;
    /// Who reads it first, for messages.
    std::string reader;
    bool as_number = false;
    bool as_scalar = false;
  };

  /// An index into `reads`, or into `outputs` if an earlier stage adds the column.
  struct Operand {
    std::size_t index;
    bool added;
  };

  struct Step {
    /// The inputs, then any target.
    std::vector<Operand> operands;
    bool takes_scalar;
    std::size_t first_output;
    std::size_t outputs;
  };

  /// Throws `UsageError` if the job is invalid.
  explicit Plan(const Job& job);

  /// Where each of `reads` is among the input's columns. Throws `UsageError` if one is not there,
  /// or if the input has a column that the job would add.
  [[nodiscard]] std::vector<std::size_t> locate(std::span<const std::string> columns) const;

  [[nodiscard]] std::vector<std::string> read_names() const;
  [[nodiscard]] std::vector<std::string> output_names() const;

  std::vector<Read> reads;
  std::vector<std::size_t> key;
  std::optional<std::size_t> time;
  std::vector<Step> steps;
  std::vector<OutputColumn> outputs;

 private:
  std::size_t read(const std::string& name, std::string reader);
};

}  // namespace stillwell::detail
