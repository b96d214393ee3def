#pragma once

#include <functional>
#include <queue>
#include <span>
#include <utility>
#include <vector>

#include "state/format/key_times.hpp"
#include "state/keyed/cold_deadlines.hpp"
#include "state/keyed/key_cache.hpp"
#include "state/keyed/struct_array.hpp"

namespace stillwell::detail {

/// The movements of event time during one slice of input rows. Each input row is a *tick*, after
/// which every `Agenda` fires what has become due.
struct Ticks {
  static constexpr Slot kNoKey = ~Slot{0};

  /// What a row says about its own key.
  struct Row {
    Slot slot = kNoKey;
    /// How far the key's own rows have moved its watermark.
    Time watermark = kNoTime;
    Duration behind{};
  };

  /// The cause of the first tick.
  std::uint32_t first = 0;
  /// The stream clock after each row.
  std::span<const Time> clocks;
  /// The latest of them.
  Time horizon = kNoTime;
  std::vector<Row> rows;
  /// The sequence number of the input row that follows the first tick.
  std::uint64_t sequence = 0;
  /// The keys that are due by the last tick unless they get a row, each with its `behind`.
  std::vector<std::pair<Slot, Duration>> due;
  /// If set, the only tick makes all of the `due` keys' entries due in this one buffer.
  const RowBuffers* drained = nullptr;
  /// The latest clock or key time, and whether a row has changed how far its key is behind.
  Time reach = kNoTime;
  bool has_lag_change = false;
  /// Whether none of the timers that existed before the slice can be due in it.
  bool is_quiet = false;
  /// The stages may run the ticks before this cause. The later ones wait for a key flush.
  std::uint32_t until = 0;

  [[nodiscard]] std::uint32_t end() const {
    return first + static_cast<std::uint32_t>(rows.size());
  }
};

/// Keeps the stream clock at which each key next has something due, and finds the keys whose turn
/// has come, in memory or not. Moving the clock costs nothing for the other keys.
class Deadlines {
 public:
  /// Adds its table to the working state, if the plan has deadlines.
  Deadlines(const Job& job, const Plan& plan, WorkingState& working, KeyCache& cache);

  /// Registers a function that gives a key's earliest deadline in one place, or `kNoTime`.
  void add_source(std::function<Time(Slot)> deadline) { sources_.push_back(std::move(deadline)); }
  /// Call after recovery. Recomputes the stored deadlines if the job has changed.
  void start();

  /// Starts ticks for the causes from `first`, and returns the keys that will be due, all loaded.
  std::span<const Slot> begin(std::uint32_t first, std::span<const Time> clocks,
                              std::uint64_t sequence);
  /// Starts a single tick that empties one buffer of these keys, in order of time.
  void begin_drain(const RowBuffers& buffers, std::span<const Slot> keys);
  /// Ends the ticks, and recomputes the deadlines of the keys that have changed.
  void settle();
  /// Ends the ticks after an undo, which has restored these keys.
  void abandon(std::span<const Slot> restored);

  [[nodiscard]] Ticks& ticks() { return ticks_; }
  /// The sequence number for a row that is emitted after this cause.
  [[nodiscard]] std::uint64_t sequence_after(std::uint32_t cause) const {
    return ticks_.rows.empty() ? working_->progress.sequence
                               : ticks_.sequence + (cause - ticks_.first);
  }
  [[nodiscard]] Time clock_at(std::uint32_t cause) const {
    if (ticks_.rows.empty() || ticks_.drained != nullptr) return working_->progress.clock.now;
    return ticks_.clocks[cause - ticks_.first];
  }
  /// Whether some key may be due by this time.
  [[nodiscard]] bool may_be_due(Time clock) const;

  /// Records an input row. `newest` is its key's newest time.
  void note_row(std::uint32_t cause, Slot slot, Time newest, Time watermark) {
    Duration behind = distance(newest, ticks_.clocks[cause - ticks_.first]);
    if (behind <= level_) behind = {};
    ticks_.rows[cause - ticks_.first] = {slot, watermark, behind};
    ticks_.reach = std::max(ticks_.reach, newest);
    if (behind != this->behind(slot) || plan_->is_row_at_a_time) [[unlikely]] {
      ticks_.has_lag_change = true;
      (*keys_)[slot].behind = behind;
      note_changed(slot);
    }
  }
  /// Call once all of the slice's rows are recorded.
  void end_rows() {
    ticks_.is_quiet = !ticks_.rows.empty() && ticks_.due.empty() && !ticks_.has_lag_change &&
                      (queue_.empty() || queue_.top().first > ticks_.reach);
  }
  [[nodiscard]] Duration behind(Slot slot) const { return (*keys_)[slot].behind; }
  [[nodiscard]] Time due(Slot slot) const { return (*keys_)[slot].due; }
  void set_behind(Slot slot, Duration behind) {
    if (std::exchange((*keys_)[slot].behind, behind) != behind) note_changed(slot);
  }
  /// Notes that a key's deadline may have changed.
  void note_changed(Slot slot) {
    if (keys_ == nullptr) return;
    is_changed_.make_room(slot);
    if (is_changed_.insert(slot)) changed_.push_back(slot);
  }

  /// The stream clock at which a key's watermark reaches `deadline`.
  [[nodiscard]] Time due_at(Time deadline, Duration behind) const {
    return later(later(deadline, delay_), behind);
  }

  /// Registers a key loaded from the store, whose newest time is `newest`, if that is known.
  void loaded(Slot slot, Time newest);
  /// Call when an edit has changed stored keys of this shard.
  void invalidate(std::uint32_t shard) { cold_.invalidate(shard); }

 private:
  using Entry = std::pair<Time, Slot>;

  void load_due_keys(Time clock);
  void recompute(Slot slot);
  void enqueue(Slot slot);

  const Plan* plan_;
  WorkingState* working_;
  KeyCache* cache_;
  /// Describes all that a key's deadline depends on, besides its timers and rows.
  std::string rules_;
  Duration delay_;
  /// A key that is no further behind than this counts as level with the clock. With several keys it
  /// is `max_delay`, so that the rows of different keys are released in order of time.
  Duration level_;
  StructArray<KeyDeadline>* keys_ = nullptr;
  std::vector<std::function<Time(Slot)>> sources_;

  /// A key is queued under a time that is not after its deadline, so a deadline that only moves
  /// later costs nothing. `queued_` has that time, and makes any other entry of the key stale.
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue_;
  LargeVector<Time> queued_;
  ColdDeadlines cold_;

  Ticks ticks_;
  std::vector<Slot> due_;
  SlotSet is_changed_;
  std::vector<Slot> changed_;
};

}  // namespace stillwell::detail
