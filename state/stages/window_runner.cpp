// The stage runner for a window. It first assigns a batch's rows to panes, and closes the panes
// that the watermark passes. It then runs each aggregate over the whole batch, and emits the closed
// panes. An aggregate over intervals, such as an integral, takes its rows from an `EdgeSplitter`.

#include <array>
#include <numeric>
#include <ranges>

#include <fmt/format.h>

#include "state/format/key_space.hpp"
#include "state/kinds/window_states.hpp"
#include "state/stages/edge_splitter.hpp"
#include "state/stages/timed_runner.hpp"

namespace stillwell::detail {
namespace {

class WindowRunner final : public TimedRunner {
  using Pane = WindowStates::Pane;
  using PaneId = WindowStates::PaneId;
  static constexpr PaneId kNone = WindowStates::kNone;

 public:
  WindowRunner(const Context& context, std::size_t index)
      : TimedRunner(context, index, nullptr),
        windows_(&dynamic_cast<WindowStates&>(states())),
        prefix_(key_space(*context.job, *stage_).prefix),
        gap_(window_of(stage_->op).gap),
        closed_rows_(*context.plan, context.working->schemas, 0, index + 1) {
    const Plan& plan = *context.plan;
    const WindowDefinition& window = window_of(stage_->op);
    if (window.step) grid_.emplace(*window.step, window.length, plan.time_parser.zone());
    if (planned_->during) during_.emplace(plan, *planned_->during);
    for (const Plan::Call& call : planned_->aggregates) {
      Aggregate& aggregate = aggregates_.emplace_back(Aggregate{{plan, call}});
      if (call.when) aggregate.when.emplace(plan, *call.when);
      if (const auto split = split_of(call.stage)) {
        splits_.push_back({aggregates_.size() - 1, {split->signal, context.job->ttl}});
        aggregate.is_split = true;
      }
    }
    for (const OutputColumn& output : stage_->outputs()) outputs_.emplace_back(output.type);
    context.holders->emplace_back([this, grid = grid_](Slot slot, Time time) mutable {
      if (!grid || !splits_.empty()) {
        const PaneId first = windows_->key(slot).first;
        if (first != kNone && windows_->pane(first).start < time) return kNoTime;
      }
      // A window's row is dated by its start, and leaves at its end.
      if (!grid || time == Time::max()) return time;
      return latest_closing(slot, grid->covering(time - Duration{1}).back());
    });
  }

  /// An edit may have moved the first window's end.
  void loaded(Slot slot) override {
    const RowBuffer& timers = (*buffers_)[slot];
    if (timers.size() != 1 || windows_->key(slot).first == kNone) return;
    if (timers.time(0) == deadline_of(slot)) return;
    buffers_->retime(slot, deadline_of(slot));
    context_.working->tables.note_changed({&slot, 1});
  }

  /// Open windows outlive their key's expiry, since their rows would be lost.
  void expire(Slot slot) override {
    windows_->key(slot).closed_until = kNoTime;
    windows_->restart_signals(slot);
  }

 protected:
  void process(RowBatch& batch, const KeyFlush* key_flush) override {
    closed_rows_.clear();
    for (OwnedColumn& column : outputs_) column.clear();
    add_rows(batch);
    after_rows(key_flush);
    if (key_flush != nullptr && (key_flush->reason == KeyFlush::Reason::Drain ||
                                 key_flush->reason == KeyFlush::Reason::Deletion)) {
      fire_before_row(key_flush->slot, key_flush->cause, Time::max(), 0);
    }
    run_aggregates(batch);
    emit(batch);
  }

  void add_rows(const RowBatch& batch) {
    constexpr std::size_t kMostAssigned = 8192;
    for (Aggregate& aggregate : aggregates_) {
      aggregate.results = aggregate.when ? aggregate.when->evaluate(batch) : nullptr;
    }
    for (Split& split : splits_) read_signal(split, batch);
    const double* const during = during_ ? during_->evaluate(batch) : nullptr;
    const bool is_plain =
        grid_ && grid_->is_tumbling() && batch.selected == nullptr && splits_.empty();
    for (std::uint32_t row = 0; row < batch.size; ++row) {
      agenda().tick_until(batch.causes[row]);
      if (is_plain && agenda().is_quiet()) {
        row = add_to_open_windows(batch, row);
        if (row == batch.size) break;
        agenda().tick_until(batch.causes[row]);
      }
      if (!batch.is_selected(row)) continue;
      if (grid_) {
        WindowGrid& grid = *grid_;
        add_to_grid(grid, batch, row);
        split_intervals(grid, batch, row);
      } else {
        add_to_run(batch, row, during != nullptr ? during[row] : 1);
      }
      after_row(batch, row);
      if (rows_.size() >= kMostAssigned) run_aggregates(batch);
    }
  }

