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
#include "stillwell/core/inputs.hpp"
#include "stillwell/core/outputs.hpp"
#include "stillwell/core/time.hpp"

namespace stillwell {

enum class CellKind : std::uint8_t {
  Plain,
  /// Text that spells a typed value, as JSON does without quotes: a number, true, a nested list.
  Literal,
  Null,
};

/// A view of one column's cells. It owns nothing.
struct Column {
  using Cells =
      std::variant<std::span<const double>, std::span<const std::int64_t>, std::span<const Time>,
                   std::span<const Flag>, std::span<const std::string_view>>;

  Cells cells;
  /// One for each integer or text cell, or null if all are plain. A null text is empty.
  const CellKind* kinds = nullptr;

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] Column slice(std::size_t begin, std::size_t count) const;
  [[nodiscard]] CellKind kind(std::size_t row) const {
    return kinds == nullptr ? CellKind::Plain : kinds[row];
  }

  /// Writes a cell as plain text. A missing one writes nothing.
  void append_text(Buffer& out, std::size_t row) const;
  /// Writes a cell as a JSON value.
  void append_json(Buffer& out, std::size_t row) const;
};

/// An output column that owns its cells.
class OwnedColumn {
 public:
  using Cells = std::variant<LargeVector<double>, LargeVector<Flag>>;

  OwnedColumn(OutputType type, std::size_t rows);

  void resize(std::size_t rows);
  /// Where the cells from `row` on are written.
  void* at(std::size_t row);
  [[nodiscard]] Column view() const;
  Cells& cells() { return cells_; }

 private:
  Cells cells_;
};

}  // namespace stillwell
