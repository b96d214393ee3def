#pragma once

#include <functional>
#include <vector>

#include "state/stages/context.hpp"
#include "state/stages/deadlines.hpp"

namespace stillwell::detail {

/// Fires the entries of one buffer, timers or rows, as the keys' watermarks reach their times.
///
/// Its owner walks through a slice's ticks as it handles the rows, so the result is that of
/// handling one input row at a time. After each tick, the row's own key fires first. The other keys
/// follow in order of time, then of the entries' sequence numbers, then of the keys' texts.
class Agenda {
 public:
  /// Must handle and remove the key's earliest entry, or move it later. `count` is how many of the
  /// key's entries this cause has already fired.
  using Fire = std::function<void(Slot, std::uint32_t cause, std::int64_t count)>;

  Agenda(const Context& context, const RowBuffers& buffers, Fire fire);

  /// The watermark at which the key's earliest entry is due: its time, or later if earlier stages
  /// hold older rows. `kNoTime` if it has none, or if that is not known yet.
  [[nodiscard]] Time deadline(Slot slot) const;

  /// Runs the ticks before this cause. Call it before each row, and before any other method.
  void tick_until(std::uint32_t cause) {
    if (attempt_ != context_.attempt->number) begin();
    const std::uint32_t end = std::min(cause, end_);
    if (is_quiet_) {
      next_ = end;
    } else {
      run_ticks(end);
    }
  }
  /// Whether the ticks do nothing until an entry changes.
  [[nodiscard]] bool is_quiet() const { return is_quiet_; }
  /// Call after changing a key's earliest entry.
  void changed(Slot slot);
  /// Makes a stage's own key lag the clock as much as the job's key of its latest row does.
  void follow(Slot slot, Slot owner, std::uint32_t cause);
  /// Fires a key's entries up to a watermark.
  void fire_until(Slot slot, Time watermark, std::uint32_t cause);

 private:
  /// What is known of a key as of the current tick. It is valid during one attempt.
  struct Key {
    std::uint64_t attempt = 0;
    Time deadline = kNoTime;
    Duration behind{};
    /// The time under which it is in `waiting_`.
    Time queued = kNoTime;
  };

  struct Ready {
    Time deadline;
    std::uint64_t sequence;
    Slot slot;
    std::int64_t count;
  };

  Key& key(Slot slot) {
    if (slot >= keys_.size()) keys_.resize(context_.working->tables.index().size());
    Key& known = keys_[slot];
    if (known.attempt != attempt_) {
      known = {attempt_, deadline(slot), context_.deadlines->behind(slot)};
    }
    return known;
  }

  void schedule(Slot slot, Key& known) {
    if (known.deadline == kNoTime || known.deadline > horizon_) return;
    const Time due = context_.deadlines->due_at(known.deadline, known.behind);
    if (due <= horizon_ && (known.queued == kNoTime || due < known.queued)) enqueue(slot, due);
  }

  void begin();
  void run_ticks(std::uint32_t end);
  void enqueue(Slot slot, Time due);
  void fire_due(Time clock);
  void take_due(Time clock, const Ready* fired);
  [[nodiscard]] bool is_later(const Ready& a, const Ready& b) const;

  Context context_;
  const Ticks* ticks_;
  const RowBuffers* buffers_;
  Fire fire_;
  /// How many of the context's holders come before this buffer.
  std::size_t holders_;

  std::uint64_t attempt_ = 0;
  /// While nothing can become due in this slice, its ticks are skipped.
  bool is_quiet_ = false;
  std::uint32_t next_ = 0;
  std::uint32_t end_ = 0;
  /// The clock at the last tick. Keys that are due later are not scheduled.
  Time horizon_ = kNoTime;
  LargeVector<Key> keys_;
  /// Min-heaps: the keys by the clock at which they are due, and the keys that are due now.
  std::vector<std::pair<Time, Slot>> waiting_;
  std::vector<Ready> ready_;
};

}  // namespace stillwell::detail
