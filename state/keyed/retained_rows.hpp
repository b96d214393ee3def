#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "state/format/layout.hpp"

namespace stillwell::detail {

/// Output rows stored in the commit, in named entries ordered by age. Used for the outbox and for
/// remembered ids.
class RetainedRows {
 public:
  /// Length-prefixed rows in the format of `RowBatch::write_row`.
  struct Entry {
    std::string rows;
    std::uint64_t count = 0;
    std::uint64_t serial = 0;
  };

  explicit RetainedRows(Bucket bucket) : bucket_(bucket) {}

  /// Returns null if no entry has this name.
  [[nodiscard]] const Entry* find(const std::string& name) const;
  /// Appends rows to the named entry. An entry that does not exist is created as the newest.
  void add(const std::string& name, const Entry& more);
  /// Drops the oldest entries until at most `count` remain.
  void keep_newest(std::size_t count);

  [[nodiscard]] std::size_t size() const { return order_.size(); }
  [[nodiscard]] const Entry& operator[](std::size_t age) const { return order_[age]->second; }
  [[nodiscard]] std::uint64_t rows() const { return rows_; }
  [[nodiscard]] std::uint64_t next_serial() const { return next_serial_; }

  /// Starts recording changes for `take_changes`.
  void track() { tracked_ = true; }
  void take_changes(std::vector<Changes>& changes);
  void load(const Snapshot& snapshot);

 private:
  using Entries = std::unordered_map<std::string, Entry>;

  Bucket bucket_;
  Entries entries_;
  std::deque<const Entries::value_type*> order_;
  std::uint64_t rows_ = 0;
  std::uint64_t next_serial_ = 0;
  bool tracked_ = false;
  std::set<std::string> changed_;
};

}  // namespace stillwell::detail
