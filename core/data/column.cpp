#include "stillwell/core/column.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <type_traits>

#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace {

OutputType type_of(const Cell& cell) {
  if (std::holds_alternative<double>(cell)) return OutputType::Number;
  if (std::holds_alternative<bool>(cell)) return OutputType::Flag;
  if (std::holds_alternative<std::int64_t>(cell)) return OutputType::Integer;
  return std::holds_alternative<Time>(cell) ? OutputType::Time : OutputType::Text;
}

OutputType shared_type(std::span<const Cell> cells) {
  std::optional<OutputType> shared;
  for (const Cell& cell : cells) {
    if (cell == Cell{}) continue;
    if (shared.value_or(type_of(cell)) != type_of(cell)) return OutputType::Text;
    shared = type_of(cell);
  }
  return shared.value_or(OutputType::Text);
}

template <class Stored, class T>
T content_of(const Cell& cell, T missing) {
  if (const auto* content = std::get_if<Stored>(&cell)) return *content;
  if (cell == Cell{}) return missing;
  throw StoreError("a stored cell is not of its column's type");
}

}  // namespace

std::string_view detail::type_name(OutputType type) {
  constexpr std::array kNames{"float64", "bool", "int64", "time", "text"};
  return kNames.at(static_cast<std::size_t>(type));
}

std::string Problem::text() const {
  if (column.empty()) return reason;
  return "column " + detail::quote(column) + ": " + detail::quote(value) + " " + reason;
}

std::size_t Column::size() const {
  return std::visit([](auto span) { return span.size(); }, cells);
}

Column Column::slice(std::size_t begin, std::size_t count) const {
  const auto part = [&](const auto* array) { return array == nullptr ? nullptr : array + begin; };
  return {std::visit([&](auto span) { return Cells{span.subspan(begin, count)}; }, cells),
          part(kinds), part(parsed_numbers), part(parsed_times)};
}

void Column::append_json(detail::Buffer& out, std::size_t row) const {
  const Cell content = cell(row);
  const std::size_t before = out.size();
  if (const auto* text = std::get_if<std::string_view>(&content)) {
    detail::append_json_string(out, *text);
  } else if (const auto* time = std::get_if<Time>(&content)) {
    detail::append_json_string(out, format_time(*time));
  } else if (const auto* literal = std::get_if<Literal>(&content)) {
    // A merge spells numbers as literals, and JSON has none for these.
    const std::string_view spelt = literal->text;
    if (spelt != "nan" && spelt != "inf" && spelt != "-inf") out.append(spelt);
  } else if (const auto* x = std::get_if<double>(&content); x == nullptr || !is_missing(*x)) {
    detail::append_text(out, content);
  }
  if (out.size() == before) out.append("null");
}

Column detail::column_of(const Cell& cell) {
  static constexpr std::array<Flag, 2> kFlags{false, true};
  static constexpr std::array kKinds{CellKind::Literal, CellKind::Null};
  static constexpr std::string_view kNothing;
  return std::visit(
      []<class T>(const T& content) -> Column {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return {std::span{&kNothing, 1}, &kKinds[1]};
        } else if constexpr (std::is_same_v<T, Literal>) {
          return {std::span{&content.text, 1}, kKinds.data()};
        } else if constexpr (std::is_same_v<T, bool>) {
          return {std::span{&kFlags[content ? 1 : 0], 1}};
        } else {
          return {std::span{&content, 1}};
        }
      },
      cell);
}

OwnedColumn::OwnedColumn(OutputType type, std::size_t rows) {
  if (type == OutputType::Flag) cells_.emplace<detail::LargeVector<Flag>>();
  if (type == OutputType::Integer) cells_.emplace<detail::LargeVector<std::int64_t>>();
  if (type == OutputType::Time) cells_.emplace<detail::LargeVector<Time>>();
  if (type == OutputType::Text) cells_.emplace<detail::LargeVector<std::string_view>>();
  resize(rows);
}

OwnedColumn::OwnedColumn(std::span<const Cell> cells) : OwnedColumn(shared_type(cells)) {
  for (const Cell& cell : cells) {
    push(cell);
    if (type() == OutputType::Number) {
      set_last_kind(cell == Cell{} ? CellKind::Null : CellKind::Plain);
    }
  }
}

std::size_t OwnedColumn::size() const {
  return std::visit([](const auto& cells) { return cells.size(); }, cells_);
}

