#pragma once

#include <deque>
#include <span>
#include <vector>

#include "state/format/changes.hpp"
#include "stillwell/core/cell.hpp"

namespace stillwell::detail {

const std::vector<std::string>& reject_columns();

/// The most recent rejected rows, with long texts truncated. They are stored in the commit, so they
/// can be inspected without the rejects file.
class RecentRejects {
 public:
  void load(const Snapshot& snapshot);
  /// A cell for each of `reject_columns`.
  void add(std::span<const Cell> cells);

  /// Adds `kRejectsEntry` if it has changed.
  void take_changes(Changes& meta);
  [[nodiscard]] bool has_changed() const { return has_changed_; }

 private:
  std::deque<Value> rows_;
  bool has_changed_ = false;
};

}  // namespace stillwell::detail
