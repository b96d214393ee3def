#pragma once

#include <cstddef>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/column.hpp"

namespace stillwell {

/// Rows in memory, which a pipeline reads a few thousand at a time.
class Frame {
 public:
  virtual ~Frame() = default;

  [[nodiscard]] virtual std::size_t rows() const = 0;
  [[nodiscard]] virtual const std::vector<std::string>& names() const = 0;
  /// Part of a column. It is valid until the same column is read again.
  [[nodiscard]] virtual Column read(std::size_t column, std::size_t begin,
                                    std::size_t count) const = 0;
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

/// The columns that a pipeline's stages gave for a frame.
struct Results {
  std::vector<std::string> names;
  std::vector<OwnedColumn> columns;
  /// The frame's rows that went to the rejects, in order. They have no row here.
  std::vector<std::size_t> rejected;

  /// Each throws `UsageError` unless there is a column of that name and type.
  [[nodiscard]] std::span<const double> numbers(std::string_view name) const;
  [[nodiscard]] std::span<const Flag> flags(std::string_view name) const;
};

}  // namespace stillwell
