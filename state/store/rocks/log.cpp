#include "state/store/rocks/log.hpp"

#include <algorithm>
#include <utility>

#include "core/data/checksum.hpp"

namespace stillwell::detail::rocks {
namespace {

constexpr unsigned kOffsetBits = 12;
constexpr std::size_t kRunRecords = std::size_t{1} << kOffsetBits;

/// Uses the hash's high bits, because all keys in a shard have the same low bits.
std::uint32_t fingerprint_of(std::string_view key) {
  return static_cast<std::uint32_t>(hash_bytes(key) >> (32 + kOffsetBits));
}

/// Counts the values below `limit`. They are uniformly distributed, so galloping from an
/// interpolated guess causes fewer cache misses than a binary search.
std::size_t count_below(std::span<const std::uint32_t> sorted, std::uint64_t limit) {
  std::size_t low = (limit * sorted.size()) >> 32;
  std::size_t high = low;
  for (std::size_t step = 16; low > 0 && sorted[low - 1] >= limit; step *= 2) {
    high = std::exchange(low, low - std::min(step, low));
  }
  for (std::size_t step = 16; high < sorted.size() && sorted[high] < limit; step *= 2) {
    low = std::exchange(high, std::min(high + step, sorted.size()));
  }
  const auto near = sorted.subspan(low, high - low);
  return low + static_cast<std::size_t>(std::ranges::lower_bound(near, limit) - near.begin());
}

}  // namespace

void Backlog::add(const Header& header) {
  buckets += header.buckets.size() + 1;
  changes += header.changes;
  bytes += header.bytes;
  largest_commit = std::max(largest_commit, header.bytes);
}

void BucketLog::add(std::uint64_t commit, std::uint32_t records) {
  const std::scoped_lock lock{mutex_};
  for (std::uint32_t part = 0; part < records; ++part) records_.push_back({commit, part});
}

std::size_t BucketLog::count_until(std::uint64_t commit) const {
  if (records_.empty() || records_.back().commit <= commit) return records_.size();
  const auto end = std::ranges::upper_bound(records_, commit, {}, &RecordId::commit);
  return static_cast<std::size_t>(end - records_.begin());
}

std::vector<RecordId> BucketLog::records(std::uint64_t commit) const {
  const std::scoped_lock lock{mutex_};
  return {records_.data(), records_.data() + count_until(commit)};
}

void BucketLog::index(std::size_t end, const Read& read) {
  for (std::size_t next = runs_.empty() ? 0 : runs_.back().end; next < end;) {
    Run run{next, std::min(end, next + kRunRecords), {}};
    for (; next < run.end; ++next) {
      const auto place = static_cast<std::uint32_t>(next - run.first);
      for (ByteReader in{read(records_[next])}; !in.done();) {
        run.changes.push_back((fingerprint_of(Changes::read(in).key) << kOffsetBits) | place);
      }
    }
    std::ranges::sort(run.changes);
    run.changes.shrink_to_fit();
    indexed_ += run.changes.size();
    runs_.push_back(std::move(run));
    merge_last_runs();
  }
}

/// Keeps each run more than twice as long as the next, so that there are few runs to search.
void BucketLog::merge_last_runs() {
  for (; runs_.size() > 1; runs_.pop_back()) {
    Run& older = runs_[runs_.size() - 2];
    Run& newer = runs_.back();
    if (older.changes.size() > 2 * newer.changes.size()) return;
    if (newer.end - older.first > kRunRecords) return;
    std::vector<std::uint32_t> both(older.changes.size() + newer.changes.size());
    const auto shift = static_cast<std::uint32_t>(newer.first - older.first);
    for (std::uint32_t& change : newer.changes) change += shift;
    std::ranges::merge(older.changes, newer.changes, both.begin());
    older = {older.first, newer.end, std::move(both)};
  }
}

/// The last record before `end` that has a key with this fingerprint.
std::optional<std::size_t> BucketLog::newest(std::uint32_t fingerprint, std::size_t end) const {
  for (std::size_t i = runs_.size(); i-- > 0;) {
    const Run& run = runs_[i];
    if (run.first >= end) continue;
    const std::uint64_t least = std::uint64_t{fingerprint} << kOffsetBits;
    const std::size_t count =
        count_below(run.changes, least + std::min(end - run.first, kRunRecords));
    if (count > 0 && run.changes[count - 1] >= least) {
      return run.first + (run.changes[count - 1] - least);
    }
  }
  return std::nullopt;
}

std::optional<Change> BucketLog::find(std::string_view key, std::uint64_t commit,
                                      const Read& read) {
  constexpr std::size_t kReadsPerIndexing = 2;
  const auto find_in = [&](std::size_t record) -> std::optional<Change> {
    for (ByteReader in{read(records_[record])}; !in.done();) {
      if (const Change change = Changes::read(in); change.key == key) return change;
    }
    return std::nullopt;
  };
  const std::scoped_lock lock{mutex_};
  std::size_t end = count_until(commit);
  const std::size_t indexed = std::min(end, runs_.empty() ? 0 : runs_.back().end);
  if (end > indexed && linear_reads_ >= kReadsPerIndexing * (end - indexed)) {
    linear_reads_ = 0;
    index(end, read);
  } else {
    for (; end > indexed; --end) {
      ++linear_reads_;
      if (const auto change = find_in(end - 1)) return change;
    }
  }
  const std::uint32_t fingerprint = fingerprint_of(key);
  for (auto at = newest(fingerprint, end); at; at = newest(fingerprint, *at)) {
    if (const auto change = find_in(*at)) return change;
  }
  return std::nullopt;
}

void Log::append(Header header) {
  const std::scoped_lock lock{mutex_};
  const std::uint64_t commit = folded_ + headers_.size() + 1;
  for (const auto& [bucket, records] : header.buckets) bucket_logs_[bucket].add(commit, records);
  headers_.push_back(std::move(header));
}

std::shared_ptr<Log> Log::after(std::uint64_t folded) const {
  auto rest = std::make_shared<Log>(folded);
  std::unique_lock lock{mutex_};
  const auto later = std::span{headers_}.subspan(folded - folded_);
  std::vector<Header> headers(later.begin(), later.end());
  lock.unlock();
  for (Header& header : headers) rest->append(std::move(header));
  return rest;
}

std::uint64_t Log::newest() const {
  const std::scoped_lock lock{mutex_};
  return folded_ + headers_.size();
}

Backlog Log::backlog() const {
  const std::scoped_lock lock{mutex_};
  Backlog backlog;
  for (const Header& header : headers_) backlog.add(header);
  return backlog;
}

std::uint64_t Log::indexed() const {
  const std::scoped_lock lock{mutex_};
  std::uint64_t changes = 0;
  for (const auto& [bucket, bucket_log] : bucket_logs_) changes += bucket_log.indexed();
  return changes;
}

std::vector<Bucket> Log::buckets() const {
  const std::scoped_lock lock{mutex_};
  std::vector<Bucket> buckets;
  buckets.reserve(bucket_logs_.size());
  for (const auto& [bucket, bucket_log] : bucket_logs_) buckets.push_back(bucket);
  return buckets;
}

BucketLog* Log::bucket_log(Bucket bucket) {
  const std::scoped_lock lock{mutex_};
  const auto found = bucket_logs_.find(bucket);
  return found == bucket_logs_.end() ? nullptr : &found->second;
}

}  // namespace stillwell::detail::rocks
