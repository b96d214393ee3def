#include <map>
#include <mutex>
#include <utility>

#include "stillwell/state/store.hpp"

namespace stillwell {
namespace {

using Entries = std::map<std::string, std::string, std::less<>>;

/// Snapshots share a bucket's entries with the store, until a commit changes them.
class MemorySnapshot final : public Snapshot {
 public:
  [[nodiscard]] std::uint64_t commit() const override { return commit_; }

  void get(std::span<const Lookup> wanted, const Found& visit) const override {
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const Entries& entries = find(wanted[i].bucket);
      if (const auto found = entries.find(wanted[i].key); found != entries.end()) {
        visit(i, found->second);
      }
    }
  }

  void scan(Bucket bucket, const Visitor& visit) const override {
    for (const auto& [key, value] : find(bucket)) visit(key, value);
  }

  void apply(std::span<const Changes> all) {
    for (const Changes& changes : all) {
      std::shared_ptr<Entries>& entries = buckets_[changes.bucket()];
      if (entries.use_count() != 1) {
        entries = entries ? std::make_shared<Entries>(*entries) : std::make_shared<Entries>();
      }
      for (ByteReader in{changes.bytes()}; !in.done();) {
        const auto [key, value] = Changes::read(in);
        if (value) {
          entries->insert_or_assign(std::string{key}, *value);
        } else {
          entries->erase(std::string{key});
        }
      }
    }
    ++commit_;
  }

 private:
  [[nodiscard]] const Entries& find(Bucket bucket) const {
    static const Entries none;
    const auto found = buckets_.find(bucket);
    return found == buckets_.end() ? none : *found->second;
  }

  std::map<Bucket, std::shared_ptr<Entries>> buckets_;
  std::uint64_t commit_ = 0;
};

class MemoryStore final : public Store {
 public:
  void commit(std::span<const Changes> changes) override {
    const std::scoped_lock lock{mutex_};
    newest_.apply(changes);
  }

  [[nodiscard]] std::unique_ptr<Snapshot> snapshot() const override {
    const std::scoped_lock lock{mutex_};
    return std::make_unique<MemorySnapshot>(newest_);
  }

  [[nodiscard]] std::string name() const override { return "the memory store"; }

 private:
  mutable std::mutex mutex_;
  MemorySnapshot newest_;
};

}  // namespace

std::shared_ptr<Store> memory_store() { return std::make_shared<MemoryStore>(); }

}  // namespace stillwell
