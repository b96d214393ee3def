#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "stillwell/core/chain.hpp"
#include "stillwell/core/ring.hpp"
#include "stillwell/operators/centered.hpp"
#include "stillwell/operators/sliding.hpp"
#include "stillwell/operators/summaries.hpp"
#include "stillwell/operators/window_times.hpp"

namespace stillwell {
namespace detail {

inline constexpr std::int64_t kDefaultMaxRows = kMaxWindowRows;

inline Time newest(const Ring<Time>& times) { return times.empty() ? kNoTime : times.back(); }

/// The maximum number of rows in a window of this extent.
inline std::size_t window_capacity(const Extent& extent, std::int64_t max_rows) {
  return extent.is_duration() ? static_cast<std::size_t>(max_rows)
                              : static_cast<std::size_t>(extent.rows());
}

/// Evicts the rows that fall out of a trailing window, and appends `x`.
[[gnu::always_inline]] inline void advance_window(auto& window, auto x, Time time,
                                                  const Extent& extent, std::size_t capacity) {
  if (extent.is_duration()) {
    time = std::max(time, newest(window.times));
    expire(window, extent.duration(), time);
    push_time(window, time, capacity);
  } else if (window.values.size() == capacity) {
    if constexpr (requires { window.replace(x); }) {
      window.replace(x);
      return;
    }
    window.pop();
  }
  window.push(x, capacity);
}

inline constexpr const char* kMaxRowsHelp =
    "The most rows that a duration may cover. One more is an error, never a shorter window.";

/// The minimum number of values that gives a result, with pandas' default. Throws `UsageError`,
/// naming `owner`, if that number exceeds `capacity`.
std::size_t window_min_periods(const Extent& extent, std::optional<std::int64_t> given,
                               std::size_t capacity, const OperatorInfo& owner);

/// Throws `StoreError` unless a window's values and times are valid.
void check_window(const Ring<double>& values, const Ring<Time>& times, std::size_t capacity,
                  bool timed);

/// The rows in a window, oldest first. The other window types have the same members, and also
/// maintain a summary or an index in `push` and `pop`.
struct PlainWindow {
  Ring<double> values;
  /// Empty for a count-based window.
  Ring<Time> times;
  STILLWELL_FIELDS(values, times)

  /// The caller adds the time, if there is one.
  void push(double x, std::size_t capacity) { values.push_back(x, capacity); }
  void prefetch() const { values.prefetch(); }

  void pop() {
    values.pop_front();
    if (!times.empty()) times.pop_front();
  }
};

/// Values in a window, and a summary of them that costs O(1) a row, amortised.
///
/// This is the two-stack algorithm: nothing is subtracted, so an evicted value leaves no rounding
/// error. The older part of the window keeps a summary of every suffix, and the newer part keeps
/// one running summary. When the older part is empty, all values move to it.
///
/// A `Summary` starts empty, and has `add(x, origin)` and `merged(other)`. `origin` is the newest
/// value of the older part, so it is in the window for as long as any summary that used it.
template <class Summary>
struct Window {
  Ring<double> values;
  /// Empty for a count-based window.
  Ring<Time> times;
  /// The size of the older part. Saved, because it determines the order of additions.
  std::int64_t split = 0;
  STILLWELL_FIELDS(values, times, split)

  void push(double x, std::size_t capacity) {
    repeats_ = !values.empty() && x == last_ ? repeats_ + 1 : 1;
    last_ = x;
    values.push_back(x, capacity);
    if (split == 0) {
      resplit(values.size());
    } else {
      newer_.add(x, origin_);
    }
  }

  void pop() {
    values.pop_front();
    if (!times.empty()) times.pop_front();
    if (--split > 0) {
      all_older_ = older_[static_cast<std::size_t>(split) - 1];
    } else if (!values.empty()) {
      resplit(values.size());
    }
  }

  [[gnu::always_inline]] void prefetch() const {
    values.prefetch();
    if (!times.empty()) times.prefetch();
    if (split > 1) __builtin_prefetch(older_.data() + split - 2);
  }

  /// The window must not be empty.
  [[nodiscard]] Summary summary() const { return all_older_.merged(newer_); }

  [[nodiscard]] std::size_t size() const { return values.size(); }
  [[nodiscard]] double last() const { return last_; }

  /// The offset subtracted from each value in the summary.
  [[nodiscard]] double origin() const { return origin_; }

  [[nodiscard]] bool is_constant() const { return repeats_ >= values.size(); }

  /// Whether the older part is about to empty, and enough rows remain to make `slide` worthwhile.
  [[nodiscard]] bool can_slide(std::size_t rows) const {
    return split == 1 && size() > 1 && rows >= kCyclesAtOnce * size();
  }

  /// The batch equivalent of `pop`, `push` and `op.result` over whole cycles, bypassing the ring.
  /// The window's values must precede `xs` in memory. Returns the number of `xs` consumed, which
  /// stop short of the first missing value.
  std::size_t slide(const auto& op, std::span<const double> xs, double* results) {
    const std::size_t cycle = size() - 1;
    const std::size_t taken =
        slide_cycles(op.statistic(), cycle, xs.first(xs.size() / cycle * cycle), results);
    slide_ring(values, xs.first(taken));
    rebuild();
    return taken;
  }

