#include "stillwell/state/frame.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace {

std::size_t place_of(const std::vector<std::string>& names, std::string_view name) {
  return static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
}

template <class T>
std::span<const T> cells_of(const Table& table, std::string_view name, const char* type) {
  const Column column = table.column(name);
  if (const auto* cells = std::get_if<std::span<const T>>(&column.cells)) return *cells;
  throw UsageError(fmt::format("column {} does not hold {}", detail::quote(name), type));
}

}  // namespace

std::string Frame::text(std::size_t row) const {
  detail::Buffer out;
  out.append('{');
  for (std::size_t column = 0; column < names().size(); ++column) {
    if (column > 0) out.append(',');
    detail::append_json_string(out, names()[column]);
    out.append(':');
    read(column, row, 1).append_json(out, 0);
  }
  out.append('}');
  return std::string{out.view()};
}

Batch& Batch::add(std::string name, Column column) {
  if (!columns_.empty() && column.size() != rows_) {
    throw UsageError(fmt::format("column {} has {} rows, but column {} has {}", detail::quote(name),
                                 column.size(), detail::quote(names_.front()), rows_));
  }
  rows_ = column.size();
  names_.push_back(std::move(name));
  columns_.push_back(column);
  return *this;
}

Column Table::column(std::string_view name) const {
  const std::size_t place = place_of(names, name);
  if (place == names.size()) throw UsageError(detail::unknown_name("column", name, names));
  return columns[place].view();
}

std::span<const double> Table::numbers(std::string_view name) const {
  return cells_of<double>(*this, name, "numbers");
}

std::span<const Flag> Table::flags(std::string_view name) const {
  return cells_of<Flag>(*this, name, "flags");
}

std::span<const std::int64_t> Table::integers(std::string_view name) const {
  return cells_of<std::int64_t>(*this, name, "integers");
}

std::span<const std::string_view> Table::texts(std::string_view name) const {
  return cells_of<std::string_view>(*this, name, "texts");
}

Cell Results::cell(std::size_t row, std::string_view column, const Frame& frame) const {
  if (const std::size_t added = place_of(names, column); added < names.size()) {
    return columns[added].view().cell(row);
  }
  std::size_t own = aligned ? row : rows[row];
  if (own < frame.rows()) {
    const std::size_t place = place_of(frame.names(), column);
    return place < frame.names().size() ? frame.read(place, own, 1).cell(0) : Cell{};
  }
  own -= frame.rows();
  for (const Earlier& table : earlier) {
    if (own < table.size()) {
      const std::size_t place = place_of(table.names, column);
      return place < table.names.size() ? table.columns[place].view().cell(own) : Cell{};
    }
    own -= table.size();
  }
  throw UsageError("Results::cell needs the frame of the call");
}

}  // namespace stillwell
