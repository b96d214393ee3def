#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "state/keyed/row_schema.hpp"

namespace stillwell::detail {

/// Identifies a row by where it last entered the stages: the input, a row buffer or a timer. If a
/// handler throws, the retry skips the row with this origin.
struct RowOrigin {
  static constexpr std::int32_t kInput = -2;
  static constexpr std::int32_t kOrder = -1;

  /// `kInput`, `kOrder` (the event-time orderer) or a stage's index.
  std::int32_t from = kInput;
  /// The row's index among the rows that one input row released there.
  std::int64_t which = 0;

  bool operator==(const RowOrigin&) const = default;
};

/// A non-owning, columnar view of rows that are passing through the stages.
struct RowBatch {
  std::size_t size = 0;
  const Slot* slots = nullptr;
  /// For each row, the input row that released it.
  const std::uint32_t* causes = nullptr;
  /// Null if all rows come directly from the input.
  const RowOrigin* origins = nullptr;
  /// `times` and `records` are null if the job does not need them.
  const Time* times = nullptr;
  const std::string_view* records = nullptr;
  /// The stream clock when each row first arrived. Set before the stages, in a job with `ttl`.
  const Time* clocks = nullptr;
  /// The plan's columns that the stages have filled so far.
  std::vector<Column> columns{};
  /// Within a stage: whether the stage takes each row, or null if it takes all.
  const std::uint8_t* selected = nullptr;
  /// Within a stage that has its own key: the slots that the rows came with.
  const Slot* owners = nullptr;

  [[nodiscard]] bool is_selected(std::size_t row) const {
    return selected == nullptr || selected[row] != 0;
  }
  void list_selected(std::vector<std::uint32_t>& rows) const;
  [[nodiscard]] RowBatch slice(std::size_t begin, std::size_t count) const;
  [[nodiscard]] RowOrigin origin(std::size_t row) const {
    return origins != nullptr ? origins[row] : RowOrigin{};
  }
  /// Serialises a row for a `RowBuffer`: its record, then the cells that stages have added.
  void write_row(Buffer& out, std::size_t row, const Plan& plan) const;
};

/// Whether the rows are `first`, `first + 1` and so on.
inline bool is_consecutive_from(std::span<const std::uint32_t> rows, std::size_t first) {
  std::uint32_t differences = 0;
  auto expected = static_cast<std::uint32_t>(first);
  for (const std::uint32_t row : rows) differences |= row ^ expected++;
  return differences == 0;
}

/// The record in a row that `RowBatch::write_row` wrote.
inline std::string_view record_in(std::string_view row) { return ByteReader{row}.take_text(); }

/// Storage for the rows of a `RowBatch`.
class OwnedRowBatch {
 public:
  /// `append` does not copy borrowed records, so they must stay valid while this batch is used.
  enum class Records : std::uint8_t { Owned, Borrowed };

  /// For rows that have passed the first `passed` stages. Input columns are kept only if
  /// `next_stage` or a later stage reads any of them.
  OwnedRowBatch(const Plan& plan, const RowSchemas& schemas, std::size_t passed,
                std::size_t next_stage, Records records = Records::Owned);

  void append(const RowBatch& batch);
  void append(const RowBatch& batch, std::span<const std::uint32_t> rows);
  /// Adds a row in the format of `RowBatch::write_row`. Absent output cells become missing values.
  /// Unless empty, `numbers` has the record's cells that the plan reads as numbers, already parsed.
  void push(Slot slot, std::uint32_t cause, RowOrigin origin, Time time, std::string_view row,
            std::span<const double> numbers = {});
  void clear();

  [[nodiscard]] std::size_t size() const { return slots_.size(); }
  [[nodiscard]] std::size_t text_bytes() const { return arena_.size(); }
  /// Points `batch` at these rows. The view is valid until this object changes.
  void view(RowBatch& batch) const;

 private:
  template <class Add>
  void append_arrays(const RowBatch& batch, const Add& add);
  void fill_reads(std::string_view record, bool with_numbers);

  const Plan* plan_;
  const RowSchemas* schemas_;
  std::size_t first_column_;
  std::vector<std::size_t> number_columns_;
  bool owns_records_;
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> causes_;
  std::vector<RowOrigin> origins_;
  std::vector<Time> times_;
  std::vector<Time> clocks_;
  std::vector<std::string_view> records_;
  Arena arena_;
  std::vector<OwnedColumn> columns_;
};

}  // namespace stillwell::detail
