#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "state/engine/input_batch.hpp"
#include "state/engine/row_batch.hpp"
#include "state/keyed/working_state.hpp"

namespace stillwell::detail {

/// Gathers the rows that leave in one call into `Results`.
class ResultCollector {
 public:
  /// The frame's first row has the working state's next sequence number. With `keeps_rows`, rows
  /// can be stored.
  ResultCollector(const Plan& plan, const WorkingState& working, std::size_t frame_rows,
                  bool keeps_rows);

  /// Adds rows whose causes index `input`, which starts at the frame's row `first`.
  void add(const RowBatch& batch, const InputBatch& input, std::size_t first);
  /// Adds rows that left in an earlier call, as the answer to a row that takes no sequence number.
  void add_again(const RetainedRows::Entry& stored, std::size_t cause);

  [[nodiscard]] std::size_t size() const { return results_.size(); }
  [[nodiscard]] std::size_t cause(std::size_t row) const { return results_.causes[row]; }
  /// Adds a row to an entry, unless it was added again.
  void store(std::size_t row, RetainedRows::Entry& entry);

  /// Puts the rows in the order in which they came into the pipeline.
  void sort_by_arrival();
  Results finish();

 private:
  struct Detail {
    std::uint64_t sequence;
    /// Empty if it is neither kept nor needed.
    std::string_view record;
    bool is_repeat;
  };

  void spell_out();
  void add_row(std::size_t row, std::size_t cause, const Detail& detail);
  [[nodiscard]] std::size_t frame_row(std::uint64_t sequence) const;

  const Plan* plan_;
  const RowSchemas* schemas_;
  std::size_t frame_rows_;
  std::uint64_t first_sequence_;
  bool keeps_rows_;
  Results results_;
  /// One for each row, unless the results are aligned.
  std::vector<Detail> details_;
  /// For each row of the frame that took no sequence number, how many before it took one.
  std::vector<std::uint64_t> repeats_;
  Arena records_;
  Buffer bytes_;
};

}  // namespace stillwell::detail