  void fire(Slot slot, std::uint32_t cause, std::uint64_t /*sequence*/,
            std::int64_t /*count*/) override {
    if (windows_->key(slot).first != kNone) close_first(slot, cause);
    if (windows_->key(slot).first == kNone) {
      buffers_->erase(slot, 0);
    } else {
      buffers_->retime(slot, deadline_of(slot));
    }
  }

 private:
  struct Aggregate {
    Operands operands;
    std::optional<ConditionTest> when{};
    /// The results of `when` for the current batch, or null.
    const double* results = nullptr;
    bool is_split = false;

    [[nodiscard]] bool takes(std::uint32_t row) const {
      return results == nullptr || ConditionTest::is_true(results[row]);
    }
  };

  /// An aggregate that accumulates over the intervals between its values.
  struct Split {
    std::size_t index;
    EdgeSplitter splitter;
    /// Its value at each row of the current batch. Missing where it leaves the row out.
    std::vector<double> values{};
  };

  /// The watermark that closes the key's first window. A row that comes exactly `gap` after the
  /// last still joins its session.
  Time deadline_of(Slot slot) {
    const Pane& first = windows_->pane(windows_->key(slot).first);
    if (!grid_) return gap_ ? later(first.end, Duration{1}) : Time::max();
    Time deadline = first.end;
    for (const Split& split : splits_) {
      const Time last = windows_->latest(split.index, slot).time;
      deadline = std::max(deadline, split.splitter.deadline(first, last));
    }
    return deadline;
  }

  /// The watermark by which a later stage has all its rows of a window. A stage with another key
  /// cannot tell which keys wait for their next value, so it allows for the longest wait.
  [[nodiscard]] Time latest_closing(Slot slot, WindowGrid::Bounds window) const {
    if (splits_.empty()) return window.end;
    KeyIndex::Digits digits;
    const std::string_view key = context_.working->tables.index().text(slot, digits);
    if (prefix_.empty() ? !key.starts_with(KeySpace::kMarker) : key.starts_with(prefix_)) {
      return window.end;
    }
    Duration wait{};
    for (const Split& split : splits_) {
      wait = std::max(wait, split.splitter.longest_wait(window.end - window.start));
    }
    return later(window.end, wait);
  }

  void assign(std::uint32_t row, PaneId pane) {
    rows_.push_back(row);
    panes_.push_back(pane);
  }

  /// Assigns rows for as long as each is in its key's latest window. Returns the first that is not.
  std::uint32_t add_to_open_windows(const RowBatch& batch, std::uint32_t row) {
    constexpr std::size_t kBlock = 256;
    std::array<PaneId, kBlock> found;
    for (std::size_t count = kBlock; count == kBlock;) {
      const std::uint32_t first = row;
      for (count = 0; count < kBlock && row < batch.size; ++row) {
        const PaneId last = windows_->key(batch.slots[row]).last;
        if (last == kNone || !windows_->pane(last).contains(batch.times[row])) break;
        found[count++] = last;
      }
      panes_.insert(panes_.end(), found.data(), found.data() + count);
      rows_.resize(rows_.size() + count);
      std::iota(rows_.data() + (rows_.size() - count), rows_.data() + rows_.size(), first);
    }
    return row;
  }

  void add_to_grid(WindowGrid& grid, const RowBatch& batch, std::uint32_t row) {
    const Slot slot = batch.slots[row];
    const Time time = batch.times[row];
    const WindowStates::Key& key = windows_->key(slot);
    if (key.last != kNone && grid.is_tumbling() && windows_->pane(key.last).contains(time)) {
      assign(row, key.last);
      return;
    }
    const PaneId first = key.first;
    for_each_pane(slot, grid.covering(time), [&](PaneId id) { assign(row, id); });
    if (key.first != first) arm(batch, row);
  }

  /// Visits the key's pane for each of these windows, and opens those that it lacks.
  void for_each_pane(Slot slot, std::span<const WindowGrid::Bounds> bounds, const auto& visit) {
    const WindowStates::Key& key = windows_->key(slot);
    // The search starts at the end of the list, since many windows may be waiting to close.
    PaneId previous = key.last;
    for (const auto& [start, end] : bounds | std::views::reverse) {
      while (previous != kNone && windows_->pane(previous).start > start) {
        previous = windows_->pane(previous).previous;
      }
      if (previous == kNone || windows_->pane(previous).start != start) {
        previous = windows_->open(slot, previous, {start, end, end <= key.closed_until});
      }
      visit(previous);
    }
  }

