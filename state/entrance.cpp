#include "state/entrance.hpp"

#include <numeric>

#include "state/layout.hpp"

namespace stillwell::detail {
namespace {

std::uint32_t shard_for(std::string_view key) { return shard_of(key); }
std::uint32_t shard_for(std::int64_t key) { return shard_of(std::to_string(key)); }

}  // namespace

Entrance::Entrance(const Job& job, const Plan& plan, Working& working, Residence& residence)
    : job_(&job),
      plan_(&plan),
      working_(&working),
      residence_(&residence),
      own_(plan, working.shapes, 0, 0, FlowBuffer::Records::Borrowed) {
  for (std::size_t lane = 0; lane < plan.read_lanes; ++lane) {
    scalar_lanes_.emplace_back(plan.lanes[lane]);
  }
}

Flow& Entrance::enter(const Arrivals& rows, std::size_t begin, std::size_t count) {
  if (counting_.size() < begin + count) {
    counting_.resize(begin + count);
    std::iota(counting_.begin(), counting_.end(), 0);
  }
  const TypedRows& typed = *rows.typed;
  find_slots(typed.keys, begin, count);
  residence_->fetch(created_, count);
  flow_.size = count;
  flow_.slots = slots_.data();
  flow_.causes = counting_.data() + begin;
  flow_.times = plan_->time ? typed.times + begin : nullptr;
  flow_.clocks = nullptr;
  add_lanes(typed, begin, count);
  if (plan_->whole_rows) add_records(rows, begin, count);
  if (flow_.times != nullptr && !job_->ttl) {  // With a ttl, each row needs the clock as it was.
    StreamClock clock = working_->progress.clock;
    for (const Time time : std::span{flow_.times, count}) clock.advance(time);
    working_->progress.clock = clock;
  }
  if (!working_->owned) return flow_;

  // Every part of a split job keeps the whole stream's clock, unless a suspect might move it.
  if (job_->ttl && !job_->max_ahead) {
    clocks_.clear();
    for (const Time time : std::span{flow_.times, count}) {
      working_->progress.clock.advance(time);
      clocks_.push_back(working_->progress.clock.now);
    }
    flow_.clocks = clocks_.data();
  }
  own_.clear();
  own_.append(flow_, own_rows_);
  own_.view(flow_);
  working_->progress.skipped += count - flow_.size;
  return flow_;
}

void Entrance::find_slots(const Keys& keys, std::size_t begin, std::size_t count) {
  Tables& tables = working_->tables;
  const std::optional<ShardSet>& owned = working_->owned;
  if (slots_.size() < count) slots_.resize(count);
  created_.clear();
  own_rows_.clear();
  std::visit(
      [&]<class T>(const T& all) {
        if constexpr (std::is_same_v<T, std::monostate>) {
          const std::string_view only;  // It has slot 0.
          if (owned && !owned->test(shard_of(only))) return;
          tables.find_slots(std::span{&only, 1}, slots_.data(), created_);
          if (owned) own_rows_.assign(counting_.data(), counting_.data() + count);
        } else if (owned) {
          find_own_slots(all.subspan(begin, count), *owned);
        } else {
          tables.find_slots(all.subspan(begin, count), slots_.data(), created_);
        }
      },
      keys);
}

template <class Key>
void Entrance::find_own_slots(std::span<const Key> keys, const ShardSet& owned) {
  std::vector<Key> own;
  for (std::uint32_t row = 0; row < keys.size(); ++row) {
    if (!owned[shard_for(keys[row])]) continue;
    own_rows_.push_back(row);
    own.push_back(keys[row]);
  }
  working_->tables.find_slots(std::span<const Key>{own}, slots_.data(), created_);
  for (std::size_t i = own.size(); i-- > 0;) slots_[own_rows_[i]] = slots_[i];
}

void Entrance::add_records(const Arrivals& rows, std::size_t begin, std::size_t count) {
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
  flow_.records = records_.data();
}

void Entrance::add_lanes(const TypedRows& typed, std::size_t begin, std::size_t count) {
  flow_.lanes.resize(plan_->read_lanes);
  for (std::size_t i = 0; i < plan_->reads.size(); ++i) {
    const Plan::Read& read = plan_->reads[i];
    if (read.number_lane) {
      flow_.lanes[*read.number_lane] = {std::span{typed.numbers[i] + begin, count}};
    }
    if (!read.scalar_lane) continue;
    const std::size_t lane = *read.scalar_lane;
    for (const std::size_t each : {lane, lane + 1}) {
      scalar_lanes_[each].resize(count);
      flow_.lanes[each] = scalar_lanes_[each].view();
    }
    auto* number = static_cast<double*>(scalar_lanes_[lane].at(0));
    auto* text = static_cast<std::string_view*>(scalar_lanes_[lane + 1].at(0));
    for (const Scalar& scalar : std::span{typed.scalars[i] + begin, count}) {
      *number++ = scalar.number;
      *text++ = scalar.text;
    }
  }
}

}  // namespace stillwell::detail
