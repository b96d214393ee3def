#include "stillwell/core/params.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <set>

#include <fmt/format.h>

#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {

Extent::Extent(std::string_view duration) : kind_(Kind::Duration) {
  const auto parsed = parse_duration(duration);
  if (!parsed) {
    throw UsageError(detail::quote(duration) +
                     R"( is not a duration such as "250ms", "5m" or "1h30m")");
  }
  duration_ = *parsed;
}

Array::Array(std::initializer_list<std::initializer_list<double>> rows)
    : Array(std::vector<std::vector<double>>(rows.begin(), rows.end())) {}

Array::Array(const std::vector<std::vector<double>>& rows)
    : rows_(std::max<std::size_t>(rows.size(), 1)), rank_(2) {
  for (const auto& row : rows) {
    if (row.size() != rows.front().size()) throw UsageError("the rows differ in length");
    numbers_.insert(numbers_.end(), row.begin(), row.end());
  }
}

ColumnName::ColumnName(std::string_view name) {
  if (name.empty()) throw UsageError("a column's name must not be empty");
  static std::mutex mutex;
  static std::set<std::string> names;
  const std::scoped_lock lock{mutex};
  name_ = &*names.emplace(name).first;
}

bool Range::contains(double x) const {
  return (includes_low ? x >= low : x > low) && (includes_high ? x <= high : x < high) &&
         (!integers || x == std::trunc(x));
}

std::string Range::text() const {
  if (std::isinf(low) && std::isinf(high)) return "";
  return fmt::format("{}{}, {}{}", includes_low ? '[' : '(', low, high, includes_high ? ']' : ')');
}

}  // namespace stillwell