  void rebuild() {
    require(split >= (values.empty() ? 0 : 1) && static_cast<std::size_t>(split) <= values.size(),
            "split must count some of the values");
    if (split > 0) resplit(static_cast<std::size_t>(split));
    for (std::size_t i = 0; i < values.size(); ++i) {
      repeats_ = i > 0 && values[i] == values[i - 1] ? repeats_ + 1 : 1;
      last_ = values[i];
    }
  }

 private:
  [[gnu::noinline]] void resplit(std::size_t older) {
    split = static_cast<std::int64_t>(older);
    origin_ = values[older - 1];
    if (older_.size() < older - 1) older_.resize(older - 1);
    const double origin = origin_;
    Summary suffix;
    for (std::size_t n = 0; n + 1 < older; ++n) {
      suffix.add(values[older - 1 - n], origin);
      older_[n] = suffix;
    }
    suffix.add(values.front(), origin);
    all_older_ = suffix;
    newer_ = {};
    for (std::size_t i = older; i < values.size(); ++i) newer_.add(values[i], origin_);
  }

  /// Element n summarises the last n + 1 values of the older part. The summary of the whole part is
  /// in `all_older_`, so that a window that is still filling needs no array.
  std::vector<Summary> older_;
  Summary all_older_;
  Summary newer_;
  double origin_ = 0;
  double last_ = 0;
  /// The number of consecutive occurrences of the newest value.
  std::size_t repeats_ = 0;
};

/// The base of the rolling statistics. `Params` has the fields of `WindowParams`. `Op` provides
/// `double result(const State&)`, or hides `answer` if its output depends on the row's position.
template <class Op, class Params, class AnyWindow>
class Rolling : public BuiltIn<Op, Params> {
 public:
  using State = AnyWindow;
  using LookAhead = Centered<Op>;

  /// Whether a value enters the window. Any other is missing.
  static bool takes(double x) { return !is_missing(x); }

  auto update(State& state, double x, Time time) const {
    advance_window(state, x, time, this->params().window, capacity_);
    return self().answer(state, state.values.size() - 1);
  }

  std::size_t update_many(State& state, std::span<const double> xs, double* results) const
    requires requires(const Op op) { state.can_slide(xs.size()), op.result(state); }
  {
    std::size_t row = 0;
    // After one slide, the end of the array or a missing value is only a few cycles away.
    for (bool has_slid = false; row < xs.size() && !is_missing(xs[row]);) {
      if (!has_slid && row >= capacity_ && state.can_slide(xs.size() - row)) {
        has_slid = true;
        row += state.slide(self(), xs.subspan(row), results + row);
      } else {
        results[row] = update(state, xs[row], kNoTime);
        ++row;
      }
    }
    return row;
  }

  /// The output for one row of the window, counted from the oldest.
  [[nodiscard]] double answer(const State& state, std::size_t /*row*/) const {
    return has_enough(state) ? self().result(state) : kMissing;
  }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }

  void borrow(State& state, Slab& slab) const {
    state.values.borrow(slab, capacity_);
    if (needs_time()) state.times.borrow(slab, capacity_);
    if constexpr (requires { state.borrow(slab, capacity_); }) state.borrow(slab, capacity_);
  }

  [[nodiscard]] bool looks_ahead() const { return this->params().center; }
  [[nodiscard]] bool needs_time() const { return this->params().window.is_duration(); }
  [[nodiscard]] Time clock(const State& state) const { return newest(state.times); }
  [[nodiscard]] Value derived(const State& state) const {
    if (state.values.empty()) return Value::object({{"value", kMissing}});
    return Value::object({{"value", column_at(self().answer(state, state.values.size() - 1), 0)}});
  }
  void check(const State& state) const {
    check_window(state.values, state.times, capacity_, needs_time());
  }

 protected:
  explicit Rolling(const Params& params)
      : BuiltIn<Op, Params>(params),
        capacity_(window_capacity(params.window, params.max_rows)),
        min_periods_(window_min_periods(params.window, params.min_periods, capacity_,
                                        Op::declaration().info())) {}

  [[nodiscard]] bool has_enough(const State& state) const {
    return state.values.size() >= min_periods_;
  }

  static Declaration<Params> declare(std::string name, std::string help) {
    return declare_options(Declaration<Params>(std::move(name), std::move(help))
                               .param("window", &Params::window, kWindowRows,
                                      "A duration T covers (t - T, t], up to the current row.")
                               .required()
                               .evolves(Evolves::Upward));
  }

  /// Adds the parameters that come after `window`.
  static Declaration<Params> declare_options(Declaration<Params> declaration) {
    return declaration
        .param("center", &Params::center,
               "Each row waits for its future: (w - 1) / 2 rows, rounded down, or for a duration "
               "the rest of (t - T/2, t + T/2].")
        .param("min_periods", &Params::min_periods, at_least(0).at_most(kMaxWindowRows),
               "The fewest values that give a result. Unless given: all of a window of rows, or 1 "
               "for a duration.")
        .evolves()
        .param("max_rows", &Params::max_rows, kWindowRows, kMaxRowsHelp)
        .evolves(Evolves::Limit);
  }

 private:
  [[nodiscard]] const Op& self() const { return static_cast<const Op&>(*this); }

  std::size_t capacity_;
  std::size_t min_periods_;
};

}  // namespace detail

struct WindowParams {
  Extent window{};
  bool center = false;
  std::optional<std::int64_t> min_periods{};
  std::int64_t max_rows = detail::kDefaultMaxRows;
};

}  // namespace stillwell
