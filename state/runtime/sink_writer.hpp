#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "state/keyed/working_state.hpp"
#include "state/rows/input_batch.hpp"
#include "state/rows/row_batch.hpp"
#include "stillwell/state/sink.hpp"

namespace stillwell::detail {

/// Writes row batches to a sink: as raw text where the sink can copy it, and otherwise as cells in
/// the sink's columns. Held rows may come from an input with another format or other columns.
class SinkWriter {
 public:
  /// As `Output::refuse`, for a row of a batch.
  using Refuse = std::function<void(const RowBatch&, std::size_t row, std::string_view text,
                                    const std::string& reason)>;

  /// `sink` must be open, for the input `columns` or for the `chosen` ones if there are any.
  /// `source_columns` also has the private ones.
  SinkWriter(Sink& sink, std::span<const std::string> source_columns,
             std::vector<std::string> columns, std::span<const std::string> chosen,
             const Plan& plan, const WorkingState& working, Refuse refuse);

  /// Throws `UsageError` if a held row has a column that would be lost.
  void check_held(WorkingState& working) const;
  /// A batch without records must come from `input`, which has the sink's columns and `syntax`.
  void write(const RowBatch& batch, const InputBatch& input, std::string_view syntax);

 private:
  [[nodiscard]] bool copies(std::string_view syntax, std::span<const std::string> columns) const;
  [[nodiscard]] const std::string* lost_column(const RowSchema& schema) const;
  void write_records(const RowBatch& batch);
  [[nodiscard]] std::string_view headers_of(std::string_view record);
  void format_keys(std::span<const Slot> slots);
  void send(const RowBatch& batch, std::size_t begin, std::size_t count,
            std::span<const OwnedColumn> cells);

  Sink* sink_;
  Refuse refuse_;
  std::vector<std::string> columns_;
  const Plan* plan_;
  const RowSchemas* schemas_;
  const KeyedTables* tables_;
  /// The index of each chosen column among the input columns followed by the added ones.
  std::vector<std::size_t> chosen_;
  /// The indexes of the source's columns that are not private, and that of its headers.
  std::vector<std::size_t> visible_;
  std::optional<std::size_t> headers_place_;
  /// The schema of the last held row, and the index of its headers.
  const RowSchema* held_schema_ = nullptr;
  std::size_t held_headers_place_ = 0;
  std::vector<std::string_view> headers_;
  std::vector<std::string_view> raw_;
  std::vector<Column> cells_;
  std::vector<std::string_view> keys_;
  Arena key_texts_;
};

}  // namespace stillwell::detail
