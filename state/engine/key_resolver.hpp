#pragma once

#include <span>
#include <vector>

#include "state/keyed/key_cache.hpp"
#include "state/rows/input_batch.hpp"
#include "state/rows/row_batch.hpp"

namespace stillwell::detail {

/// Converts input rows to a `RowBatch`, assigning each key a slot and loading cold keys.
class KeyResolver {
 public:
  KeyResolver(const Job& job, const Plan& plan, WorkingState& working, KeyCache& cache);

  /// The first row gets the next sequence number. Rows of shards that the store does not own are
  /// counted and skipped. The result is valid until the next call.
  RowBatch& resolve(const InputBatch& rows, std::size_t begin, std::size_t count);
  /// The keys that the last `resolve` created.
  [[nodiscard]] std::span<const Slot> created() const { return created_; }

  /// The stream clock after each row of the last `resolve`, skipped or not. It is empty if the job
  /// does not follow the clock.
  [[nodiscard]] std::span<const Time> clocks() const { return clocks_; }

 private:
  void advance_clock(std::size_t count);
  [[nodiscard]] StreamClock::KeyId stage_key(std::size_t row) const;
  void find_slots(const Keys& keys, std::size_t begin, std::size_t count);
  void add_columns(const TypedRows& typed, std::size_t begin, std::size_t count);
  void add_records(const InputBatch& rows, std::size_t begin, std::size_t count);
  template <class Key>
  void find_own_slots(std::span<const Key> keys, const ShardSet& owned);

  const Job* job_;
  const Plan* plan_;
  WorkingState* working_;
  KeyCache* cache_;

  RowBatch batch_;
  std::vector<Slot> slots_;
  std::vector<Slot> created_;
  std::vector<std::uint32_t> row_indices_;
  /// In a job with no key: the input columns of the first stage that has one, for the clock.
  std::vector<std::size_t> clock_columns_;
  Buffer record_bytes_;
  std::vector<std::size_t> record_ends_;
  std::vector<std::string_view> records_;
  /// If the store owns only some shards, the rows that belong to those shards.
  std::vector<std::uint32_t> own_rows_;
  /// The hash of each row's key, for the clock.
  std::vector<StreamClock::KeyId> hashes_;
  std::vector<Time> clocks_;
  OwnedRowBatch own_;
};

}  // namespace stillwell::detail
