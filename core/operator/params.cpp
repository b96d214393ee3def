#include "stillwell/core/params.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <mutex>
#include <set>
#include <system_error>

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

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

bool Document::is_path(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) return false;
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && text[first] != '{' && text[first] != '[';
}

Document::Document(std::string_view text_or_path) {
  if (is_path(text_or_path)) {
    std::ifstream file{std::string{text_or_path}, std::ios::binary};
    std::array<char, 4096> block{};
    while (file && text_.size() <= kMostBytes) {
      file.read(block.data(), block.size());
      text_.append(block.data(), static_cast<std::size_t>(file.gcount()));
    }
    if (!file && !file.eof()) {
      const std::string reason = std::generic_category().message(errno);
      throw UsageError(fmt::format("cannot read {}: {}", detail::cut(text_or_path, 300), reason));
    }
    if (text_.empty() || is_path(text_)) {
      throw UsageError(fmt::format("{} does not hold a JSON object", text_or_path));
    }
  } else {
    text_ = text_or_path;
  }
  if (text_.starts_with(kByteOrderMark)) text_.erase(0, kByteOrderMark.size());
  if (text_.size() > kMostBytes) {
    throw UsageError(fmt::format("the document is over the limit of {} MiB", kMostBytes >> 20));
  }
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
