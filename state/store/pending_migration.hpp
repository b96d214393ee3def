#pragma once

#include <memory>
#include <vector>

#include "state/format/changes.hpp"

namespace stillwell::detail {

/// A view of a store with a changed job's uncommitted migration applied. The commit is deferred
/// until the job is running, so that a mistake in the job loses no state.
class PendingMigration {
 public:
  /// `store` may be null, and must outlive this object. Empty `changes` mean no migration.
  PendingMigration(Store* store, std::vector<Changes> changes);

  [[nodiscard]] Store* store() const { return store_; }
  /// Like the `Store` methods of the same names, with the pending changes applied.
  [[nodiscard]] std::unique_ptr<Snapshot> snapshot() const {
    return with_changes(store_->snapshot());
  }
  [[nodiscard]] std::unique_ptr<Snapshot> read_latest() const {
    return with_changes(store_->read_latest());
  }

  [[nodiscard]] bool is_pending() const { return pending_ != nullptr; }
  /// The pending changes, as the commit with this number. Only positions may be committed earlier.
  [[nodiscard]] std::span<const Changes> as_commit(std::uint64_t number);
  void committed() { pending_.reset(); }

 private:
  struct Pending;
  class View;

  [[nodiscard]] std::unique_ptr<Snapshot> with_changes(std::unique_ptr<Snapshot> base) const;

  Store* store_;
  std::shared_ptr<Pending> pending_;
};

}  // namespace stillwell::detail
