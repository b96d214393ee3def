#include "state/keyed/stream_clock.hpp"

#include <bit>

namespace stillwell::detail {
namespace {

/// A step of up to this many times the usual one is ordinary.
constexpr int kOrdinarySteps = 8;

}  // namespace

// A wrong date must not stay in the lead for good, to confirm another key's wrong date later.
bool StreamClock::is_leader_stale() const {
  return usual_step_ > Duration{} &&
         distance(leader_.seen_at, confirmed_) / kOrdinarySteps > usual_step_;
}

// While no other key has a newer row, the leader takes the clock along by its ordinary steps. After
// a longer step, it must first keep to ordinary steps for as long as it is ahead of the clock.
void StreamClock::follow_leader(Time time) {
  constexpr Duration kLongestFirstStep = std::chrono::days{2};
  const Duration step = distance(leader_.time, time);
  const bool is_ordinary = usual_step_ > Duration{}
                               ? step / kOrdinarySteps <= usual_step_
                               : step / 3 <= leader_.step && step <= kLongestFirstStep;
  if (!is_ordinary || time < leader_.time || leader_.run_start == kNoTime) {
    leader_.run_start = time;
  } else if (now != kNoTime &&
             distance(leader_.run_start, time) >= distance(now, leader_.run_start)) {
    now = std::max(now, time);
  }
  if (step > Duration{}) leader_.step = step;
  leader_.time = time;
  leader_.seen_at = confirmed_;
}

void StreamClock::measure(KeyId key) {
  constexpr std::int64_t kMostPatience = std::int64_t{1} << 40;
  if (probe_.rows_left < 0) {
    const bool was_given_up = probe_.since != kNoTime;
    const std::int64_t patience = std::min(probe_.patience * (was_given_up ? 2 : 1), kMostPatience);
    probe_ = {key, confirmed_, patience, patience};
  } else if (probe_.since == kNoTime) {
    probe_.since = confirmed_;
  } else if (confirmed_ > probe_.since) {
    const Duration step = distance(probe_.since, confirmed_);
    const Duration change = (usual_step_ / 4) + Duration{1};
    usual_step_ = usual_step_ == Duration{}
                      ? step
                      : std::clamp(step, usual_step_ - change, usual_step_ + change);
    probe_ = {.patience = std::max(kLeastPatience, probe_.patience / 2)};
  }
}

bool StreamClock::is_suspect(KeyId key, Time time, Duration max_ahead) {
  constexpr std::int64_t kKeyRows = 3;
  constexpr std::int64_t kMostRows = 4096;  // For keys that never have a second row.
  if (distance(now, time) <= max_ahead) {
    if (time > confirmed_) jump_ = {};
    return false;
  }
  if (jump_.key_rows >= kKeyRows || jump_.rows >= kMostRows) return false;
  // The counted key may never return, so another is chosen each time that the run has doubled.
  const auto rows = static_cast<std::uint64_t>(jump_.rows++);
  if (rows == 0 || (rows >= kLeastPatience && std::has_single_bit(rows))) {
    jump_ = {jump_.rows, key, 0};
  }
  if (key == jump_.key) ++jump_.key_rows;
  return true;
}

void StreamClock::advance_to(Time time) {
  now = std::max(now, time);
  confirmed_ = std::max(confirmed_, time);
  probe_.since = kNoTime;
}

// Until a second key comes there is no clock. The only key's time serves, unless it is plainly
// wrong.
Time StreamClock::idle_start() const {
  if (now != kNoTime) return now;
  return last_row <= wall_clock() + std::chrono::days{1} ? last_row : kNoTime;
}

Value StreamClock::evidence() const {
  const auto ticks = [](Time time) { return time.time_since_epoch().count(); };
  return Value::list({ticks(confirmed_), usual_step_.count(), leader_.key, ticks(leader_.time),
                      ticks(leader_.seen_at), ticks(leader_.run_start), leader_.step.count(),
                      probe_.key, ticks(probe_.since), probe_.rows_left, probe_.patience,
                      jump_.rows, jump_.key, jump_.key_rows});
}

void StreamClock::restore(const Value& evidence) {
  constexpr std::size_t kNumbers = 14;
  const Value::List& list = evidence.as_list();
  if (list.size() != kNumbers) throw StoreError("the stream clock's stored state is damaged");
  const auto span = [&](std::size_t i) { return Duration{list[i].as_integer()}; };
  const auto key = [&](std::size_t i) { return static_cast<KeyId>(list[i].as_integer()); };
  confirmed_ = Time{span(0)};
  usual_step_ = span(1);
  leader_ = {key(2), Time{span(3)}, Time{span(4)}, Time{span(5)}, span(6)};
  probe_ = {key(7), Time{span(8)}, list[9].as_integer(), list[10].as_integer()};
  jump_ = {list[11].as_integer(), key(12), list[13].as_integer()};
}

}  // namespace stillwell::detail
