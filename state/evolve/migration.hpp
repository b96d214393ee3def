#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "state/admin/edit_transaction.hpp"

namespace stillwell::detail {

/// Rewrites a store for a changed job, as one commit that is built in memory.
class Migration {
 public:
  using Convert = std::function<std::string(std::string_view)>;

  /// Both arguments must outlive the migration. `job` is the description in the store.
  Migration(const Snapshot& stored, const Value& job);

  // Queries on the store before the migration.
  [[nodiscard]] bool has_keys() const { return progress_["keys"] != Value{0}; }
  [[nodiscard]] bool has_timers() const { return progress_["timers"] != Value{0}; }
  [[nodiscard]] bool has_pending_rows() const { return progress_["pending"] != Value{0}; }
  [[nodiscard]] bool has_entries(std::uint32_t table) const;
  /// The number of rows or timers in a table of row buffers.
  [[nodiscard]] std::uint64_t buffered(std::uint32_t table) const;

  // These methods only record the plan. Nothing is read until `changes` is called.
  void drop(std::uint32_t table) { dropped_.insert(table); }
  /// Drops a stage's tables, the times and deadlines of its own keys, and a lookup's position.
  void drop_stage(const std::string& name);
  /// Drops the times and deadlines of the job's keys, but not those of the stages' own keys.
  void drop_job_keys() { dropped_spaces_.emplace(); }
  /// Keeps a changed stage's states. `stage` must outlive the migration. `convert` may be null.
  void keep(const Stage& stage, std::uint32_t from, std::uint32_t to, Convert convert) {
    kept_.push_back({&stage, from, to, std::move(convert)});
  }
  /// Clears the stream's clock and time unit.
  void clear_clock() { clears_clock_ = true; }
  /// Starts every key's TTL at the stream's current clock.
  void start_expiry() { starts_expiry_ = true; }

  /// Empty if only the description differs. Throws `UsageError` if a stage rejects a state.
  std::vector<Changes> changes(const Value& description, const Job& job, std::string_view summary);

 private:
  struct KeptStage {
    const Stage* stage;
    std::uint32_t from;
    std::uint32_t to;
    Convert convert;
  };

  void scan(std::uint32_t table, const Snapshot::Visitor& visit) const;
  [[nodiscard]] bool is_dropped(std::uint32_t table, std::string_view key) const;
  using PartVisitor =
      std::function<void(const StoredTable& part, std::string_view key, std::string_view bytes)>;
  /// Visits a shard's entries that are not dropped, except for the rows of lookups.
  void scan_kept(std::uint32_t shard, const PartVisitor& visit) const;
  void erase_dropped();
  void move_states(const KeptStage& kept);
  void relabel_rows(const Value& description, const Job& job);
  void recount();
  void start_key_ttls();

  const Snapshot* stored_;
  const Value* job_;
  Value progress_;
  EditTransaction edit_;
  std::vector<StoredTable> parts_;
  std::vector<KeySpace> spaces_;
  std::set<std::uint32_t> dropped_;
  /// Key spaces, by `KeySpace::stage`.
  std::set<std::string> dropped_spaces_;
  std::vector<std::string> dropped_positions_;
  std::vector<KeptStage> kept_;
  bool clears_clock_ = false;
  bool starts_expiry_ = false;
};

}  // namespace stillwell::detail
