#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/data/convert.hpp"
#include "state/format/key_times.hpp"
#include "stillwell/core/value.hpp"

namespace stillwell::detail {

/// The event time of the stream as a whole. It never goes back, and no single key can make it jump.
/// docs/time.md states the rule. It depends only on the sequence of keys and times, and on no key's
/// state, so each part of a split job has the same clock.
class StreamClock {
 public:
  /// A hash of a key.
  using KeyId = std::uint32_t;

  Time now = kNoTime;
  Time last_row = kNoTime;

  /// Takes a row into account.
  void observe(KeyId key, Time time) {
    last_row = time;
    if (time > confirmed_) follow(key, time);
    if (--probe_.rows_left < 0 || key == probe_.key) measure(key);
  }

  /// For rows with no key, and for a job that only reports its clock: advances as far as two
  /// consecutive rows have reached.
  void observe(Time time) { now = std::max(now, std::min(std::exchange(last_row, time), time)); }

  /// For a job with `max_ahead`, before `observe`. A row that is further than that past the clock
  /// is ignored, until only such rows have come, and a key has had three of them.
  bool is_suspect(KeyId key, Time time, Duration max_ahead);

  /// `now`. Until a second key comes there is no clock, and with `or_only_key` the first key's time
  /// stands in for it. That can go back, so it serves only the keys that stages derive from that
  /// key.
  [[nodiscard]] Time reading(bool or_only_key) const {
    return now == kNoTime && or_only_key ? leader_.time : now;
  }

  void advance_to(Time time);
  /// The time from which the clock follows the wall clock, once the input is quiet.
  [[nodiscard]] Time idle_start() const;

  [[nodiscard]] bool is_in_this_century() const {
    return is_of_this_century(std::max(now, last_row));
  }

  /// All but `now` and `last_row`, to be stored.
  [[nodiscard]] Value evidence() const;
  void restore(const Value& evidence);

 private:
  static constexpr std::int64_t kLeastPatience = 16;

  /// The key that is furthest ahead of `confirmed_`.
  struct Leader {
    KeyId key = 0;
    Time time = kNoTime;
    /// `confirmed_` at the key's last row.
    Time seen_at = kNoTime;
    /// Where its current run of ordinary steps began, and its last step.
    Time run_start = kNoTime;
    Duration step{};
  };

  /// A key that is followed from one row to its next, to measure the usual step.
  struct Probe {
    KeyId key = 0;
    /// `confirmed_` at its earlier row.
    Time since = kNoTime;
    /// It is given up after `patience` rows, which adapts to the number of keys.
    std::int64_t rows_left = 0;
    std::int64_t patience = kLeastPatience;
  };

  /// The latest rows, if all are past `max_ahead`, and one key that is counted among them.
  struct Jump {
    std::int64_t rows = 0;
    KeyId key = 0;
    std::int64_t key_rows = 0;
  };

  void follow(KeyId key, Time time) {
    if (leader_.time != kNoTime && leader_.key == key) {
      follow_leader(time);
      return;
    }
    confirmed_ = std::max(confirmed_, std::min(time, leader_.time));
    now = std::max(now, confirmed_);
    leader_.run_start = kNoTime;
    if (time >= leader_.time || is_leader_stale()) {
      leader_ = {key, time, confirmed_, time, distance(confirmed_, time)};
    }
  }
  [[nodiscard]] bool is_leader_stale() const;
  void follow_leader(Time time);
  void measure(KeyId key);

  /// The latest time that two different keys have reached.
  Time confirmed_ = kNoTime;
  /// A running median of how far `confirmed_` moves between two rows of a key. 0 if unknown.
  Duration usual_step_{};
  Leader leader_;
  Probe probe_;
  Jump jump_;
};

}  // namespace stillwell::detail
