#include <deque>
#include <map>
#include <mutex>
#include <utility>

#include "state/format/packed_commit.hpp"
#include "state/store/key_page.hpp"

namespace stillwell {
namespace {

/// Values are shared so that a visitor can be called without the lock. Null means absent.
using Bytes = std::shared_ptr<const std::string>;
using Entries = std::map<std::string, Bytes, std::less<>>;
using Buckets = std::map<detail::Bucket, Entries>;

const Entries& entries_of(const Buckets& buckets, detail::Bucket bucket) {
  static const Entries none;
  const auto found = buckets.find(bucket);
  return found == buckets.end() ? none : found->second;
}

struct Retained {
  detail::Version version;
  std::string packed;
};

/// State shared by the store and its snapshots. The mutex also guards each snapshot's undo log.
struct Contents {
  std::mutex mutex;
  Buckets newest;
  std::uint64_t commit = 0;
  /// One per snapshot: the old values of the keys that have changed since the snapshot was taken.
  std::vector<Buckets*> undo_logs;
  std::deque<Retained> history;
};

class MemorySnapshot final : public Snapshot {
 public:
  explicit MemorySnapshot(std::shared_ptr<Contents> contents) : contents_(std::move(contents)) {
    const std::scoped_lock lock{contents_->mutex};
    commit_ = contents_->commit;
    contents_->undo_logs.push_back(&undo_log_);
  }
  MemorySnapshot(const MemorySnapshot&) = delete;
  MemorySnapshot& operator=(const MemorySnapshot&) = delete;
  ~MemorySnapshot() override {
    const std::scoped_lock lock{contents_->mutex};
    std::erase(contents_->undo_logs, &undo_log_);
  }

  [[nodiscard]] std::uint64_t commit() const override { return commit_; }

  void get(std::span<const detail::EntryKey> wanted, const Found& visit) const override {
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (const Bytes value = find(wanted[i])) visit(i, *value);
    }
  }

  void scan(detail::Bucket bucket, const Visitor& visit) const override {
    std::unique_lock lock{contents_->mutex};
    Entries entries = entries_of(contents_->newest, bucket);
    for (const auto& [key, value] : entries_of(undo_log_, bucket)) entries[key] = value;
    lock.unlock();
    for (const auto& [key, value] : entries) {
      if (value) visit(key, *value);
    }
  }

  [[nodiscard]] std::vector<std::string> keys(const detail::KeySearch& search) const override {
    return detail::scan_for_keys(*this, search);
  }

  [[nodiscard]] std::vector<detail::Version> history(
      const detail::EntryKey& wanted) const override {
    std::vector<detail::Version> found;
    const std::scoped_lock lock{contents_->mutex};
    for (const auto& [version, packed] : contents_->history) {
      if (version.commit <= commit_) detail::find_in_packed(packed, wanted, version, found);
    }
    return found;
  }

 private:
  [[nodiscard]] Bytes find(const detail::EntryKey& lookup) const {
    const std::scoped_lock lock{contents_->mutex};
    for (const Buckets* buckets : {&undo_log_, &std::as_const(contents_->newest)}) {
      const Entries& entries = entries_of(*buckets, lookup.bucket);
      if (const auto found = entries.find(lookup.key); found != entries.end()) return found->second;
    }
    return nullptr;
  }

  std::shared_ptr<Contents> contents_;
  std::uint64_t commit_ = 0;
  Buckets undo_log_;
};

class MemoryStore final : public Store {
 public:
  void commit(std::span<const detail::Changes> all) override {
    const std::scoped_lock lock{contents_->mutex};
    for (const detail::Changes& changes : all) {
      Entries& entries = contents_->newest[changes.bucket()];
      for (detail::ByteReader in{changes.bytes()}; !in.done();) {
        const auto [key, value] = detail::Changes::read(in);
        const auto entry = entries.try_emplace(std::string{key}).first;
        for (Buckets* undo_log : contents_->undo_logs) (*undo_log)[changes.bucket()].insert(*entry);
        if (value) {
          entry->second = std::make_shared<const std::string>(*value);
        } else {
          entries.erase(entry);
        }
      }
    }
    ++contents_->commit;
    retain(all);
  }

  void prepare(const detail::Retention& retention,
               const detail::Operators& /*operators*/) override {
    retention_ = retention;
  }

  [[nodiscard]] std::unique_ptr<Snapshot> snapshot() const override {
    return std::make_unique<MemorySnapshot>(contents_);
  }

  [[nodiscard]] std::string name() const override { return "the memory store"; }

 private:
  void retain(std::span<const detail::Changes> all) {
    std::deque<Retained>& history = contents_->history;
    if (!retention_.keeps({}, 0, detail::size_of(all))) {
      history.clear();
      retained_ = 0;
      return;
    }
    const Time now = detail::wall_clock();
    history.push_back({{contents_->commit, now}, detail::pack(all)});
    retained_ += history.back().packed.size();
    while (history.size() > 1 &&
           !retention_.keeps(now - history.front().version.time, history.size() - 1, retained_)) {
      retained_ -= history.front().packed.size();
      history.pop_front();
    }
  }

  std::shared_ptr<Contents> contents_ = std::make_shared<Contents>();
  detail::Retention retention_;
  std::uint64_t retained_ = 0;
};

}  // namespace

std::shared_ptr<Store> memory_store() { return std::make_shared<MemoryStore>(); }

}  // namespace stillwell
