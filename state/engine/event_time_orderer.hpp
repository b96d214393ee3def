#pragma once

#include <functional>
#include <span>
#include <vector>

#include "state/engine/stage_runner.hpp"
#include "state/format/key_times.hpp"
#include "state/keyed/stale_keys.hpp"
#include "state/keyed/struct_array.hpp"

namespace stillwell::detail {

/// What stands before the stages: it puts each key's rows in order, refuses those whose times are
/// wrong, and ends the stretch of a key that has expired.
class EventTimeOrderer {
 public:
  /// Takes rows through the stages, and then closes a key.
  using Downstream = std::function<void(RowBatch&, const KeyFlush&)>;

  /// Adds its tables to the working state.
  EventTimeOrderer(const Context& context, Downstream downstream);

  /// Only for a plan that `watches_keys`. Returns the rows that were released after the last key
  /// that it closed, which are valid until the next call.
  const RowBatch& take(const RowBatch& batch);
  /// The stream's clock at each row of the last `take`, or null in a job that has no use for it.
  [[nodiscard]] const Time* clocks() const { return clocks_.empty() ? nullptr : clocks_.data(); }
  /// False if `take` will surely refuse none of the rows.
  bool may_refuse(const RowBatch& batch);
  /// No key in memory has released a later row.
  [[nodiscard]] Time latest() const { return latest_; }

  /// For a flow of at most one row, before `take`. Chooses between its time and the one `shift`
  /// later, which the zone's clocks showed alike, and points the flow to that in `chosen`. If the
  /// key's earlier rows do not settle it, refuses the row and empties the flow.
  void settle_repeated_time(RowBatch& row, Duration shift, Time& chosen);

  /// Releases the key's rows, and has the stages do so too.
  void flush_key(const KeyFlush& key_flush);

  /// A hint that the key will soon be closed.
  void fetch(Slot slot) const;

  /// A key has come into memory, and its stages' states have seen rows up to `clock`.
  void loaded(Slot slot, Time clock);
  /// Makes sure that `take_idle` and `take_expired` will look at the key.
  void watch(Slot slot);
  /// The keys that have been quiet for `idle_timeout`.
  std::vector<Slot> take_idle();
  /// The keys that the stream's clock has left behind.
  std::vector<Slot> take_expired();
  [[nodiscard]] bool may_have_expired() const;
  /// At this time of the stream, a key with an earlier mark has expired.
  [[nodiscard]] Time expiry_limit(Time clock) const;

 private:
  /// A row: from the input, or else held.
  struct IncomingRow {
    Slot slot;
    std::uint32_t cause;
    Time time;
    /// As a hold keeps it. Empty where the gate holds no rows.
    std::string_view bytes;
    std::uint32_t index = 0;
  };

  std::optional<Time> choose_repeated_time(const RowBatch& row, Duration shift);
  bool advance_in_order(const RowBatch& batch);
  void undo_advance(const RowBatch& batch, std::size_t rows);
  [[nodiscard]] std::string late_reason(Slot slot) const;
  void check_expiry(const IncomingRow& row);
  void screen(const IncomingRow& row);
  void settle_suspects(Slot slot, std::uint32_t cause, std::size_t witnesses);
  void reject_suspect(Slot slot, std::uint32_t cause, std::size_t i);
  void admit(const IncomingRow& row);
  void release_oldest(Slot slot, std::uint32_t cause);
  void release(const IncomingRow& row);
  void reject(const IncomingRow& row, const std::string& reason, bool is_late = false);
  RowBatch& released();
  void send_downstream(const KeyFlush& key_flush);
  void fetch_ahead(const RowBatch& batch, std::size_t row);
  [[nodiscard]] std::string_view record_of(const IncomingRow& row) const;
  [[nodiscard]] KeyFlush expiry_at(const IncomingRow& row) const;
  [[nodiscard]] bool is_ahead(Time time, Time of) const;

  Context context_;
  const Job* job_;
  Downstream downstream_;
  StructArray<KeyTimes>* times_ = nullptr;
  StructArray<KeyInterval>* intervals_ = nullptr;
  Time latest_ = kNoTime;
  /// What `advance_in_order` has replaced.
  std::vector<Time> replaced_;
  RowBuffers* reorder_ = nullptr;
  /// Rows past `max_ahead`, in order of arrival, which wait to be confirmed.
  RowBuffers* suspects_ = nullptr;
  StaleKeys expiring_;
  StaleKeys quiet_;
  std::vector<Time> clocks_;

  // The rows that are on their way to the stages: in `released_`, or by their index in `input_`.
  const RowBatch* input_ = nullptr;
  std::vector<std::uint32_t> passing_;
  OwnedRowBatch released_;
  RowOriginCounter origins_{RowOrigin::kOrder};
  RowBatch batch_;
  Buffer bytes_;
};

}  // namespace stillwell::detail
