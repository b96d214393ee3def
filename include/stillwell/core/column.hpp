#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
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

  /// Writes a cell as plain text. A missing one writes nothing.
  void append_text(detail::Buffer& out, std::size_t row) const {
    detail::append_text(out, cell(row));
  }
  /// Writes a cell as a JSON value.
  void append_json(detail::Buffer& out, std::size_t row) const;
};

namespace detail {

/// A column of one cell, which must outlive it.
Column column_of(const Cell& cell);

}  // namespace detail

/// A column that owns its cells.
class OwnedColumn {
 public:
  /// In the order of `OutputType`.
  using Cells = std::variant<detail::LargeVector<double>, detail::LargeVector<Flag>,
                             detail::LargeVector<std::int64_t>, detail::LargeVector<Time>,
                             detail::LargeVector<std::string_view>>;

  explicit OwnedColumn(OutputType type = OutputType::Number, std::size_t rows = 0);
  /// Of the type that the cells share. If they differ it has their texts, with numbers and flags
  /// as literals. A null number is told from a NaN.
  explicit OwnedColumn(std::span<const Cell> cells);

  [[nodiscard]] OutputType type() const { return static_cast<OutputType>(cells_.index()); }
  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] Column view() const;
  [[nodiscard]] std::size_t text_bytes() const { return texts_.size(); }

  /// New numbers are not initialised.
  void resize(std::size_t rows);
  void reserve(std::size_t rows);
  void clear();
  /// Where the cells from `row` on are written.
  void* at(std::size_t row);
  Cells& cells() { return cells_; }

  /// Adds a cell that is null or of the column's type, or any cell to a column of texts. Throws
  /// `StoreError` for another.
  void push(const Cell& cell);
  /// Each adds cells of a column of the same type: all, or those in the given rows.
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
