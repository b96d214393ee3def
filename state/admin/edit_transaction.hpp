#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "state/format/stored_tables.hpp"

namespace stillwell::detail {

/// A commit that is being made from a snapshot, with no pipeline.
class EditTransaction {
 public:
  /// The snapshot must outlive it.
  explicit EditTransaction(const Snapshot& base) : base_(&base) {}

  /// With the changes so far.
  [[nodiscard]] std::optional<std::string> get(std::uint32_t table, std::string_view key) const;
  /// With no bytes, deletes the entry.
  void set(std::uint32_t table, std::string_view key, std::optional<std::string> bytes);
  [[nodiscard]] bool empty() const { return changes_.empty(); }

  /// Notes a key that may have gained its first state or lost its last.
  void note_coming_or_going(std::string_view key) { doubtful_.emplace_back(key); }
  /// Forgets the noted keys that have no state and nothing waiting, and returns by how many the
  /// store's keys have grown.
  std::int64_t settle_keys(const std::vector<StoredTable>& parts);
  /// Lets a key that has no times expire as if it had a row just now.
  void start_expiry(std::string_view key);

  /// Records the commit among the edits, and returns its changes.
  std::vector<Changes> finish(const Value& progress, std::string_view kind,
                              std::string_view statement, const Value& changed);

 private:
  using Entries = std::map<std::string, std::optional<std::string>, std::less<>>;

  [[nodiscard]] const std::optional<std::string>* find(const EntryKey& wanted) const;
  std::int64_t settle_key(std::string_view key, const std::vector<StoredTable>& parts,
                          std::span<const std::optional<std::string>> before);

  const Snapshot* base_;
  std::map<Bucket, Entries> changes_;
  std::vector<std::string> doubtful_;
  std::optional<Value> clock_;
};

}  // namespace stillwell::detail
