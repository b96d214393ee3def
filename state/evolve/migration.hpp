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

  /// Both must outlive it. `job` is the store's own description.
  Migration(const Snapshot& stored, const Value& job);

  // The store as it is.
  [[nodiscard]] bool has_keys() const { return progress_["keys"] != Value{0}; }
  [[nodiscard]] bool has_timers() const { return progress_["timers"] != Value{0}; }
  [[nodiscard]] bool has_entries(std::uint32_t table) const;
  /// How many rows or timers wait in a table of holds.
  [[nodiscard]] std::uint64_t waiting(std::uint32_t table) const;

  // What is to be done. Nothing is read until `changes`.
  void drop(std::uint32_t table) { dropped_.insert(table); }
  /// A changed stage, which must outlive this, keeps its states. `convert` may be null.
  void keep(const Stage& stage, std::uint32_t from, std::uint32_t to, Convert convert) {
    kept_.push_back({&stage, from, to, std::move(convert)});
  }
  /// The stream's clock and the unit of its times.
  void forget_time() { forgets_time_ = true; }
  /// Each key counts as having had a row at the stream's clock.
  void start_expiry() { starts_expiry_ = true; }

  /// None if only the description differs. Throws `UsageError` if a stage refuses a state.
  std::vector<Changes> changes(const Value& description, const Job& job, std::string_view summary);

 private:
  struct Kept {
    const Stage* stage;
    std::uint32_t from;
    std::uint32_t to;
    Convert convert;
  };

  void scan(std::uint32_t table, const Snapshot::Visitor& visit) const;
  void move_states(const Kept& kept);
  void relabel_rows(const Value& description, const Job& job);
  void recount();
  void mark_keys();

  const Snapshot* stored_;
  const Value* job_;
  Value progress_;
  EditTransaction edit_;
  std::set<std::uint32_t> dropped_;
  std::vector<Kept> kept_;
  bool forgets_time_ = false;
  bool starts_expiry_ = false;
};

}  // namespace stillwell::detail
