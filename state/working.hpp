#pragma once

#include <algorithm>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "state/flow.hpp"
#include "state/kept_rows.hpp"
#include "state/tables.hpp"
#include "stillwell/state/positions.hpp"

namespace stillwell::detail {

/// How far the stream as a whole has come. It takes two rows in a row to move it, so a lone wild
/// time does not, and it never goes back.
struct StreamClock {
  Time now = kNoTime;
  Time last_row = kNoTime;

  void advance(Time time) { now = std::max(now, std::min(std::exchange(last_row, time), time)); }
};

/// What taking rows changes apart from the keys, and undoing them puts back.
struct Progress {
  /// Rows taken over the store's life, rejects included: the next row's sequence number.
  std::uint64_t sequence = 0;
  StreamClock clock{};

  // Since the pipeline was opened. `Stats` explains them.
  std::uint64_t stepped_back = 0;
  std::uint64_t released_early = 0;
  std::uint64_t after_drain = 0;
  std::uint64_t expired = 0;
  std::uint64_t timers_dropped = 0;
};

/// All that a commit holds.
struct Working {
  Working(const Job& job, const Plan& plan, bool tracked)
      : tables(job, tracked), shapes(plan), time_unit(job.time_unit) {}

  [[nodiscard]] static std::size_t count_rows(const std::vector<Holds*>& places) {
    std::size_t rows = 0;
    for (const Holds* holds : places) rows += holds->rows();
    return rows;
  }
  /// Whether any row or timer waits.
  [[nodiscard]] bool has_waiting() const { return count_rows(held) + count_rows(timers) > 0; }

  Tables tables;
  /// The arrays of `tables` in which rows wait, and those in which timers do.
  std::vector<Holds*> held;
  std::vector<Holds*> timers;
  Shapes shapes;
  KeptRows outbox{kOutboxBucket};
  KeptRows ids{kIdsBucket};
  Positions positions;
  Progress progress;
  std::optional<Duration> time_unit;
};

}  // namespace stillwell::detail
