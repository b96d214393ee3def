#include "state/engine/key_resolver.hpp"

#include <numeric>

#include "core/data/checksum.hpp"
#include "state/format/layout.hpp"

namespace stillwell::detail {
namespace {

/// As `KeyedTables::hash`.
std::uint32_t key_hash(std::string_view key) { return static_cast<std::uint32_t>(hash_bytes(key)); }
std::uint32_t key_hash(std::int64_t key) { return key_hash(std::to_string(key)); }

}  // namespace

KeyResolver::KeyResolver(const Job& job, const Plan& plan, WorkingState& working, KeyCache& cache)
    : job_(&job),
      plan_(&plan),
      working_(&working),
      cache_(&cache),
      own_(plan, working.schemas, 0, 0, OwnedRowBatch::Records::Borrowed) {
  for (const Plan::StagePlan& planned : plan.stages) {
    if (!plan.key.empty() || !clock_columns_.empty()) return;
    std::ranges::copy_if(planned.by, std::back_inserter(clock_columns_),
                         [&](std::size_t column) { return column < plan.input_columns; });
  }
}

RowBatch& KeyResolver::resolve(const InputBatch& rows, std::size_t begin, std::size_t count) {
  if (row_indices_.size() < begin + count) {
    row_indices_.resize(begin + count);
    std::iota(row_indices_.begin(), row_indices_.end(), 0);
  }
  const TypedRows& typed = *rows.typed;
  find_slots(typed.keys, begin, count);
  cache_->fetch(created_, count);
  batch_.size = count;
  batch_.slots = slots_.data();
  batch_.causes = row_indices_.data() + begin;
  batch_.times = plan_->time ? typed.times + begin : nullptr;
  batch_.clocks = nullptr;
  add_columns(typed, begin, count);
  if (plan_->whole_rows) add_records(rows, begin, count);
  if (batch_.times != nullptr) advance_clock(count);
  if (!working_->owned) return batch_;
  own_.clear();
  own_.append(batch_, own_rows_);
  own_.view(batch_);
  working_->progress.counters.rows_skipped += count - batch_.size;
  return batch_;
}

StreamClock::KeyId KeyResolver::stage_key(std::size_t row) const {
  if (clock_columns_.empty()) return 0;
  std::string key;
  for (const std::size_t column : clock_columns_) {
    key += text_of(batch_.columns[column].cell(row)) + '\0';
  }
  return key_hash(key);
}

// Each part of a split job follows the whole stream's clock.
void KeyResolver::advance_clock(std::size_t count) {
  StreamClock& clock = working_->progress.clock;
  if (!plan_->follows_clock) {
    StreamClock local = clock;
    for (const Time time : std::span{batch_.times, count}) local.observe(time);
    clock = local;
    return;
  }
  clocks_.resize(count);
  if (plan_->key.empty() || !working_->owned) {
    hashes_.resize(count);
    const bool has_job_key = !plan_->key.empty();
    for (std::size_t row = 0; row < count; ++row) {
      hashes_[row] = has_job_key ? working_->tables.hash(slots_[row]) : stage_key(row);
    }
  }
  const bool has_keys = !plan_->key.empty() || !clock_columns_.empty();
  for (std::size_t row = 0; row < count; ++row) {
    const StreamClock::KeyId key = hashes_[row];
    const Time time = batch_.times[row];
    if (!job_->max_ahead || !clock.is_suspect(key, time, *job_->max_ahead)) {
      has_keys ? clock.observe(key, time) : clock.observe(time);
    }
    clocks_[row] = clock.reading(plan_->has_other_keys);
  }
  if (job_->ttl) batch_.clocks = clocks_.data();
}

void KeyResolver::find_slots(const Keys& keys, std::size_t begin, std::size_t count) {
  KeyedTables& tables = working_->tables;
  const std::optional<ShardSet>& owned = working_->owned;
  if (slots_.size() < count) slots_.resize(count);
  created_.clear();
  own_rows_.clear();
  std::visit(
      [&]<class T>(const T& all) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          const std::string_view only;  // A job without keys has one empty key.
          if (owned && !owned->test(shard_of(only))) return;
          tables.find_slots(std::span{&only, 1}, slots_.data(), created_);
          if (plan_->has_other_keys) std::ranges::fill(slots_, Slot{slots_.front()});
          if (owned) own_rows_.assign(row_indices_.data(), row_indices_.data() + count);
        } else if (owned) {
          find_own_slots(all.subspan(begin, count), *owned);
        } else {
          tables.find_slots(all.subspan(begin, count), slots_.data(), created_);
        }
      },
      keys);
}

template <class Key>
void KeyResolver::find_own_slots(std::span<const Key> keys, const ShardSet& owned) {
  std::vector<Key> own;
  hashes_.clear();
  for (std::uint32_t row = 0; row < keys.size(); ++row) {
    if (!owned[hashes_.emplace_back(key_hash(keys[row])) % kShards]) continue;
    own_rows_.push_back(row);
    own.push_back(keys[row]);
  }
  working_->tables.find_slots(std::span<const Key>{own}, slots_.data(), created_);
  for (std::size_t i = own.size(); i-- > 0;) slots_[own_rows_[i]] = slots_[i];
}

[[gnu::flatten]] void KeyResolver::add_records(const InputBatch& rows, std::size_t begin,
                                               std::size_t count) {
  Buffer bytes = std::move(record_bytes_);  // A local buffer's size can stay in a register.
  bytes.clear();
  record_ends_.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    rows.write_record(bytes, begin + i, working_->progress.sequence + i);
    record_ends_[i] = bytes.size();
  }
  records_.resize(count);
  for (std::size_t i = 0, start = 0; i < count; start = record_ends_[i++]) {
    records_[i] = {bytes.view().data() + start, record_ends_[i] - start};
  }
  record_bytes_ = std::move(bytes);
  batch_.records = records_.data();
}

void KeyResolver::add_columns(const TypedRows& typed, std::size_t begin, std::size_t count) {
  batch_.columns.resize(plan_->input_columns);
  for (std::size_t i = 0; i < plan_->reads.size(); ++i) {
    const Plan::Read& read = plan_->reads[i];
    if (read.number_column) {
      batch_.columns[*read.number_column] = {std::span{typed.numbers[i] + begin, count}};
    }
    if (read.cell_column) batch_.columns[*read.cell_column] = typed.cells[i].slice(begin, count);
    if (read.value_column) batch_.columns[*read.value_column] = typed.values[i].slice(begin, count);
    if (read.label_column) batch_.columns[*read.label_column] = typed.labels[i].slice(begin, count);
  }
}

}  // namespace stillwell::detail
