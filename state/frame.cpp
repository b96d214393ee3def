#include "stillwell/state/frame.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace {

template <class T>
std::span<const T> cells_of(const Results& results, std::string_view name, const char* type) {
  const auto found = std::ranges::find(results.names, name);
  if (found == results.names.end()) throw UsageError(unknown_name("column", name, results.names));
  const Column column =
      results.columns[static_cast<std::size_t>(found - results.names.begin())].view();
  if (const auto* cells = std::get_if<std::span<const T>>(&column.cells)) return *cells;
  throw UsageError(fmt::format("column {} does not hold {}", quote(name), type));
}

}  // namespace

std::string Frame::text(std::size_t row) const {
  Buffer out;
  out.append('{');
  for (std::size_t column = 0; column < names().size(); ++column) {
    if (column > 0) out.append(',');
    append_json_string(out, names()[column]);
    out.append(':');
    read(column, row, 1).append_json(out, 0);
  }
  out.append('}');
  return std::string{out.view()};
}

Batch& Batch::add(std::string name, Column column) {
  if (!columns_.empty() && column.size() != rows_) {
    throw UsageError(fmt::format("column {} has {} rows, but column {} has {}", quote(name),
                                 column.size(), quote(names_.front()), rows_));
  }
  rows_ = column.size();
  names_.push_back(std::move(name));
  columns_.push_back(column);
  return *this;
}

std::span<const double> Results::numbers(std::string_view name) const {
  return cells_of<double>(*this, name, "numbers");
}

std::span<const Flag> Results::flags(std::string_view name) const {
  return cells_of<Flag>(*this, name, "flags");
}

}  // namespace stillwell
