#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "state/format/changes.hpp"

namespace stillwell::detail {

/// Answers a search from keys that come in any order, by keeping the least in their stored bytes.
class KeyPageBuilder {
 public:
  /// The search must outlive it.
  explicit KeyPageBuilder(const KeySearch& search);

  /// No key before this one is wanted.
  [[nodiscard]] const std::string& start() const { return start_; }
  /// For a key from `start` on: whether neither it nor any later one is wanted.
  [[nodiscard]] bool is_past(std::string_view key) const {
    return (kept_.size() == search_->limit && key >= *kept_.rbegin()) || !key.starts_with(lead_);
  }
  [[nodiscard]] bool wants(std::string_view key) const {
    return key >= start_ && !is_past(key) && next_column_matches(key);
  }
  /// The key must be wanted.
  void add(std::string_view key);

  [[nodiscard]] std::vector<std::string> keys() const { return {kept_.begin(), kept_.end()}; }

 private:
  [[nodiscard]] bool next_column_matches(std::string_view key) const;

  const KeySearch* search_;
  /// The bytes that every match starts with.
  std::string lead_;
  std::string start_;
  std::set<std::string, std::less<>> kept_;
};

/// Answers a search by reading the whole table.
std::vector<std::string> scan_for_keys(const Snapshot& snapshot, const KeySearch& search);

}  // namespace stillwell::detail
