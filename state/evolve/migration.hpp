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
  [[nodiscard]] bool has_entries(std::uint32_t table) const;
  /// The number of rows or timers in a table of row buffers.
  [[nodiscard]] std::uint64_t buffered(std::uint32_t table) const;

  // These methods only record the plan. Nothing is read until `changes` is called.
  void drop(std::uint32_t table) { dropped_.insert(table); }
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
  void move_states(const KeptStage& kept);
  void relabel_rows(const Value& description, const Job& job);
  void recount();
  void start_key_ttls();

  const Snapshot* stored_;
  const Value* job_;
  Value progress_;
  EditTransaction edit_;
  std::set<std::uint32_t> dropped_;
  std::vector<KeptStage> kept_;
  bool clears_clock_ = false;
  bool starts_expiry_ = false;
};

}  // namespace stillwell::detail