Column OwnedColumn::view() const {
  const CellKind* const kinds = kinds_.empty() ? nullptr : kinds_.data();
  return std::visit([&](const auto& cells) { return Column{std::span{cells}, kinds}; }, cells_);
}

void OwnedColumn::resize(std::size_t rows) {
  std::visit([&](auto& cells) { cells.resize(rows); }, cells_);
  if (!kinds_.empty()) kinds_.resize(rows);
}

void OwnedColumn::reserve(std::size_t rows) {
  std::visit([&](auto& cells) { cells.reserve(rows); }, cells_);
}

void OwnedColumn::clear() {
  resize(0);
  texts_.clear();
}

void* OwnedColumn::at(std::size_t row) {
  return std::visit([&](auto& cells) -> void* { return cells.data() + row; }, cells_);
}

void OwnedColumn::set_last_kind(CellKind kind) {
  if (kind == CellKind::Plain && kinds_.empty()) return;
  kinds_.resize(size());
  kinds_.back() = kind;
}

void OwnedColumn::push(const Cell& cell) {
  std::visit(
      [&]<class T>(detail::LargeVector<T>& cells) {
        if constexpr (std::is_same_v<T, double>) {
          cells.push_back(content_of<double>(cell, kMissing));
        } else if constexpr (std::is_same_v<T, Flag>) {
          cells.push_back(content_of<bool>(cell, Flag{}));
        } else if constexpr (std::is_same_v<T, Time>) {
          cells.push_back(content_of<Time>(cell, kNoTime));
        } else if constexpr (std::is_same_v<T, std::int64_t>) {
          cells.push_back(content_of<T>(cell, T{}));
          set_last_kind(cell == Cell{} ? CellKind::Null : CellKind::Plain);
        } else if (const auto* text = std::get_if<std::string_view>(&cell)) {
          cells.push_back(texts_.keep(*text));
          set_last_kind(CellKind::Plain);
        } else {
          cells.push_back(texts_.keep(text_of(cell)));
          const CellKind kind =
              std::holds_alternative<Time>(cell) ? CellKind::Plain : CellKind::Literal;
          set_last_kind(cells.back().empty() ? CellKind::Null : kind);
        }
      },
      cells_);
  if (!kinds_.empty()) kinds_.resize(size());
}

void OwnedColumn::add(const Cell& cell) {
  const auto is_absent = [](const Cell& each) {
    const auto* const number = std::get_if<double>(&each);
    return each == Cell{} || (number != nullptr && std::isnan(*number));
  };
  if (type_of(cell) == type()) {
    push(cell);
    return;
  }
  if (is_absent(cell)) {
    push({});
    return;
  }
  const Column old = view();
  const auto rows = std::views::iota(std::size_t{0}, size());
  const bool is_blank = std::ranges::all_of(rows | std::views::reverse,
                                            [&](auto i) { return is_absent(old.cell(i)); });
  if (is_blank || type() != OutputType::Text) {
    OwnedColumn converted{is_blank ? type_of(cell) : OutputType::Text};
    for (const std::size_t row : rows) converted.push(is_blank ? Cell{} : old.cell(row));
    *this = std::move(converted);
  }
  push(cell);
}

template <class Rows>
void OwnedColumn::append_rows(const Column& column, const Rows& rows) {
  const std::size_t first = size();
  if (column.type() != type() && first == 0) *this = OwnedColumn{column.type()};
  if (column.type() != type()) {
    for (const std::size_t row : rows) add(column.cell(row));
    return;
  }
  std::visit(
      [&]<class T>(detail::LargeVector<T>& cells) {
        const auto from = std::get<std::span<const T>>(column.cells);
        cells.resize(first + std::ranges::size(rows));
        T* to = cells.data() + first;
        if constexpr (std::ranges::contiguous_range<Rows>) {
          for (const std::size_t row : rows) *to++ = from[row];
        } else {
          std::ranges::copy(from, to);
        }
        if constexpr (std::is_same_v<T, std::string_view>) {
          texts_.keep_all(std::span{cells}.subspan(first));
        }
      },
      cells_);
  if (column.kinds == nullptr && kinds_.empty()) return;
  kinds_.resize(first);
  for (const std::size_t row : rows) kinds_.push_back(column.kind(row));
}

void OwnedColumn::append(const Column& column) {
  append_rows(column, std::ranges::iota_view<std::size_t, std::size_t>{0, column.size()});
}

void OwnedColumn::append(const Column& column, std::span<const std::uint32_t> rows) {
  append_rows(column, rows);
}

}  // namespace stillwell
