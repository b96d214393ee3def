#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "state/format/stored_tables.hpp"

namespace stillwell::detail {

/// Builds a commit on top of a snapshot, without a pipeline.
class EditTransaction {
 public:
  /// `base` must outlive the transaction.
  explicit EditTransaction(const Snapshot& base) : base_(&base) {}

  /// Reads an entry, including the transaction's own changes.
  [[nodiscard]] std::optional<std::string> get(std::uint32_t table, std::string_view key) const;
  /// Writes an entry, or deletes it if `bytes` is nullopt.
  void set(std::uint32_t table, std::string_view key, std::optional<std::string> bytes);
  [[nodiscard]] bool empty() const { return changes_.empty(); }

  /// Notes a key that may have gained its first state or lost its last.
  void note_key_change(std::string_view key) { noted_keys_.emplace_back(key); }
  /// Deletes the noted keys that have no state, held rows or timers. Returns the net change in the
  /// store's key count. Lookups are ignored.
  std::int64_t prune_empty_keys(std::vector<StoredTable> parts);
  /// If the key has no stored times, starts its TTL at the stream's current clock.
  void start_expiry(std::string_view key);
  /// Makes the key due at once, so that the engine loads it and derives its timers again.
  void wake(std::string_view key);

  /// Records the commit in `kEditsBucket`, and returns all of its changes.
  std::vector<Changes> finish(const Value& progress, std::string_view kind,
                              std::string_view statement, const Value& changed);

 private:
  [[nodiscard]] const std::optional<std::string>* find(const EntryKey& wanted) const;
  std::int64_t settle_key(std::string_view key, const std::vector<StoredTable>& parts,
                          std::span<const std::optional<std::string>> before);

  const Snapshot* base_;
  std::map<Bucket, std::map<std::string, std::optional<std::string>, std::less<>>> changes_;
  std::vector<std::string> noted_keys_;
  std::optional<Value> clock_;
};

}  // namespace stillwell::detail
