#include "state/store/pending_migration.hpp"

#include <algorithm>
#include <map>

#include "state/format/layout.hpp"
#include "state/store/key_page.hpp"

namespace stillwell::detail {

struct PendingMigration::Pending {
  explicit Pending(std::vector<Changes> given) : changes(std::move(given)) {
    for (const Changes& some : changes) {
      if (some.bucket() == kEditsBucket) continue;  // Its key is not known until `as_commit`.
      std::vector<Change>& all = sorted[some.bucket()];
      for_each_change(some.bytes(), [&](const Change& change) { all.push_back(change); });
      std::ranges::sort(all, {}, &Change::key);
    }
  }

  [[nodiscard]] std::span<const Change> of(Bucket bucket) const {
    const auto found = sorted.find(bucket);
    return found == sorted.end() ? std::span<const Change>{} : found->second;
  }

  [[nodiscard]] const Change* find(const EntryKey& wanted) const {
    const std::span<const Change> all = of(wanted.bucket);
    const auto found = std::ranges::lower_bound(all, wanted.key, {}, &Change::key);
    return found != all.end() && found->key == wanted.key ? &*found : nullptr;
  }

  std::vector<Changes> changes;
  std::map<Bucket, std::vector<Change>> sorted;
};

class PendingMigration::View final : public Snapshot {
 public:
  View(std::unique_ptr<Snapshot> base, std::shared_ptr<const Pending> pending)
      : base_(std::move(base)), pending_(std::move(pending)) {}

  [[nodiscard]] std::uint64_t commit() const override { return base_->commit(); }

  void get(std::span<const EntryKey> wanted, const Found& visit) const override {
    base_->get(wanted, [&](std::size_t i, std::string_view value) {
      if (pending_->find(wanted[i]) == nullptr) visit(i, value);
    });
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const Change* const change = pending_->find(wanted[i]);
      if (change != nullptr && change->value) visit(i, *change->value);
    }
  }

  void scan(Bucket bucket, const Visitor& visit) const override {
    base_->scan(bucket, [&](std::string_view key, std::string_view value) {
      if (pending_->find({bucket, key}) == nullptr) visit(key, value);
    });
    for (const auto& [key, value] : pending_->of(bucket)) {
      if (value) visit(key, *value);
    }
  }

  [[nodiscard]] std::vector<std::string> keys(const KeySearch& search) const override {
    return scan_for_keys(*this, search);
  }
  [[nodiscard]] std::vector<Version> history(const EntryKey& wanted) const override {
    return base_->history(wanted);
  }

 private:
  std::unique_ptr<Snapshot> base_;
  std::shared_ptr<const Pending> pending_;
};

PendingMigration::PendingMigration(Store* store, std::vector<Changes> changes)
    : store_(store),
      pending_(changes.empty() ? nullptr : std::make_shared<Pending>(std::move(changes))) {}

std::span<const Changes> PendingMigration::as_commit(std::uint64_t number) {
  for (Changes& some : pending_->changes) {
    if (some.bucket() != kEditsBucket) continue;
    Changes renumbered{kEditsBucket};
    for_each_change(some.bytes(), [&](const Change& edit) {
      renumbered.add({std::to_string(number), edit.value});
    });
    some = std::move(renumbered);
  }
  return pending_->changes;
}

std::unique_ptr<Snapshot> PendingMigration::with_changes(std::unique_ptr<Snapshot> base) const {
  if (!pending_) return base;
  return std::make_unique<View>(std::move(base), pending_);
}

}  // namespace stillwell::detail
