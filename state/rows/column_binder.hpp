#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "state/job/plan.hpp"
#include "state/kinds/key_reader.hpp"
#include "stillwell/state/frame.hpp"

namespace stillwell::detail {

/// A range of a frame's rows, converted to the types that the stages consume.
struct TypedRows {
  Keys keys;
  const Time* times = nullptr;
  std::vector<RepeatedTime> repeated_times;
  /// Indexed like `Plan::reads`. Null where the column is not read as that type.
  std::vector<const double*> numbers;
  std::vector<Column> values;
  std::vector<Column> labels;
  /// The reads as the frame has them, but for those that are only copied to the output.
  std::vector<Column> cells;
  /// One problem per bad row, in row order. The cells of a bad row are unspecified.
  Problems problems;
};

/// Reads the columns that a plan needs from frames, and finds the bad rows.
class ColumnBinder {
 public:
  /// `longest_key` is the store's limit on the size of a key, if it has one.
  ColumnBinder(const Plan& plan, std::optional<std::size_t> longest_key);

  /// Prepares for frames with these columns. Throws `UsageError` if they do not fit the plan.
  void expect(const std::vector<std::string>& columns) {
    if (columns == expected_ && !columns.empty()) return;
    places_ = plan_->locate(columns);
    expected_ = columns;
  }

  /// The result is valid until the next call, and numbers its rows from `begin`. `known` holds the
  /// problems that the source found. For `time_scale` and `origins`, see `TimeParser::read`.
  const TypedRows& read(const Frame& frame, std::size_t begin, std::size_t count,
                        const Problems& known, TimeScale& time_scale,
                        std::span<const Origin* const> origins = {});

 private:
  struct Scratch {
    std::vector<double> numbers;
    OwnedColumn values;
    OwnedColumn labels;
  };

  Column without_bad_rows(const Column& column);

  void check_key_lengths();
  void check_key_marker();
  void check_labels();

  const Plan* plan_;
  std::optional<std::size_t> longest_key_;
  std::vector<std::string> expected_;
  std::vector<std::size_t> places_;
  std::vector<KeyColumn> key_columns_;
  KeyReader keys_;
  std::vector<double> absent_;
  std::vector<Time> times_;
  JoinedTimes joined_;
  std::vector<CellKind> kinds_;
  std::vector<Scratch> scratch_;
  TypedRows rows_;
};

}  // namespace stillwell::detail
