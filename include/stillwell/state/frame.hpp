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

/// A column whose name starts with a zero byte travels with its rows, but is shown to no handler
/// and no sink.
inline bool is_private(std::string_view column) { return column.starts_with('\0'); }

}  // namespace detail

/// Rows in memory, which a pipeline reads a few thousand at a time.
class Frame {
 public:
  virtual ~Frame() = default;

  [[nodiscard]] virtual std::size_t rows() const = 0;
  [[nodiscard]] virtual const std::vector<std::string>& names() const = 0;
  /// Part of a column. It is valid until the same column is read again.
  [[nodiscard]] virtual Column read(std::size_t column, std::size_t begin,
                                    std::size_t count) const = 0;
  /// The same for rows that are held or shown to a handler, where the cells should lose nothing.
  [[nodiscard]] virtual Column read_whole(std::size_t column, std::size_t begin,
                                          std::size_t count) const {
    return read(column, begin, count);
  }
  /// Whatever the frame's maker wants back with its held rows, such as the columns' own types.
  [[nodiscard]] virtual Value notes() const { return {}; }
  /// A whole row, for the rejects. By default, a JSON object.
  [[nodiscard]] virtual std::string text(std::size_t row) const;
};

/// A frame over arrays that the caller owns and keeps alive.
class Batch : public Frame {
 public:
  /// Throws `UsageError` if its length is not that of the others.
  Batch& add(std::string name, Column column);

  /// An array of doubles, int64s, times, flags or string views.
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

  /// Each throws `UsageError` unless there is a column of that name and type.
  [[nodiscard]] Column column(std::string_view name) const;
  [[nodiscard]] std::span<const double> numbers(std::string_view name) const;
  [[nodiscard]] std::span<const Flag> flags(std::string_view name) const;
  [[nodiscard]] std::span<const std::int64_t> integers(std::string_view name) const;
  [[nodiscard]] std::span<const std::string_view> texts(std::string_view name) const;
};

/// The rows that left a pipeline in one call. As a table, it has the columns that the stages added.
struct Results : Table {
  /// The own cells of rows from earlier calls that came in alike frames, and those frames' notes.
  struct Earlier : Table {
    Value notes;
  };

  /// Whether the rows are just those of the frame, in order. `rows` and `causes` are then empty.
  bool aligned = true;
  /// Where each row's own cells are: its row in the frame, or else the frame's length plus its row
  /// in the tables of `earlier`, one after another.
  std::vector<std::size_t> rows;
  /// The frame's row that released each row, or the frame's length if none did.
  std::vector<std::size_t> causes;
  std::vector<Earlier> earlier;

  /// Any cell of a row, given the frame of the call. It is null where the row has no such column.
  [[nodiscard]] Cell cell(std::size_t row, std::string_view column,
                          const Frame& frame = Batch{}) const;
};

}  // namespace stillwell
