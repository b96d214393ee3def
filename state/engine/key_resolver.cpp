#include "state/engine/key_resolver.hpp"

#include <numeric>

#include "state/format/layout.hpp"

namespace stillwell::detail {
namespace {

std::uint32_t shard_for(std::string_view key) { return shard_of(key); }
std::uint32_t shard_for(std::int64_t key) { return shard_of(std::to_string(key)); }

}  // namespace

KeyResolver::KeyResolver(const Job& job, const Plan& plan, WorkingState& working, KeyCache& cache)
    : job_(&job),
      plan_(&plan),
      working_(&working),
      cache_(&cache),
      own_(plan, working.schemas, 0, 0, OwnedRowBatch::Records::Borrowed) {
  for (std::size_t i = 0; i < plan.input_columns; ++i)
    scalar_columns_.emplace_back(plan.columns[i]);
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
  if (batch_.times != nullptr && !job_->ttl) {  // With a ttl, the clock advances row by row.
    StreamClock clock = working_->progress.clock;
    for (const Time time : std::span{batch_.times, count}) clock.advance(time);
    working_->progress.clock = clock;
  }
  if (!working_->owned) return batch_;

  // Each part of a split job tracks the whole stream's clock, unless `max_ahead` must vet the rows.
  if (job_->ttl && !job_->max_ahead) {
    clocks_.clear();
    for (const Time time : std::span{batch_.times, count}) {
      working_->progress.clock.advance(time);
      clocks_.push_back(working_->progress.clock.now);
    }
    batch_.clocks = clocks_.data();
  }
  own_.clear();
  own_.append(batch_, own_rows_);
  own_.view(batch_);
  working_->progress.counters.rows_skipped += count - batch_.size;
  return batch_;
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
          const std::string_view only;  // A job without keys has one empty key, in slot 0.
          if (owned && !owned->test(shard_of(only))) return;
          tables.find_slots(std::span{&only, 1}, slots_.data(), created_);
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
  for (std::uint32_t row = 0; row < keys.size(); ++row) {
    if (!owned[shard_for(keys[row])]) continue;
    own_rows_.push_back(row);
    own.push_back(keys[row]);
  }
  working_->tables.find_slots(std::span<const Key>{own}, slots_.data(), created_);
  for (std::size_t i = own.size(); i-- > 0;) slots_[own_rows_[i]] = slots_[i];
}

void KeyResolver::add_records(const InputBatch& rows, std::size_t begin, std::size_t count) {
  record_bytes_.clear();
  record_ends_.clear();
  for (std::size_t i = 0; i < count; ++i) {
    rows.write_record(record_bytes_, begin + i, working_->progress.sequence + i);
    record_ends_.push_back(record_bytes_.size());
  }
  records_.clear();
  for (std::size_t i = 0, start = 0; i < count; start = record_ends_[i++]) {
    records_.push_back(record_bytes_.view().substr(start, record_ends_[i] - start));
  }
  batch_.records = records_.data();
}

void KeyResolver::add_columns(const TypedRows& typed, std::size_t begin, std::size_t count) {
  batch_.columns.resize(plan_->input_columns);
  for (std::size_t i = 0; i < plan_->reads.size(); ++i) {
    const Plan::Read& read = plan_->reads[i];
    if (read.number_column) {
      batch_.columns[*read.number_column] = {std::span{typed.numbers[i] + begin, count}};
    }
    if (!read.scalar_column) continue;
    const std::size_t column_index = *read.scalar_column;
    for (const std::size_t each : {column_index, column_index + 1}) {
      scalar_columns_[each].resize(count);
      batch_.columns[each] = scalar_columns_[each].view();
    }
    auto* number = static_cast<double*>(scalar_columns_[column_index].at(0));
    auto* text = static_cast<std::string_view*>(scalar_columns_[column_index + 1].at(0));
    for (const Scalar& scalar : std::span{typed.scalars[i] + begin, count}) {
      *number++ = scalar.number;
      *text++ = scalar.text;
    }
  }
}

}  // namespace stillwell::detail
