#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "stillwell/core/buffer.hpp"
#include "stillwell/core/cell.hpp"
#include "stillwell/core/inputs.hpp"
#include "stillwell/core/outputs.hpp"
#include "stillwell/core/time.hpp"

namespace stillwell {

enum class CellKind : std::uint8_t {
  Plain,
  Literal,
  Null,
};

/// A view of one column's cells. It owns nothing.
struct Column {
  /// In the order of `OutputType`.
  using Cells =
      std::variant<std::span<const double>, std::span<const Flag>, std::span<const std::int64_t>,
                   std::span<const Time>, std::span<const std::string_view>>;

  Cells cells;
  /// One for each cell, or null if all are plain. A null text is empty, and a null number NaN.
  const CellKind* kinds = nullptr;
  /// A source may parse texts in advance, on other threads. If not null, these have the value of
  /// each text that is a plain decimal or an ISO 8601 time, and a missing value for any other.
  const double* parsed_numbers = nullptr;
  const Time* parsed_times = nullptr;

  [[nodiscard]] OutputType type() const { return static_cast<OutputType>(cells.index()); }
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] Column slice(std::size_t begin, std::size_t count) const;
  [[nodiscard]] CellKind kind(std::size_t row) const {
    return kinds == nullptr ? CellKind::Plain : kinds[row];
  }

  /// A NaN stays a number. Any other missing value is null.
  [[nodiscard]] Cell cell(std::size_t row) const {
    const CellKind its = kind(row);
    if (its == CellKind::Null) return {};
    return std::visit(
        [&]<class T>(std::span<const T> all) -> Cell {
          const T content = all[row];
          if constexpr (std::is_same_v<T, Flag>) {
            return content.missing() ? Cell{} : Cell{static_cast<bool>(content)};
          } else if constexpr (std::is_same_v<T, Time>) {
            return content == kNoTime ? Cell{} : Cell{content};
          } else if constexpr (std::is_same_v<T, std::string_view>) {
            return its == CellKind::Literal ? Cell{Literal{content}} : Cell{content};
          } else {
            return content;
          }
        },
        cells);
  }

  void append_text(detail::Buffer& out, std::size_t row) const {
    detail::append_text(out, cell(row));
  }
  void append_json(detail::Buffer& out, std::size_t row) const;
};

namespace detail {

/// A column of one cell, which must outlive it.
Column column_of(const Cell& cell);

}  // namespace detail

class OwnedColumn {
 public:
  /// In the order of `OutputType`.
  using Cells = std::variant<detail::LargeVector<double>, detail::LargeVector<Flag>,
                             detail::LargeVector<std::int64_t>, detail::LargeVector<Time>,
                             detail::LargeVector<std::string_view>>;

  explicit OwnedColumn(OutputType type = OutputType::Number, std::size_t rows = 0);
  /// Uses the cells' common type. Mixed types give a text column, with numbers and flags as
  /// literals. A null number stays distinct from NaN.
  explicit OwnedColumn(std::span<const Cell> cells);

  [[nodiscard]] OutputType type() const { return static_cast<OutputType>(cells_.index()); }
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] Column view() const;
  [[nodiscard]] std::size_t text_bytes() const { return texts_.size(); }

  /// New numbers are not initialised.
  void resize(std::size_t rows);
  void reserve(std::size_t rows);
  void clear();
  /// The address of the cell in `row`, for writing.
  void* at(std::size_t row);
  Cells& cells() { return cells_; }

  /// Throws `StoreError` unless the cell is null or of the column's type, or the column is text.
  void push(const Cell& cell);
  /// Like `push`, for a cell of any type. A column with no values yet takes the cell's type, and
  /// one with values of another type becomes text, with numbers and flags as literals.
  void add(const Cell& cell);
  /// Appends all cells, or the given rows, of a column. Mixed types are handled as in `add`.
  void append(const Column& column);
  void append(const Column& column, std::span<const std::uint32_t> rows);

 private:
  template <class Rows>
  void append_rows(const Column& column, const Rows& rows);
  void set_last_kind(CellKind kind);

  Cells cells_;
  /// Empty while every cell is plain.
  std::vector<CellKind> kinds_;
  detail::Arena texts_;
};

/// Why a row cannot be processed.
struct Problem {
  std::size_t row = 0;
  std::string reason;
  /// Both are empty if the row as a whole is at fault.
  std::string column{};
  std::string value{};

  /// Such as `column "temp": "warm" is not a number`.
  [[nodiscard]] std::string text() const;
};

using Problems = std::vector<Problem>;

}  // namespace stillwell
