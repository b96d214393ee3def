#pragma once

#include <memory>
#include <vector>

#include "state/format/changes.hpp"

namespace stillwell::detail {

/// A store as a pipeline reads it: with a commit that is still to be made. That is a changed job's
/// migration, which waits until the job has got going, so that a mistake in it costs no state.
class PendingMigration {
 public:
  /// The store may be null, and must outlive it. With no changes, there is nothing to commit.
  PendingMigration(Store* store, std::vector<Changes> changes);

  [[nodiscard]] Store* store() const { return store_; }
  /// As the store's own, with the changes applied.
  [[nodiscard]] std::unique_ptr<Snapshot> snapshot() const {
    return with_changes(store_->snapshot());
  }
  [[nodiscard]] std::unique_ptr<Snapshot> read_latest() const {
    return with_changes(store_->read_latest());
  }

  /// What is to be committed before anything else. After `committed`, nothing.
  [[nodiscard]] std::span<const Changes> changes() const;
  void committed() { pending_.reset(); }

 private:
  struct Pending;
  class View;

  [[nodiscard]] std::unique_ptr<Snapshot> with_changes(std::unique_ptr<Snapshot> base) const;

  Store* store_;
  std::shared_ptr<const Pending> pending_;
};

}  // namespace stillwell::detail
