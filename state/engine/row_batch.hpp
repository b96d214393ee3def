#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "state/keyed/row_schema.hpp"

namespace stillwell::detail {

/// Names a row where it last entered the stages: from the input, a hold or a timer. If a handler
/// throws, this is the row that is left out.
struct RowOrigin {
  static constexpr std::int32_t kInput = -2;
  static constexpr std::int32_t kOrder = -1;

  /// One of the above, or a stage's index.
  std::int32_t from = kInput;
  /// Its place among the rows that one input row released there, or a timer's time.
  std::int64_t which = 0;

  bool operator==(const RowOrigin&) const = default;
};

/// Rows on their way through the stages, as columns that it does not own.
struct RowBatch {
  std::size_t size = 0;
  const Slot* slots = nullptr;
  /// For each row, the input row that released it.
  const std::uint32_t* causes = nullptr;
  /// Null means that all come from the input.
  const RowOrigin* origins = nullptr;
  /// Each is null in a job that has no use for it.
  const Time* times = nullptr;
  const std::string_view* records = nullptr;
  /// The stream's clock as each row first arrived. Only rows in the journal have it.
  const Time* clocks = nullptr;
  /// The plan's lanes, as far as the stages have filled them.
  std::vector<Column> columns{};

  [[nodiscard]] RowBatch slice(std::size_t begin, std::size_t count) const;
  [[nodiscard]] RowOrigin origin(std::size_t row) const {
    return origins != nullptr ? origins[row] : RowOrigin{};
  }
  /// A row as it is held: its record, then the cells that stages have added.
  void write_row(Buffer& out, std::size_t row, const Plan& plan) const;
};

/// Whether the rows are `first`, `first + 1` and so on.
inline bool counts_from(std::span<const std::uint32_t> rows, std::size_t first) {
  std::uint32_t differences = 0;
  auto expected = static_cast<std::uint32_t>(first);
  for (const std::uint32_t row : rows) differences |= row ^ expected++;
  return differences == 0;
}

/// The record in a row that `RowBatch::write_row` wrote.
inline std::string_view record_in(std::string_view row) { return ByteReader{row}.take_text(); }

/// Owns the rows of a flow.
class OwnedRowBatch {
 public:
  /// Borrowed records are not copied by `append`, and must outlast the buffer's use.
  enum class Records : std::uint8_t { Owned, Borrowed };

  /// For rows that have passed so many stages. The lanes of input columns are kept only if
  /// `next_stage` or a later one reads any.
  OwnedRowBatch(const Plan& plan, const RowSchemas& schemas, std::size_t passed,
                std::size_t next_stage, Records records = Records::Owned);

  void append(const RowBatch& batch);
  void append(const RowBatch& batch, std::span<const std::uint32_t> rows);
  /// Adds a row that was held. Added cells that it lacks are missing.
  void push(Slot slot, std::uint32_t cause, RowOrigin origin, Time time, std::string_view row);
  void clear();

  [[nodiscard]] std::size_t size() const { return slots_.size(); }
  [[nodiscard]] std::size_t text_bytes() const { return arena_.size(); }
  /// Valid until the buffer changes.
  void view(RowBatch& batch) const;

 private:
  template <class Add>
  void append_arrays(const RowBatch& batch, const Add& add);
  void fill_reads(std::string_view record);

  const Plan* plan_;
  const RowSchemas* schemas_;
  std::size_t first_column_;
  bool owns_records_;
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> causes_;
  std::vector<RowOrigin> origins_;
  std::vector<Time> times_;
  std::vector<Time> clocks_;
  std::vector<std::string_view> records_;
  Arena arena_;
  std::vector<OwnedColumn> columns_;
  std::vector<Scalar> scalar_;
  Buffer digits_;
};

}  // namespace stillwell::detail
