#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "stillwell/core/archive.hpp"
#include "stillwell/core/time.hpp"

namespace stillwell {

/// The source text of a typed value, like unquoted JSON: a number, true, a nested list.
struct Literal {
  std::string_view text;

  bool operator==(const Literal&) const = default;
};

/// One cell of any column. It does not own its text. The order of the types is part of the format.
using Cell =
    std::variant<std::monostate, bool, std::int64_t, double, Time, std::string_view, Literal>;

std::string text_of(const Cell& cell);

/// Returns `kMissing` for a missing cell, and `nullopt` for a cell that is not a number.
std::optional<double> number_of(const Cell& cell);

namespace detail {

/// The text of a string or literal cell, or null for any other type.
inline const std::string_view* text_in(const Cell& cell) {
  const auto* literal = std::get_if<Literal>(&cell);
  return literal != nullptr ? &literal->text : std::get_if<std::string_view>(&cell);
}

/// Writes a cell as plain text. A missing one writes nothing.
void append_text(Buffer& out, const Cell& cell);

/// Infers the type of a text cell from an untyped format. Only a number in canonical form is
/// converted, so `007` and a 20-digit id remain text.
Cell with_type(const Cell& cell);

/// The stored form of a cell: its type in one byte, then its content.
inline void write_cell(Buffer& out, const Cell& cell) {
  const std::string_view* const text = text_in(cell);
  if (text != nullptr && text->size() < 0x80) {  // The usual case, with one test for room.
    char* const to = out.reserve(2 + text->size());
    to[0] = static_cast<char>(cell.index());
    to[1] = static_cast<char>(text->size());
    copy_bytes(to + 2, text->data(), text->size());
    out.advance(2 + text->size());
    return;
  }
  out.append(static_cast<char>(cell.index()));
  if (text != nullptr) {
    append_text_with_length(out, *text);
    return;
  }
  std::visit(
      [&]<class T>(const T& content) {
        if constexpr (!std::is_empty_v<T>) out.append(&content, sizeof content);
      },
      cell);
}

[[noreturn]] void refuse_cell_type(std::uint8_t type);

/// A text in the result points into the reader's bytes.
inline Cell read_cell(ByteReader& in) {
  switch (const auto type = in.take_as<std::uint8_t>()) {
    case 0:
      return {};
    case 1:
      return in.take_as<std::uint8_t>() != 0;
    case 2:
      return in.take_as<std::int64_t>();
    case 3:
      return in.take_as<double>();
    case 4:
      return in.take_as<Time>();
    case 5:
      return in.take_text();
    case 6:
      return Literal{in.take_text()};
    default:
      detail::refuse_cell_type(type);
  }
}

}  // namespace detail

}  // namespace stillwell
