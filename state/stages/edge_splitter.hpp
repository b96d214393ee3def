#pragma once

#include <algorithm>
#include <vector>

#include "state/kinds/window_states.hpp"

namespace stillwell::detail {

/// Collects the input of an aggregate that has an `Interpolation`: each pane's own values, and an
/// interpolated value at each of the pane's edges that falls between two of them.
class EdgeSplitter {
 public:
  using PaneId = WindowStates::PaneId;

  /// A key that has expired starts afresh, so no interval that is longer than `ttl` is split.
  EdgeSplitter(const Interpolation& signal, std::optional<Duration> ttl)
      : signal_(signal), has_max_gap_(signal.max_gap.has_value()) {
    if (ttl) signal_.max_gap = std::min(*ttl, signal.max_gap.value_or(*ttl));
  }

  [[nodiscard]] const Interpolation& signal() const { return signal_; }
  [[nodiscard]] std::size_t size() const { return panes_.size(); }

  void add(PaneId id, Measurement point) {
    panes_.push_back(id);
    times_.push_back(point.time);
    values_.push_back(point.value);
  }

  /// Gives a pane its part of an interval that overlaps it. The pane already has `from` if it
  /// contains that time, unless it `may_be_reopened` since then.
  void add_part(PaneId id, const WindowStates::Pane& pane, Measurement from, Measurement to,
                bool may_be_reopened) {
    const bool has_end = to.time < pane.end;
    if (pane.start <= from.time) {
      if (may_be_reopened) add(id, from);
    } else if (pane.start < to.time) {
      add(id, {pane.start, signal_.at(from, to, pane.start, has_end)});
    }
    add(id, has_end ? to : Measurement{pane.end, signal_.at(from, to, pane.end, false)});
  }

  /// The watermark until which a pane waits for the value that follows the one at `last`.
  [[nodiscard]] Time deadline(const WindowStates::Pane& pane, Time last) const {
    if (last == kNoTime || last >= pane.end) return pane.end;
    const Time limit = shifted(pane.end, longest_wait(pane.end - pane.start));
    // Only the panes of the last value wait, so that a dead signal does not delay every window.
    if (!has_max_gap_ && last < pane.start) return pane.end;
    if (!signal_.max_gap) return limit;
    return std::clamp(shifted(shifted(last, *signal_.max_gap), Duration{1}), pane.end, limit);
  }

  /// The longest that a pane of this length waits after its end.
  [[nodiscard]] Duration longest_wait(Duration length) const {
    constexpr Duration kDay = std::chrono::days{1};
    const Duration usual = std::max(kDay, 10 * std::min(length, 4 * kDay));
    const Duration gap = signal_.max_gap.value_or(usual);
    return has_max_gap_ ? gap : std::min(gap, usual);
  }

  /// The values that were added since `clear`. It is valid until the next change.
  BatchInput input(const Zone* zone) {
    column_ = values_.data();
    return {.rows = size(),
            .slots = panes_.data(),
            .numbers = {&column_, 1},
            .times = times_.data(),
            .zone = zone};
  }

  void clear() {
    panes_.clear();
    times_.clear();
    values_.clear();
  }

 private:
  Interpolation signal_;
  bool has_max_gap_;
  std::vector<PaneId> panes_;
  std::vector<Time> times_;
  std::vector<double> values_;
  const double* column_ = nullptr;
};

}  // namespace stillwell::detail
