#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "state/keyed/working_state.hpp"
#include "state/rows/input_batch.hpp"
#include "state/rows/row_batch.hpp"

namespace stillwell::detail {

/// Collects the rows that one call emits into `Results`.
class ResultCollector {
 public:
  /// The frame's first row has the working state's next sequence number. `store` needs
  /// `stores_rows`.
  ResultCollector(const Plan& plan, const WorkingState& working, std::size_t frame_rows,
                  bool stores_rows);

  /// Adds rows whose causes index `input`, which starts at the frame's row `first`.
  void add(const RowBatch& batch, const InputBatch& input, std::size_t first);
  /// Replays an earlier call's rows for a repeated id. The row `cause` gets no sequence number.
  void add_again(const RetainedRows::Entry& stored, std::size_t cause);

  [[nodiscard]] std::size_t size() const { return results_.size(); }
  [[nodiscard]] std::size_t cause(std::size_t row) const { return results_.causes[row]; }
  /// Appends a row to `entry`, unless the row came from `add_again`.
  void store(std::size_t row, RetainedRows::Entry& entry);

  /// Makes each output that passes on a frame's texts a text column, even if it has no value.
  void match_types(const Frame& frame);
  void sort_by_arrival();
  Results finish();

 private:
  struct Detail {
    std::uint64_t sequence;
    /// Empty unless the row is from an earlier call or a timer, or `stores_rows_` is set.
    std::string_view record;
    bool is_repeat;
  };

  void make_unaligned();
  void add_row(std::size_t row, std::size_t cause, const Detail& detail);
  [[nodiscard]] std::size_t frame_row(std::uint64_t sequence) const;

  const Plan* plan_;
  const RowSchemas* schemas_;
  std::size_t frame_rows_;
  std::uint64_t first_sequence_;
  bool stores_rows_;
  Results results_;
  /// One for each row, unless the results are aligned.
  std::vector<Detail> details_;
  /// For each repeated row of the frame, the number of new rows before it.
  std::vector<std::uint64_t> repeats_;
  Arena records_;
  Buffer bytes_;
};

}  // namespace stillwell::detail
