#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "stillwell/core/cell.hpp"

// A record is a whole row, serialised to outlive its batch. docs/format.md gives the encoding.

namespace stillwell::detail {

/// A view of a record's bytes.
struct Record {
  std::uint32_t schema = 0;
  std::uint64_t sequence = 0;
  std::int64_t line = 0;
  /// Whether a timer emitted the row. If so, `sequence` is that of the next input row.
  bool from_timer = false;
  std::string_view raw{};
  /// One cell for each column of the row schema, encoded by `write_cell`.
  std::string_view cells{};

  static Record read(std::string_view bytes) {
    ByteReader in{bytes};
    return {.schema = static_cast<std::uint32_t>(in.take_length()),
            .sequence = in.take_as<std::uint64_t>(),
            .line = in.take_as<std::int64_t>(),
            .from_timer = in.take_as<std::uint8_t>() != 0,
            .raw = in.take_text(),
            .cells = in.take_rest()};
  }

  void write(Buffer& out) const {
    append_length(out, schema);
    char* const to = out.reserve(sizeof sequence + sizeof line + 1);
    std::memcpy(to, &sequence, sizeof sequence);
    std::memcpy(to + sizeof sequence, &line, sizeof line);
    to[sizeof sequence + sizeof line] = static_cast<char>(from_timer);
    out.advance(sizeof sequence + sizeof line + 1);
    append_text_with_length(out, raw);
    out.append(cells);
  }

  /// Null for a column past the last.
  [[nodiscard]] Cell cell(std::size_t column) const {
    ByteReader in{cells};
    for (; column > 0 && !in.done(); --column) read_cell(in);
    return in.done() ? Cell{} : read_cell(in);
  }
};

}  // namespace stillwell::detail
