#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "state/job/read_context.hpp"
#include "state/job/time_parser.hpp"

// The order in which inputs, or a topic's partitions, are merged by time.
//
// The next row is the earliest of the inputs' next rows. By that rule alone, one row dated 2077
// would hold back the rows behind it until every other input had ended. So a row that is over an
// hour ahead of the earliest one goes first if a row that is due waits behind it. Sorted inputs
// have no such row. The rule sees a fixed number of rows from each input's position, so the order
// depends neither on the sizes of batches nor on restarts.

namespace stillwell::detail {

/// Reads the times that rows are merged by.
class MergeTimeReader {
 public:
  /// As `TimeParser::read`. `of_day` may be null. The result is valid until the next call.
  std::span<const Time> read(const Column& time, const Column* of_day,
                             std::span<const Origin* const> origins, const ReadContext& context,
                             TimeScale& scale, Problems& problems,
                             std::vector<RepeatedTime>* repeated = nullptr);

 private:
  JoinedTimes joined_;
  std::vector<Time> scratch_;
};

/// The times of the rows that have been read from one input and not merged yet. A row without a
/// readable time has `kNoTime`, which is earlier than any other.
class TimeQueue {
 public:
  /// The number of rows that a merge looks at. A longer run of wrong times is taken to be real.
  static constexpr std::size_t kLookAhead = 1000;

  void push(std::span<const Time> times);
  void pop() {
    ++next_;
    earliest_ = kNoTime;
  }

  [[nodiscard]] std::size_t size() const { return times_.size() - next_; }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] Time front() const { return times_[next_]; }
  /// Whether more rows must be read before looking ahead.
  [[nodiscard]] bool is_short() const { return has_backlog && size() < kLookAhead; }

  /// Whether the first row, which must be later than `now`, holds back a row that is due at `now`.
  /// A row that is further from `now` than the first does not count: its time is the wrong one.
  [[nodiscard]] bool holds_due_row(Time now);
  /// Whether at least half of the next rows are earlier than `time`.
  [[nodiscard]] bool is_mostly_before(Time time) const;

  /// Whether the input has further rows that can be read now.
  bool has_backlog = false;

 private:
  [[nodiscard]] std::span<const Time> look_ahead() const;

  std::vector<Time> times_;
  std::size_t next_ = 0;
  /// The earliest time in `look_ahead`, or `kNoTime` if that has not been computed.
  Time earliest_ = kNoTime;
};

struct MergeStep {
  std::size_t queue = 0;
  /// If true, read more rows into the queue and ask again. If false, its first row is the next.
  bool needs_rows = false;
};

/// Chooses among the queues that have rows, or returns nullopt if none has. A tie goes to the
/// earlier queue. The caller decides whether to wait for an empty queue first.
std::optional<MergeStep> next_merge_step(std::span<TimeQueue* const> queues);

}  // namespace stillwell::detail
