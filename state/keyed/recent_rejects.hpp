#pragma once

#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include "state/format/changes.hpp"
#include "stillwell/core/cell.hpp"

namespace stillwell::detail {

/// The columns of the rejects.
const std::vector<std::string>& reject_columns();

/// The last few rejected rows, with long texts cut. They are in the commit, so that they can be
/// seen without the file that has them all.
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
