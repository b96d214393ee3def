#include "state/keyed/recent_rejects.hpp"

#include <utility>

#include "state/format/layout.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

constexpr std::size_t kMostRows = 50;
constexpr std::size_t kMostBytes = 500;

std::string shortened(std::string_view text) {
  return std::string{cut(text, kMostBytes)} + (text.size() > kMostBytes ? "..." : "");
}

}  // namespace

const std::vector<std::string>& reject_columns() {
  static const std::vector<std::string> names{"source", "line", "column", "value", "reason", "row"};
  return names;
}

void RecentRejects::load(const Snapshot& snapshot) {
  const Value stored = read_meta(snapshot, kRejectsEntry);
  if (!stored.is_null()) rows_.assign(stored.as_list().begin(), stored.as_list().end());
}

void RecentRejects::add(std::span<const Cell> cells) {
  Value::Object row;
  row.reserve(cells.size());
  for (const Cell& cell : cells) {
    const auto* const text = std::get_if<std::string_view>(&cell);
    row.push_back({reject_columns()[row.size()], text != nullptr
                                                     ? Value{shortened(*text)}
                                                     : Value{std::get<std::int64_t>(cell)}});
  }
  rows_.emplace_back(std::move(row));
  if (rows_.size() > kMostRows) rows_.pop_front();
  has_changed_ = true;
}

void RecentRejects::take_changes(Changes& meta) {
  if (!std::exchange(has_changed_, false)) return;
  meta.put(kRejectsEntry, encode_value(Value::List(rows_.begin(), rows_.end())));
}

}  // namespace stillwell::detail