  void read_signal(Split& split, const RowBatch& batch) {
    Aggregate& aggregate = aggregates_[split.index];
    chosen_rows_.clear();
    chosen_slots_.clear();
    for (std::uint32_t row = 0; row < batch.size; ++row) {
      if (!batch.is_selected(row) || !aggregate.takes(row)) continue;
      chosen_rows_.push_back(row);
      chosen_slots_.push_back(batch.slots[row]);
    }
    split.values.assign(batch.size, kMissing);
    if (chosen_rows_.empty()) return;
    const BatchInput input = aggregate.operands.read(batch, chosen_rows_, chosen_slots_.data());
    try {
      const double* value = windows_->signal(split.index, input);
      for (const std::uint32_t row : chosen_rows_) split.values[row] = *value++;
    } catch (const InputError& error) {
      stop(error.what());
    }
  }

  /// Shares each interval that ends at this row among the windows that it overlaps.
  void split_intervals(WindowGrid& grid, const RowBatch& batch, std::uint32_t row) {
    if (splits_.empty()) return;
    const Slot slot = batch.slots[row];
    for (Split& split : splits_) {
      Measurement to{batch.times[row], split.values[row]};
      if (is_missing(to.value)) continue;
      Measurement& latest = windows_->latest(split.index, slot);
      const Interpolation& signal = split.splitter.signal();
      if (to.time < latest.time) continue;
      if (signal.joins(latest.time, to.time)) {
        if (signal.shape == Interpolation::Shape::Counter) {
          to.value = signal.counter.settled(latest.value, to.value);
        }
        add_interval(grid, split.splitter, slot, latest, to);
      } else {
        for_each_pane(slot, grid.covering(to.time), [&](PaneId id) { split.splitter.add(id, to); });
      }
      latest = to;
    }
    if ((*buffers_)[slot].empty() || (*buffers_)[slot].time(0) != deadline_of(slot))
      arm(batch, row);
  }

  void add_interval(WindowGrid& grid, EdgeSplitter& splitter, Slot slot, Measurement from,
                    Measurement to) {
    const std::span<const WindowGrid::Bounds> bounds = grid.overlapping(from.time, to.time);
    if (bounds.empty()) {
      stop(
          fmt::format("the interval from {} to {} spans more than {} windows. Lengthen every, or "
                      "leave it out with the aggregate's max_gap or the job's ttl",
                      format_time(from.time), format_time(to.time), WindowGrid::kMostSpanned));
    }
    const bool may_be_reopened = windows_->key(slot).closed_until > from.time;
    for_each_pane(slot, bounds, [&](PaneId id) {
      splitter.add_part(id, windows_->pane(id), from, to, may_be_reopened);
    });
  }

  /// Gives a row of a session or a run to the aggregates over intervals.
  void extend_intervals(PaneId id, const RowBatch& batch, std::uint32_t row) {
    for (Split& split : splits_) split.splitter.add(id, {batch.times[row], split.values[row]});
  }

  /// Sessions and runs of `during`, of which a key has at most one open. While it is open, its end
  /// is its last row's time, plus any gap. A row with a missing flag does not end it.
  void add_to_run(const RowBatch& batch, std::uint32_t row, double flag) {
    const Slot slot = batch.slots[row];
    const Time time = batch.times[row];
    const WindowStates::Key& key = windows_->key(slot);
    if (key.first != kNone) {
      Pane& open = windows_->pane(key.first);
      const bool is_apart = gap_ && (time > open.end || time < earlier(open.start, *gap_));
      if (!is_apart && flag == 0) {
        open.end = std::max(open.start, time);
        extend_intervals(key.first, batch, row);
      }
      if (is_apart || flag == 0) {
        fire(slot, batch.causes[row], 0, 0);
        agenda().changed(slot);
      }
    }
    if (key.first == kNone && !ConditionTest::is_true(flag)) return;
    if (key.first == kNone) {
      const bool late = !during_ && time <= key.closed_until;
      windows_->open(slot, kNone, {time, time, late});
    }
    Pane& open = windows_->pane(key.first);
    open.start = std::min(open.start, time);
    open.end = std::max(open.end, later(time, gap_.value_or(Duration{})));
    assign(row, key.first);
    extend_intervals(key.first, batch, row);
    arm(batch, row);
  }

