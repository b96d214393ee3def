#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "state/format/layout.hpp"

namespace stillwell::detail {

/// Output rows that are kept in the commit, by name and in order of age. The outbox is one, and so
/// is the memory of ids.
class RetainedRows {
 public:
  /// Rows as `RowBatch::write_row` writes them, each after its length.
  struct Entry {
    std::string rows;
    std::uint64_t count = 0;
    std::uint64_t serial = 0;
  };

  explicit RetainedRows(Bucket bucket) : bucket_(bucket) {}

  /// Null if there is none.
  [[nodiscard]] const Entry* find(const std::string& name) const;
  /// Adds rows to the entry of that name. If it is new, it is the youngest.
  void add(const std::string& name, const Entry& more);
  /// Drops the oldest entries, until at most so many are left.
  void keep_youngest(std::size_t count);

  [[nodiscard]] std::size_t size() const { return order_.size(); }
  [[nodiscard]] const Entry& operator[](std::size_t age) const { return order_[age]->second; }
  [[nodiscard]] std::uint64_t rows() const { return rows_; }
  [[nodiscard]] std::uint64_t next_serial() const { return next_serial_; }

  /// From now on, remembers what changes.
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
