#pragma once

#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "state/tables.hpp"

namespace stillwell::detail {

/// `time - span`, or `kNoTime` if that is out of range.
inline Time earlier(Time time, Duration span) {
  return time < kNoTime + span ? kNoTime : time - span;
}

/// In a job that has them, the keys' times are the first part of the tables.
inline constexpr std::size_t kKeyTimesPart = 0;

/// What is known of when a key's rows came.
struct KeyTimes {
  /// The newest time among the rows that were let in, and among those that reached the stages.
  Time newest = kNoTime;
  Time released = kNoTime;
  /// Where the stream's clock stood at the key's last row, or that row's time if it is later.
  Time mark = kNoTime;
  /// The wall clock at that row.
  Time seen = kNoTime;
  STILLWELL_FIELDS(newest, released, mark, seen)

  bool operator==(const KeyTimes&) const = default;

  static KeyTimes read(std::string_view bytes) {
    ByteReader in{bytes};
    return {in.take_as<Time>(), in.take_as<Time>(), in.take_as<Time>(), in.take_as<Time>()};
  }
  [[nodiscard]] std::string bytes() const {
    OutputArchive archive;
    archive(*this);
    return std::string{archive.bytes.view()};
  }
};

/// The time between a key's last two rows, as of its last row in a local hour that came twice.
struct KeyInterval {
  Duration interval{};
  STILLWELL_FIELDS(interval)

  bool operator==(const KeyInterval&) const = default;
};

/// A plain struct for each key, which is not stored while it has its default value.
template <class T>
class StructArray final : public SlotArray {
 public:
  T& operator[](Slot slot) { return all_[slot]; }

  void resize(std::size_t slots) override {
    make_room(all_, slots);
    all_.resize(slots);
  }
  /// With room for the key's entries in both kinds of `StaleKeys`.
  [[nodiscard]] std::size_t memory(Slot /*slot*/) override { return 2 * sizeof(T); }
  void reset(Slot slot) override { all_[slot] = {}; }
  [[nodiscard]] Plain plain() override { return plain_of(all_); }
  [[nodiscard]] bool is_blank(Slot slot) const override { return all_[slot] == T{}; }
  void save(Slot slot, OutputArchive& archive) const override { archive(all_[slot]); }
  void load(Slot slot, InputArchive& archive) override { archive(all_[slot]); }

 private:
  LargeVector<T> all_;
};

/// Finds the keys whose time has fallen behind, without looking at the others. A key is in it once,
/// under a time that may be out of date, so a row of a known key costs one test.
class StaleKeys {
 public:
  /// `time` must be no later than the key's own will be from now on.
  void watch(Slot slot, Time time) {
    watched_.make_room(slot);
    if (watched_.insert(slot)) queue_.emplace(time, slot);
  }

  [[nodiscard]] bool may_have(Time limit) const {
    return !queue_.empty() && queue_.top().first < limit;
  }

  /// Takes out the keys for which `time_of(slot)` is before `limit`.
  template <class TimeOf>
  std::vector<Slot> take(Time limit, const TimeOf& time_of) {
    std::vector<Slot> stale;
    while (may_have(limit)) {
      const Slot slot = queue_.top().second;
      queue_.pop();
      watched_.erase(slot);
      if (const Time time = time_of(slot); time >= limit) {
        watch(slot, time);
      } else if (time != kNoTime) {
        stale.push_back(slot);
      }
    }
    return stale;
  }

 private:
  using Entry = std::pair<Time, Slot>;

  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue_;
  SlotSet watched_;
};

}  // namespace stillwell::detail
