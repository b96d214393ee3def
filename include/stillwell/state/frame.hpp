#pragma once

#include <cstddef>
#include <cstdint>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/column.hpp"

namespace stillwell {

namespace detail {

/// A private column's name starts with a zero byte. The column stays with its rows, but is hidden
/// from handlers and sinks.
inline bool is_private(std::string_view column) { return column.starts_with('\0'); }

}  // namespace detail

/// Rows in memory, which a pipeline reads a few thousand at a time.
class Frame {
 public:
  virtual ~Frame() = default;

  [[nodiscard]] virtual std::size_t rows() const = 0;
  [[nodiscard]] virtual const std::vector<std::string>& names() const = 0;
  /// Returns `count` cells from row `begin`. They are valid until the same column is read again.
  [[nodiscard]] virtual Column read(std::size_t column, std::size_t begin,
                                    std::size_t count) const = 0;
  /// Like `read`, but without lossy conversions. Used for rows that are held or passed to a
  /// handler.
  [[nodiscard]] virtual Column read_whole(std::size_t column, std::size_t begin,
                                          std::size_t count) const {
    return read(column, begin, count);
  }
  /// Metadata, such as the original column types, that is stored with held rows and returned in
  /// `Results::Earlier::notes`.
  [[nodiscard]] virtual Value notes() const { return {}; }
  /// Formats a row for the rejects. The default is a JSON object.
  [[nodiscard]] virtual std::string text(std::size_t row) const;
};

/// A frame over arrays that the caller owns and keeps alive.
class Batch : public Frame {
 public:
  /// Throws `UsageError` if the column's length differs from that of the other columns.
  Batch& add(std::string name, Column column);

  /// Adds an array of doubles, int64s, times, flags or string views.
  template <std::ranges::contiguous_range Cells>
    requires std::ranges::borrowed_range<Cells>
  Batch& add(std::string name, Cells&& cells) {
    return add(
        std::move(name),
        Column{std::span<const std::ranges::range_value_t<Cells>>{std::forward<Cells>(cells)}});
  }

  [[nodiscard]] std::size_t rows() const override { return rows_; }
  [[nodiscard]] const std::vector<std::string>& names() const override { return names_; }
  [[nodiscard]] Column read(std::size_t column, std::size_t begin,
                            std::size_t count) const override {
    return columns_[column].slice(begin, count);
  }

 private:
  std::vector<std::string> names_;
  std::vector<Column> columns_;
  std::size_t rows_ = 0;
};

/// Named columns that own their cells.
struct Table {
  std::vector<std::string> names;
  std::vector<OwnedColumn> columns;

  [[nodiscard]] std::size_t size() const { return columns.empty() ? 0 : columns.front().size(); }

  /// Each accessor throws `UsageError` unless there is a column of that name and type.
  [[nodiscard]] Column column(std::string_view name) const;
  [[nodiscard]] std::span<const double> numbers(std::string_view name) const;
  [[nodiscard]] std::span<const Flag> flags(std::string_view name) const;
  [[nodiscard]] std::span<const std::int64_t> integers(std::string_view name) const;
  [[nodiscard]] std::span<const std::string_view> texts(std::string_view name) const;
};

/// The rows that one call to a pipeline emitted. The `Table` base holds the stages' output columns.
struct Results : Table {
  /// The input cells of rows that were held from earlier calls, for frames with the same columns
  /// and notes.
  struct Earlier : Table {
    Value notes;
    /// For the rows of windows, which have only the key and time columns: all the columns of the
    /// frame that `notes` describes. Otherwise empty.
    std::vector<std::string> source_names;
  };

  /// True if the job has a window. No row is then one of the frame's.
  bool summarises = false;
  /// True if the rows are exactly the frame's rows, in order. `rows` and `causes` are then empty.
  bool aligned = true;
  /// The index of each row's input cells. An index below the frame's length is a row of the frame.
  /// Higher indexes continue through the tables of `earlier`, in order.
  std::vector<std::size_t> rows;
  /// For each row, the index of the frame row that released it, or the frame's length if none did.
  std::vector<std::size_t> causes;
  std::vector<Earlier> earlier;

  /// Returns an input or output cell, or null if the row has no such column. `frame` must be the
  /// frame that was passed to the call.
  [[nodiscard]] Cell cell(std::size_t row, std::string_view column,
                          const Frame& frame = Batch{}) const;
};

}  // namespace stillwell
