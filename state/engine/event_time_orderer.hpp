#pragma once

#include <functional>
#include <vector>

#include "state/format/key_times.hpp"
#include "state/keyed/stale_keys.hpp"
#include "state/keyed/struct_array.hpp"
#include "state/stages/agenda.hpp"

namespace stillwell::detail {

/// The wall clock at the first call, advanced by the steady clock, so that setting the system clock
/// does not affect idle timeouts.
Time steady_wall_clock();

/// Runs before the stages. It buffers each key's rows until the key's watermark (its newest time
/// minus `max_delay`) reaches them, and releases them in time order. In a job with deadlines, the
/// stream clock moves that watermark too. It also rejects late, duplicate and far-future rows, and
/// flushes keys that have expired.
class EventTimeOrderer {
 public:
  /// Runs rows through the stages, and then flushes a key. The stages may add keys, which moves the
  /// per-key arrays, so no reference into those may be kept across a call.
  using Downstream = std::function<void(RowBatch&, const KeyFlush&)>;

  /// Adds its tables to the working state.
  EventTimeOrderer(const Context& context, Downstream downstream);

  /// Orders a batch. Returns the rows released since the last key flush that the batch caused,
  /// which are valid until the next call.
  const RowBatch& process(const RowBatch& batch);
  /// False if `process` is certain to reject none of the rows.
  bool may_reject(const RowBatch& batch);
  /// An upper bound on the times that the keys in memory have released.
  [[nodiscard]] Time latest() const { return latest_; }

  /// Resolves an ambiguous local time in a batch of at most one row, before `process`. Stores the
  /// row's time, or the time `shift` later, in `chosen` and points the batch at it. If the key's
  /// earlier rows do not decide between the two, rejects the row and empties the batch.
  void resolve_repeated_time(RowBatch& row, Duration shift, Time& chosen);

  /// Releases the key's buffered rows without waiting for its watermark, then flushes the stages.
  void flush_key(const KeyFlush& key_flush);

  /// Starts a drain of the reorder buffer by `process`, and decides on these keys' suspects in it.
  void begin_drain(std::span<const Slot> keys);
  /// These two are as in `KeyAccess`.
  void come_back(Slot slot, Time time, Time clock);
  KeyAccess::Arrival arrive(Slot slot, Time time, Time clock, bool checks_order);
  /// The key's newest time, or `kNoTime` if that is not known.
  [[nodiscard]] Time newest(Slot slot) const;

  /// Prefetches the rows of a key that will soon be flushed.
  void prefetch(Slot slot) const;

  /// Registers a key loaded from the store, whose stages have seen rows up to `clock`.
  void loaded(Slot slot, Time clock);
  /// Ensures that `take_idle` and `take_expired` will check the key.
  void watch(Slot slot);
  /// Returns the keys that have had no row for `idle_timeout`, and stops watching them.
  std::vector<Slot> take_idle();
  /// Returns the keys that have expired by the stream clock, and stops watching them.
  std::vector<Slot> take_expired();
  [[nodiscard]] bool may_have_expired() const;
  /// When the stream clock is `clock`, a key whose `mark` is before the result has expired.
  [[nodiscard]] Time expiry_limit(Time clock) const;

 private:
  /// A row from the input batch or from a row buffer.
  struct IncomingRow {
    Slot slot;
    std::uint32_t cause;
    Time time;
    /// The row as a `RowBuffer` stores it. Empty if the job does not buffer rows here.
    std::string_view bytes;
    std::uint32_t index = 0;
    /// The cells that the job reads as numbers, or empty if they must be parsed from `bytes`.
    std::span<const double> numbers{};
  };

  std::optional<Time> choose_repeated_time(const RowBatch& row, Duration shift);
  bool advance_in_order(const RowBatch& batch);
  void undo_advance(const RowBatch& batch, std::size_t rows);
  [[nodiscard]] std::string late_reason(Slot slot) const;
  [[nodiscard]] std::string repeat_reason(Slot slot) const;
  void find_number_columns(const RowBatch& batch);
  void take(IncomingRow& row, const RowBatch& batch);
  void settle_suspects(Slot slot, std::uint32_t cause);
  void check_expiry(const IncomingRow& row);
  void check_ahead(const IncomingRow& row);
  void admit_suspects(Slot slot, std::uint32_t cause, std::size_t confirmations);
  void reject_suspect(Slot slot, std::uint32_t cause, std::size_t i);
  void admit(const IncomingRow& row);
  void release_oldest(Slot slot, std::uint32_t cause);
  void release(const IncomingRow& row);
  void reject(const IncomingRow& row, const std::string& reason, bool is_late = false);
  RowBatch& released();
  void send_downstream(const KeyFlush& key_flush);
  void prefetch_ahead(const RowBatch& batch, std::size_t row);
  [[nodiscard]] std::string_view record_of(const IncomingRow& row) const;
  [[nodiscard]] KeyFlush expiry_at(const IncomingRow& row) const;
  [[nodiscard]] bool is_ahead(Time time, Time of) const;

  Context context_;
  const Job* job_;
  Downstream downstream_;
  StructArray<KeyTimes>* times_ = nullptr;
  StructArray<KeyInterval>* intervals_ = nullptr;
  Time latest_ = kNoTime;
  /// The `released` times that `advance_in_order` overwrote, for `undo_advance`.
  std::vector<Time> replaced_;
  RowBuffers* reorder_ = nullptr;
  /// Suspects: rows beyond `max_ahead`, in arrival order, that wait for later rows to confirm them.
  RowBuffers* suspects_ = nullptr;
  /// Set if the stream clock releases buffered rows.
  std::optional<Agenda> agenda_;
  /// How far the current row has moved its own key's watermark.
  Time watermark_ = kNoTime;
  std::span<const Slot> draining_;
  StaleKeys expiring_;
  StaleKeys idle_;

  // The rows bound for the stages: copied into `released_`, or listed by their index in `input_`.
  const RowBatch* input_ = nullptr;
  std::vector<std::uint32_t> passing_;
  OwnedRowBatch released_;
  RowOriginCounter origins_{RowOrigin::kOrder};
  RowBatch batch_;
  Buffer bytes_;
  std::vector<const double*> number_columns_;
  std::vector<double> numbers_;
};

}  // namespace stillwell::detail
