#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "state/format/key_space.hpp"
#include "state/format/layout.hpp"
#include "state/kinds/lookup_rows.hpp"

namespace stillwell::detail {

/// The tables of a job's lookups. Each is wholly in memory. The store's copy, with its edits, is
/// used for as long as the source is the one that it was loaded from.
class LookupTables {
 public:
  /// `tables` has each stage's table in the store.
  LookupTables(const Job& job, std::span<const std::uint32_t> tables);

  /// The table of the stage with this index.
  [[nodiscard]] const LookupRows& operator[](std::size_t stage) const {
    return *all_.at(stage).rows;
  }

  /// Replaces each table with the store's copy, unless its source has changed.
  void load(const Snapshot& snapshot, const Positions& positions);
  /// Stores the tables that come from a new source, with the position that identifies it.
  void take_changes(std::vector<Changes>& changes, Positions& positions);
  /// Stores none, for a host that would keep a copy with each key.
  void keep_out_of_store() { is_stored_ = false; }

 private:
  struct One {
    const Stage* stage;
    std::uint32_t table;
    std::string prefix;
    std::shared_ptr<const LookupRows> rows;
    bool is_new = true;
    /// The stored keys that the new source lacks.
    std::vector<std::string> stale{};

    [[nodiscard]] std::string position_name() const {
      return std::string{kLookupPrefix} + stage->name;
    }
    [[nodiscard]] Value position() const;
  };

  std::map<std::size_t, One> all_;
  bool is_stored_ = true;
};

}  // namespace stillwell::detail
