#include "state/engine/router.hpp"

#include <algorithm>
#include <utility>

#include "core/os/resources.hpp"

namespace stillwell::detail {
namespace {

std::size_t most_workers() { return std::min<std::size_t>(usable_cpus(), WorkerCount::kMost); }

}  // namespace

Router::Router(const Job& job, const KeyedTables& tables)
    : tables_(&tables), has_keys_(!job.key.empty()) {
  rescale(job.workers.value_or(static_cast<std::int64_t>(most_workers())));
  shards_moved_ = 0;
  apply_assignment();
}

Rescaled Router::rescale(WorkerCount count) {
  const std::scoped_lock lock{mutex_};
  is_automatic_ = !count.fixed();
  return resize(count.fixed().value_or(std::min(wanted_.workers, most_workers())));
}

Rescaled Router::resize(std::size_t count) {
  Assignment next = wanted_;
  next.resize(count, loads_);
  if (count != wanted_.workers) hot_key_.reset();
  return assign(next);
}

Rescaled Router::assign(const Assignment& next) {
  Rescaled change{wanted_.workers, next.workers};
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    if (next.owners[shard] == wanted_.owners[shard]) continue;
    ++change.shards_moved;
    change.load_moved += loads_[shard];
  }
  shards_moved_ += change.shards_moved;
  wanted_ = next;
  has_changed_ = true;
  return change;
}

void Router::apply_assignment() {
  {
    const std::scoped_lock lock{mutex_};
    has_changed_ = false;
    active_ = wanted_;
  }
  if (threads_.size() != active_.workers) threads_.resize(active_.workers);
}

double Router::load_of(std::uint32_t shard) const {
  return (windows_ == 0 ? early_loads_ : loads_)[shard];
}

WorkerReport Router::report() const {
  const std::scoped_lock lock{mutex_};
  WorkerReport report{std::vector<WorkerReport::Worker>(wanted_.workers), is_automatic_,
                      shards_moved_, parallel_rows_, hot_key_};
  report.parallel_seconds = std::chrono::duration<double>{threads_.task_time()}.count();
  report.caller_seconds = std::chrono::duration<double>{threads_.wait_time()}.count();
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    WorkerReport::Worker& worker = report.workers[wanted_.owners[shard]];
    ++worker.shards;
    worker.load += load_of(shard);
  }
  return report;
}

Value Router::shards() const {
  Value::List workers;
  Value::List loads;
  const std::scoped_lock lock{mutex_};
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    workers.emplace_back(wanted_.owners[shard]);
    loads.emplace_back(load_of(shard));
  }
  return Value::object({{"worker", workers}, {"load", loads}});
}

void Router::find_workers(std::span<const Slot> slots, std::uint8_t* workers) const {
  const std::span<const std::uint32_t> hashes = tables_->hashes();
  for (const Slot slot : slots) *workers++ = active_.owners[hashes[slot] % kShards];
}

void Router::note_rows(std::span<const Slot> slots, bool were_parallel) {
  // Sample batches when stages are cheap. A prime period is unlikely to alias with the input.
  constexpr std::uint64_t kOneBatchIn = 31;
  constexpr std::size_t kSmallBatch = 256;
  constexpr std::size_t kLeastWindow = 16'384;
  constexpr std::size_t kWindowPerWorker = 1024;
  if (were_parallel) parallel_rows_ += slots.size();
  const bool samples = !were_parallel && windows_ > 0 && slots.size() > kSmallBatch;
  if (samples && ++batches_ % kOneBatchIn != 0) return;
  slots = slots.first(std::min(slots.size(), kLeastWindow / 2));
  for (const Slot slot : slots) {
    Tally& tally = tallies_[tables_->shard(slot)];
    ++tally.rows;
    tally.leader = tally.votes == 0 ? slot : tally.leader;
    tally.votes += (2 * static_cast<std::uint32_t>(tally.leader == slot)) - 1;
  }
  counted_ += slots.size();
  if (counted_ >= std::max(kLeastWindow, kWindowPerWorker * active_.workers)) end_window();
  if (windows_ > 0 || counted_ == 0) return;
  const std::scoped_lock lock{mutex_};
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    early_loads_[shard] = tallies_[shard].rows / static_cast<double>(counted_);
  }
}

void Router::end_window() {
  constexpr double kLeastWeight = 0.25;
  const double weight = std::max(kLeastWeight, 1 / static_cast<double>(++windows_));
  std::optional<WorkerReport::HotKey> hot_key = find_hot_key();
  const std::scoped_lock lock{mutex_};
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    const double share = std::exchange(tallies_[shard], {}).rows / static_cast<double>(counted_);
    loads_[shard] += weight * (share - loads_[shard]);
  }
  counted_ = 0;
  hot_key_ = std::move(hot_key);
  Assignment next = wanted_;
  next.balance(loads_);
  assign(next);
}

// Votes are a lower bound on the leader's rows, and a tight one if the key dominates its shard.
std::optional<WorkerReport::HotKey> Router::find_hot_key() const {
  constexpr double kMargin = 1.1;
  const Tally& top = *std::ranges::max_element(tallies_, {}, &Tally::votes);
  const double load = top.votes / static_cast<double>(counted_);
  if (!has_keys_ || load * static_cast<double>(active_.workers) <= kMargin ||
      !tables_->index().is_used(top.leader) || &tallies_[tables_->shard(top.leader)] != &top) {
    return std::nullopt;
  }
  return WorkerReport::HotKey{tables_->key(top.leader), load};
}

void Router::autoscale(Duration waited) {
  constexpr std::chrono::milliseconds kPeriod{200};
  constexpr double kGrowAbove = 0.8;
  constexpr double kShrinkBelow = 0.6;
  waited_ += waited;
  const auto now = Clock::now();
  if (now - period_start_ < kPeriod) return;
  const std::chrono::duration<double> span = now - std::exchange(period_start_, now);
  const double busy = 1 - (std::exchange(waited_, {}) / span);

  const std::scoped_lock lock{mutex_};
  const std::size_t count = wanted_.workers;
  if (!is_automatic_) return;
  if (busy > kGrowAbove) {
    resize(std::min(2 * count, most_workers()));
  } else if (count > 1 &&
             busy * static_cast<double>(count) < kShrinkBelow * static_cast<double>(count - 1)) {
    resize(count - 1);
  }
}

}  // namespace stillwell::detail
