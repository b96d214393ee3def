#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "state/engine/key_reader.hpp"
#include "state/job/plan.hpp"
#include "stillwell/state/frame.hpp"

namespace stillwell::detail {

/// Some rows of a frame, in the types that the stages take.
struct TypedRows {
  Keys keys;
  const Time* times = nullptr;
  std::vector<RepeatedTime> repeated_times;
  /// For each of the plan's reads; null where it is not read in that way.
  std::vector<const double*> numbers;
  std::vector<const Scalar*> scalars;
  /// One for each bad row, in order. A bad row's cells mean nothing.
  Problems problems;
};

/// Reads the columns that a plan needs from frames, and finds the bad rows.
class ColumnBinder {
 public:
  /// `longest_key` is the store's, if it has a limit.
  ColumnBinder(const Plan& plan, std::optional<std::size_t> longest_key);

  /// Prepares for frames with these columns. Throws `UsageError` if they do not fit the plan.
  void expect(const std::vector<std::string>& columns) {
    if (columns == expected_ && !columns.empty()) return;
    places_ = plan_->locate(columns);
    expected_ = columns;
  }

  /// Valid until the next call. Rows in it count from `begin`. `known` are problems that the
  /// source has found, and the last two are as for `TimeParser::read`.
  const TypedRows& read(const Frame& frame, std::size_t begin, std::size_t count,
                        const Problems& known, TimeScale& time_scale,
                        std::span<const Origin* const> origins = {});

 private:
  struct Scratch {
    std::vector<double> numbers;
    std::vector<Scalar> scalars;
    Buffer digits;
  };

  Column without_bad_rows(const Column& column);

  void check_key_lengths();

  const Plan* plan_;
  std::optional<std::size_t> longest_key_;
  std::vector<std::string> expected_;
  std::vector<std::size_t> places_;
  std::vector<Column> columns_;
  std::vector<KeyColumn> key_columns_;
  KeyReader keys_;
  std::vector<Time> times_;
  JoinedTimes joined_;
  std::vector<CellKind> kinds_;
  std::vector<Scratch> scratch_;
  TypedRows rows_;
};

}  // namespace stillwell::detail