  /// Sets the key's timer for its first window. A new timer keeps the row's key cells.
  void arm(const RowBatch& batch, std::uint32_t row) {
    const Slot slot = batch.slots[row];
    if (!(*buffers_)[slot].empty()) {
      buffers_->retime(slot, deadline_of(slot));
      agenda().changed(slot);
      return;
    }
    record_.clear();
    if (batch.records != nullptr) {
      record_.append(batch.records[row]);
    } else {
      const std::uint32_t cause = batch.causes[row];
      context_.attempt->input->write_key_record(record_, cause,
                                                context_.deadlines->sequence_after(cause) - 1);
    }
    carried_.clear();
    for (const std::size_t column : planned_->carried) {
      write_cell(carried_, batch.columns[column].cell(row));
    }
    set_only_timer(slot, deadline_of(slot), record_.view(), carried_.view());
  }

  void close_first(Slot slot, std::uint32_t cause) {
    const PaneId id = windows_->close_first(slot);
    const auto origin = origins_.issue(*context_.attempt, cause);
    if (!origin) {
      skipped_.push_back(id);
      return;
    }
    closed_.push_back(id);
    const Time start = windows_->pane(id).start;
    ByteReader timer{(*buffers_)[slot].row(0)};
    closed_rows_.push(
        slot, cause, *origin, start,
        row_of_timer(timer.take_text(), start, context_.deadlines->sequence_after(cause)));
    for (std::size_t i = 0; i < planned_->carried.size(); ++i) {
      outputs_[i].add(timer.done() ? Cell{} : read_cell(timer));
    }
  }

  BatchInput input_of(Aggregate& aggregate, const RowBatch& batch, bool is_whole_batch) {
    if (aggregate.results == nullptr && !is_whole_batch) {
      return aggregate.operands.read(batch, rows_, panes_.data());
    }
    if (aggregate.results == nullptr) {
      BatchInput input = aggregate.operands.read(batch);
      input.slots = panes_.data();
      return input;
    }
    chosen_rows_.clear();
    chosen_slots_.clear();
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (!aggregate.takes(rows_[i])) continue;
      chosen_rows_.push_back(rows_[i]);
      chosen_slots_.push_back(panes_[i]);
    }
    return aggregate.operands.read(batch, chosen_rows_, chosen_slots_.data());
  }

  void run_aggregate(std::size_t index, BatchInput input) {
    input.unmatched = &notes_.unmatched;
    try {
      if (input.rows > 0) windows_->aggregate(index, input);
    } catch (const InputError& error) {
      stop(error.what());
    }
  }

  void run_aggregates(const RowBatch& batch) {
    for (Split& split : splits_) {
      run_aggregate(split.index, split.splitter.input(context_.plan->time_parser.zone()));
      split.splitter.clear();
    }
    if (rows_.empty()) return;
    const bool is_whole_batch = rows_.size() == batch.size && is_consecutive_from(rows_, 0);
    for (std::size_t i = 0; i < aggregates_.size(); ++i) {
      if (!aggregates_[i].is_split)
        run_aggregate(i, input_of(aggregates_[i], batch, is_whole_batch));
    }
    rows_.clear();
    panes_.clear();
  }

  void emit(RowBatch& batch) {
    const std::span own = std::span{outputs_}.subspan(planned_->carried.size());
    for (const PaneId id : closed_) {
      const Pane& pane = windows_->pane(id);
      std::get<LargeVector<Time>>(own[0].cells()).push_back(pane.start);
      std::get<LargeVector<Time>>(own[1].cells()).push_back(pane.end);
      std::get<LargeVector<Flag>>(own[2].cells()).emplace_back(pane.late);
    }
    windows_->append_results(closed_, own.subspan(3));
    for (std::vector<PaneId>* done : {&closed_, &skipped_}) {
      for (const PaneId id : *done) windows_->release(id);
      done->clear();
    }
    closed_rows_.view(batch);
    for (const OwnedColumn& column : outputs_) batch.columns.push_back(column.view());
  }

  WindowStates* windows_;
  /// The prefix of the stage's keys.
  std::string prefix_;
  std::optional<WindowGrid> grid_;
  std::optional<Duration> gap_;
  std::optional<ConditionTest> during_;
  std::vector<Aggregate> aggregates_;
  std::vector<Split> splits_;

  /// The rows that the aggregates have yet to see, once for each of their panes.
  std::vector<std::uint32_t> rows_;
  std::vector<PaneId> panes_;
  std::vector<std::uint32_t> chosen_rows_;
  std::vector<Slot> chosen_slots_;

  /// The panes that have closed in this batch: those to emit, and those whose row was rejected.
  std::vector<PaneId> closed_;
  std::vector<PaneId> skipped_;
  OwnedRowBatch closed_rows_;
  std::vector<OwnedColumn> outputs_;
  Buffer record_;
  Buffer carried_;
};

}  // namespace

std::unique_ptr<StageRunner> make_window_runner(const Context& context, std::size_t index) {
  return std::make_unique<WindowRunner>(context, index);
}

}  // namespace stillwell::detail
