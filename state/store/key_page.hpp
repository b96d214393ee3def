#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "state/format/changes.hpp"

namespace stillwell::detail {

/// Builds one page of search results from unordered keys, keeping the smallest in byte order.
class KeyPageBuilder {
 public:
  /// `search` must outlive the builder.
  explicit KeyPageBuilder(const KeySearch& search);

  /// A lower bound on the keys that can match.
  [[nodiscard]] const std::string& start() const { return start_; }
  /// For a key at or after `start()`: true if neither this key nor a later one can join the page.
  [[nodiscard]] bool is_past(std::string_view key) const {
    return (keys_.size() == search_->limit && key >= *keys_.rbegin()) || !key.starts_with(prefix_);
  }
  [[nodiscard]] bool wants(std::string_view key) const {
    return key >= start_ && !is_past(key) && next_column_matches(key);
  }
  /// Requires `wants(key)`.
  void add(std::string_view key);

  [[nodiscard]] std::vector<std::string> keys() const { return {keys_.begin(), keys_.end()}; }

 private:
  [[nodiscard]] bool next_column_matches(std::string_view key) const;

  const KeySearch* search_;
  std::string prefix_;
  std::string start_;
  std::set<std::string, std::less<>> keys_;
};

std::vector<std::string> scan_for_keys(const Snapshot& snapshot, const KeySearch& search);

}  // namespace stillwell::detail
