#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "state/keyed/row_schema.hpp"
#include "state/rows/column_binder.hpp"

namespace stillwell::detail {

/// The engine's input: a source's batch or part of a frame. `RowBatch::causes` indexes its rows.
struct InputBatch {
  const TypedRows* typed = nullptr;
  /// As in `Rows`. `cells` and `schemas` are needed only to build records.
  std::span<const Column> cells{};
  std::span<const std::string_view> raw{};
  std::span<const std::int64_t> lines{};
  /// One for each row, or one for all.
  std::span<const RowSchema* const> schemas{};

  /// A row's line number or, if there are none, its 1-based position in the whole stream.
  [[nodiscard]] std::int64_t line(std::size_t row, std::uint64_t sequence) const {
    return lines.empty() ? static_cast<std::int64_t>(sequence) + 1 : lines[row];
  }

  void write_record(Buffer& out, std::size_t row, std::uint64_t sequence) const {
    Record{.schema = schemas[schemas.size() == 1 ? 0 : row]->id,
           .sequence = sequence,
           .line = line(row, sequence),
           .raw = raw.empty() ? std::string_view{} : raw[row]}
        .write(out);
    for (const Column& column : cells) {
      const auto* const texts = std::get_if<std::span<const std::string_view>>(&column.cells);
      // The first branch is the same as the second, but compiles to far less.
      if (texts != nullptr && column.kinds == nullptr) {
        write_cell(out, (*texts)[row]);
      } else {
        write_cell(out, column.cell(row));
      }
    }
  }

  /// Like `write_record`, with only the cells that the job reads. It does not need `cells`.
  void write_key_record(Buffer& out, std::size_t row, std::uint64_t sequence) const {
    const RowSchema& schema = *schemas[schemas.size() == 1 ? 0 : row];
    Record{.schema = schema.id, .sequence = sequence, .line = line(row, sequence)}.write(out);
    for (std::size_t place = 0; place < schema.columns.size(); ++place) {
      const auto read =
          static_cast<std::size_t>(std::ranges::find(schema.places, place) - schema.places.begin());
      write_cell(out, read < typed->cells.size() ? typed->cells[read].cell(row) : Cell{});
    }
  }
};

}  // namespace stillwell::detail
