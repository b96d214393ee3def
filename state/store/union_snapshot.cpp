#include "state/store/union_snapshot.hpp"

#include <set>

#include "state/format/stored_tables.hpp"

namespace stillwell::detail {
namespace {

class UnionSnapshot final : public Snapshot {
 public:
  UnionSnapshot(std::vector<std::unique_ptr<Snapshot>> partitions, std::string partition_url)
      : partition_url_(std::move(partition_url)) {
    for (std::unique_ptr<Snapshot>& snapshot : partitions) {
      if (snapshot->commit() > 0) add(std::move(snapshot));
    }
  }

  [[nodiscard]] std::uint64_t commit() const override { return commit_; }

  void get(std::span<const EntryKey> wanted, const Found& visit) const override {
    std::vector<bool> found(wanted.size());
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      found[i] = wanted[i].bucket == kMetaBucket;
      if (!found[i] || meta_.is_null() || meta_[wanted[i].key].is_null()) continue;
      visit(i, encode_value(meta_[wanted[i].key]));
    }
    for (const Member& member : members_) {
      std::vector<EntryKey> own{wanted.begin(), wanted.end()};
      for (EntryKey& lookup : own) lookup.bucket = member.own(lookup.bucket);
      member.snapshot->get(own, [&](std::size_t i, std::string_view value) {
        if (!found[i]) visit(i, value);
        found[i] = true;
      });
    }
  }

  void scan(Bucket bucket, const Visitor& visit) const override {
    if (!is_sharded(bucket.table) && bucket != kPositionsBucket) {
      throw UsageError(
          "this is a group's store. For held rows, commits, checks and copies, name a partition: " +
          partition_url_);
    }
    // A key that producers sent to two partitions is visited twice, so that users can detect it.
    std::set<std::string, std::less<>> seen;
    for (const Member& member : members_with(bucket.table)) {
      member.snapshot->scan(member.own(bucket), [&](std::string_view key, std::string_view value) {
        if (is_sharded(bucket.table) || seen.emplace(key).second) visit(key, value);
      });
    }
  }

  [[nodiscard]] std::vector<std::string> keys(const KeySearch& search) const override {
    if (lookups_.contains(search.table)) return members_.front().snapshot->keys(search);
    std::set<std::string> all;  // A group's key is one column, whose order is that of its bytes.
    for (const Member& member : members_) {
      KeySearch own = search;
      own.table = member.own({search.table}).table;
      for (std::string& key : member.snapshot->keys(own)) all.insert(std::move(key));
    }
    std::vector<std::string> first{all.begin(), all.end()};
    first.resize(std::min(first.size(), search.limit));
    return first;
  }

  [[nodiscard]] std::vector<Version> history(const EntryKey& wanted) const override {
    for (const Member& member : members_) {
      auto versions = member.snapshot->history({member.own(wanted.bucket), wanted.key});
      if (!versions.empty()) return versions;
    }
    return {};
  }

 private:
  struct Member {
    std::unique_ptr<Snapshot> snapshot;
    /// Maps table numbers to this partition's, which differ if it was created after a job change.
    std::map<std::uint32_t, std::uint32_t> tables{};

    [[nodiscard]] Bucket own(Bucket bucket) const {
      const auto found = tables.find(bucket.table);
      return found == tables.end() ? bucket : Bucket{found->second, bucket.shard};
    }
  };

  /// Every partition has a copy of a lookup's table, and only the first copy is listed.
  [[nodiscard]] std::span<const Member> members_with(std::uint32_t table) const {
    return std::span{members_}.first(lookups_.contains(table) ? 1 : members_.size());
  }

  void add(std::unique_ptr<Snapshot> snapshot) {
    const Value job = read_job_entry(*snapshot);
    const Value progress = read_meta(*snapshot, kProgressEntry);
    commit_ += snapshot->commit();
    Member& member = members_.emplace_back(std::move(snapshot));
    if (meta_.is_null()) {
      meta_.set(kJobEntry, job);
      meta_.set(kProgressEntry, progress);
      for (const StoredTable& part : stored_tables(job)) {
        if (part.is_lookup) lookups_.insert(part.table);
      }
      return;
    }
    if (comparable(job) != comparable(meta_[kJobEntry])) {
      throw UsageError("the group's partitions do not all have the same job yet. Read each: " +
                       partition_url_);
    }
    for (const auto& [name, stage] : meta_[kJobEntry]["stages"].as_object()) {
      for (const std::uint32_t next : {0U, 1U}) {
        member.tables[table_of(stage) + next] = table_of(job["stages"][name]) + next;
      }
    }
    Value total = meta_[kProgressEntry];
    for (const auto& [name, own] : progress.as_object()) total.set(name, merged(total[name], own));
    meta_.set(kProgressEntry, total);
  }

  /// Counts are summed, and the later time wins.
  static Value merged(const Value& a, const Value& b) {
    if (a.is<std::int64_t>() && b.is<std::int64_t>()) return a.as_integer() + b.as_integer();
    if (!a.is<Time>() || !b.is<Time>()) return a.is_null() ? b : a;
    return std::max(std::get<Time>(a.variant()), std::get<Time>(b.variant()));
  }

  std::string partition_url_;
  std::vector<Member> members_;
  std::set<std::uint32_t> lookups_;
  std::uint64_t commit_ = 0;
  Value meta_;
};

}  // namespace

std::unique_ptr<Snapshot> union_snapshot(std::vector<std::unique_ptr<Snapshot>> partitions,
                                         std::string partition_url) {
  return std::make_unique<UnionSnapshot>(std::move(partitions), std::move(partition_url));
}

}  // namespace stillwell::detail
