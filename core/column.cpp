#include "stillwell/core/column.hpp"

#include <cmath>
#include <type_traits>

#include <fmt/format.h>

#include "stillwell/core/text.hpp"

namespace stillwell {
namespace {

void append_cell(Buffer& out, std::string_view text) { out.append(text); }

void append_cell(Buffer& out, double x) {
  if (!std::isnan(x)) append_number(out, x);
}

void append_cell(Buffer& out, std::int64_t number) {
  const fmt::format_int digits{number};
  out.append(digits.data(), digits.size());
}

void append_cell(Buffer& out, Time time) {
  if (time != kNoTime) out.append(format_time(time));
}

void append_cell(Buffer& out, Flag flag) {
  if (!flag.missing()) out.append(flag ? std::string_view{"true"} : std::string_view{"false"});
}

}  // namespace

std::size_t Column::size() const {
  return std::visit([](auto span) { return span.size(); }, cells);
}

Column Column::slice(std::size_t begin, std::size_t count) const {
  return {std::visit([&](auto span) { return Cells{span.subspan(begin, count)}; }, cells),
          kinds == nullptr ? nullptr : kinds + begin};
}

void Column::append_text(Buffer& out, std::size_t row) const {
  if (kind(row) != CellKind::Null) {
    std::visit([&](auto span) { append_cell(out, span[row]); }, cells);
  }
}

void Column::append_json(Buffer& out, std::size_t row) const {
  const std::size_t before = out.size();
  const auto append = [&]<class T>(std::span<const T> span) {
    const T cell = span[row];
    if constexpr (std::is_same_v<T, std::string_view>) {
      if (kind(row) == CellKind::Plain) {
        append_json_string(out, cell);
        return;
      }
    } else if constexpr (std::is_same_v<T, Time>) {
      if (cell != kNoTime) append_json_string(out, format_time(cell));
      return;
    } else if constexpr (std::is_same_v<T, double>) {
      if (is_missing(cell)) return;
    }
    append_cell(out, cell);
  };
  if (kind(row) != CellKind::Null) std::visit(append, cells);
  if (out.size() == before) out.append("null");
}

OwnedColumn::OwnedColumn(OutputType type, std::size_t rows) {
  if (type == OutputType::Flag) cells_.emplace<LargeVector<Flag>>();
  resize(rows);
}

void OwnedColumn::resize(std::size_t rows) {
  std::visit([&](auto& cells) { cells.resize(rows); }, cells_);
}

void* OwnedColumn::at(std::size_t row) {
  return std::visit([&](auto& cells) -> void* { return cells.data() + row; }, cells_);
}

Column OwnedColumn::view() const {
  return std::visit([](const auto& cells) { return Column{std::span{cells}}; }, cells_);
}

}  // namespace stillwell
