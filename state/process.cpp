// Frames through a pipeline, with the outbox and the memory of ids.

#include <unordered_map>

#include <fmt/format.h>

#include "state/collector.hpp"
#include "state/machinery.hpp"

namespace stillwell::detail {
namespace {

/// Rows of a frame taken at a time: few enough that their columns stay in the cache between stages.
constexpr std::size_t kChunkRows = 2048;

/// The ids of a frame's rows, and the rows that each has released.
class Ids {
 public:
  Ids(const Column& column, const KeptRows& known) : known_(&known) {
    const std::string name = "ids";
    const KeyColumn ids{&name, column};
    KeyReader reader;
    Problems problems;
    std::visit(
        [&]<class T>(const T& keys) {
          if constexpr (!std::is_same_v<T, std::monostate>) {
            for (const auto key : keys) texts_.push_back(text_of(Cell{key}));
          }
        },
        reader.read({&ids, 1}, problems));
    if (!problems.empty()) {
      const Problem& bad = problems.front();
      throw UsageError(fmt::format(
          "id {} is {}", bad.row, bad.value.size() > Job::kLongestKey ? "over 64 KiB" : "missing"));
    }
    for (const std::string& id : texts_) {
      is_repeat_.push_back(!now_.try_emplace(id).second || known.find(id) != nullptr);
    }
  }

  [[nodiscard]] bool is_repeat(std::size_t row) const { return is_repeat_[row]; }
  [[nodiscard]] const KeptRows::Entry& first_answer(std::size_t row) const {
    const KeptRows::Entry* const entry = known_->find(texts_[row]);
    return entry != nullptr ? *entry : now_.at(texts_[row]);
  }
  /// Where the rows go that this row releases. The last id also answers for the call's drain.
  KeptRows::Entry& answer(std::size_t row) {
    return now_[texts_[std::min(row, texts_.size() - 1)]];
  }

  void remember(KeptRows& kept) {
    for (const std::string& id : texts_) kept.add(id, std::exchange(now_[id], {}));
  }

 private:
  const KeptRows* known_;
  std::vector<std::string> texts_;
  std::vector<bool> is_repeat_;
  std::unordered_map<std::string_view, KeptRows::Entry> now_;
};

bool uses_outbox(const Working& working) {
  const auto offset = working.positions.all().lower_bound(std::string{kOffsetPrefix});
  return working.ids.size() > 0 ||
         (offset != working.positions.all().end() && offset->first.starts_with(kOffsetPrefix));
}

class FrameCall final : Outlet {
 public:
  FrameCall(Machinery& parts, const Frame* frame, const ProcessOptions& options)
      : parts_(&parts),
        working_(&parts.working),
        frame_(frame),
        rows_(frame != nullptr ? frame->rows() : 0),
        options_(&options),
        to_outbox_(!options.offsets.empty() || (rows_ == 0 && uses_outbox(*working_))),
        on_fault_(parts.rejects ? OnFault::Reject : OnFault::TakeNothing),
        collector_(parts.plan, *working_, rows_, to_outbox_ || options.ids) {}

  Results run(const std::optional<Sweep>& sweep) {
    const bool opened_rejects = check();
    parts_->failed = true;
    if (opened_rejects) parts_->committer.attach({parts_->rejects.get()});
    const bool is_one_slice = rows_ <= kChunkRows && !ids_ && !sweep && !has_repeated_times_;
    if (on_fault_ == OnFault::TakeNothing && parts_->plan.can_fail && !is_one_slice &&
        (sorted_from_ == kNoTime || !parts_->engine.takes_sorted_rows(sorted_from_))) {
      parts_->engine.pin();
    }
    const TimeScale time_scale = working_->time_scale;
    std::optional<Fault> fault;
    while (!fault && first_ < rows_) fault = take_chunk();
    if (!fault && sweep) fault = parts_->engine.release(*sweep, *this, on_fault_);
    if (fault) {
      working_->time_scale = time_scale;
      parts_->failed = on_fault_ == OnFault::Reject;  // An interrupt has cut the frame short.
      Machinery::raise(*fault, describe(*fault));
    }
    if (options_->final && frame_ != nullptr) collector_.sort_by_arrival();
    keep();
    if (is_one_slice) {
      parts_->engine.tidy();
    } else {
      parts_->engine.settle();
    }
    if (options_->commit) {
      parts_->commit();
    } else {
      parts_->turnstile.set_unsettled(true);
      parts_->keep_memory_limit();
    }
    parts_->failed = false;
    parts_->rejects_settled = true;
    parts_->stats.rows_out += delivered_;
    parts_->stats.rows_repeated += repeated_;
    return collector_.finish();
  }

 private:
  /// Refuses what can be refused before any state changes. True if the rejects are to be attached.
  bool check() {
    if (to_outbox_ && std::cmp_greater_equal(working_->outbox.rows(), parts_->job.max_pending)) {
      throw UsageError(fmt::format(
          "the outbox has {} rows, and max_pending is {}. Deliver what is pending and confirm it",
          working_->outbox.rows(), parts_->job.max_pending));
    }
    if (!options_->offsets.empty() && parts_->has_unkept_rows) {
      throw UsageError(
          "an earlier call that shares this commit had no offsets, so a crash could lose its rows. "
          "Give offsets to each such call");
    }
    if (options_->ids && options_->ids->size() != rows_) {
      throw UsageError(fmt::format("there are {} ids for {} rows", options_->ids->size(), rows_));
    }
    if (options_->ids && rows_ > 0) ids_.emplace(*options_->ids, working_->ids);
    if (frame_ != nullptr && (rows_ > 0 || !std::ranges::all_of(frame_->names(), is_private))) {
      parts_->binder.expect(frame_->names());
    }
    const bool has_bad_rows = screen();
    if (rows_ > 0 && (parts_->plan.whole_rows || to_outbox_ || ids_)) {
      for (std::size_t i = 0; i < frame_->names().size(); ++i) (void)frame_->read_whole(i, 0, 1);
      shape_ = &working_->shapes.intern({"frame"}, {}, frame_->names(), frame_->notes());
    }
    if (!parts_->rejects || parts_->committer.has_sinks()) return false;
    return (has_bad_rows || !parts_->rejects_settled) && (!parts_->open_rejects() || has_bad_rows);
  }

  /// Looks for a row with a bad cell. Throws for one if there are no rejects.
  bool screen() {
    TimeScale time_scale = working_->time_scale;
    Time last = kNoTime;
    for (std::size_t first = 0; first < rows_; first += kChunkRows) {
      const std::size_t count = std::min(kChunkRows, rows_ - first);
      if (first > 0 && options_->check) options_->check();
      const TypedRows& typed = parts_->binder.read(*frame_, first, count, {}, time_scale);
      has_repeated_times_ |= !typed.repeated_times.empty();
      if (parts_->plan.only_checks_order) {
        const std::span times{typed.times, count};
        if (first == 0) sorted_from_ = times.front();
        if (has_repeated_times_ || times.front() < last || !std::ranges::is_sorted(times)) {
          sorted_from_ = kNoTime;
        }
        last = times.back();
      }
      for (const Problem& problem : typed.problems) {
        if (ids_ && ids_->is_repeat(first + problem.row)) continue;
        if (parts_->rejects) return true;
        throw InputError(fmt::format("row {}: {}. No row of the frame was taken",
                                     first + problem.row, problem.text()));
      }
    }
    return false;
  }

  std::optional<Fault> take_chunk() {
    if (first_ > 0 && options_->check && !parts_->plan.has_maps) options_->check();
    parts_->router.between_batches();
    const std::size_t count = std::min(kChunkRows, rows_ - first_);
    arrivals_.typed = &parts_->binder.read(*frame_, first_, count, {}, working_->time_scale);
    if (shape_ != nullptr) {
      cells_.clear();
      for (std::size_t i = 0; i < frame_->names().size(); ++i) {
        cells_.push_back(frame_->read_whole(i, first_, count));
      }
      arrivals_.cells = cells_;
      arrivals_.shapes = {&shape_, 1};
    }
    std::span<const Problem> problems = arrivals_.typed->problems;
    for (std::size_t begin = 0; begin < count;) {
      const std::size_t bad = problems.empty() ? count : problems.front().row;
      std::size_t end = ids_ ? begin : bad;
      while (ids_ && end < bad && !ids_->is_repeat(first_ + end)) ++end;
      if (auto fault = parts_->engine.take(arrivals_, begin, end, *this, on_fault_)) return fault;
      if (end == count) break;
      if (ids_ && ids_->is_repeat(first_ + end)) {
        collector_.add_again(ids_->first_answer(first_ + end), first_ + end);
        ++repeated_;
      } else {
        reject({static_cast<std::uint32_t>(bad), problems.front()}, working_->progress.sequence++);
      }
      if (end == bad) problems = problems.subspan(1);
      begin = end + 1;
    }
    first_ += count;
    return std::nullopt;
  }

  void deliver(const Flow& flow) override {
    const std::size_t first = collector_.size();
    collector_.add(flow, arrivals_, first_);
    delivered_ += flow.size;
    for (std::size_t row = first; ids_ && row < collector_.size(); ++row) {
      collector_.store(row, ids_->answer(collector_.cause(row)));
    }
  }

  void reject(const Fault& fault, std::uint64_t sequence) override {
    if (!parts_->committer.has_sinks()) {
      (void)parts_->open_rejects();
      parts_->committer.attach({parts_->rejects.get()});
    }
    parts_->reject(fault.record.empty() ? Refusal{"frame", arrivals_.line(fault.cause, sequence),
                                                  frame_->text(first_ + fault.cause)}
                                        : parts_->locate(fault.record),
                   fault);
  }

  [[nodiscard]] std::string describe(const Fault& fault) const {
    const std::string what = fault.problem.text();
    const bool in_frame = first_ < rows_;
    std::string place = in_frame ? fmt::format("row {}", first_ + fault.cause) : "";
    if (!fault.record.empty() && (!in_frame || fault.ticket != Ticket{})) {
      place += (in_frame ? " released " : "") + ("the row " + parts_->locate(fault.record).row);
    }
    return fmt::format(
        "{}: {}{} {}", place, what, what.ends_with('?') ? "" : ".",
        frame_ != nullptr ? "No row of the frame was taken" : "Nothing was released");
  }

  /// Notes what the caller will need after a crash.
  void keep() {
    if (ids_) {
      ids_->remember(working_->ids);
      working_->ids.keep_youngest(std::max(rows_, static_cast<std::size_t>(parts_->job.max_ids)));
    }
    KeptRows::Entry entry;
    for (std::size_t row = 0; to_outbox_ && row < collector_.size(); ++row) {
      collector_.store(row, entry);
    }
    if (entry.count > 0) {
      working_->outbox.add(std::to_string(working_->outbox.next_serial()), entry);
    }
    for (const auto& [name, offset] : options_->offsets) {
      working_->positions.set(std::string{kOffsetPrefix} + name, offset);
    }
    parts_->has_unkept_rows |= !to_outbox_ && !ids_ && collector_.size() > 0;
  }

  Machinery* parts_;
  Working* working_;
  const Frame* frame_;
  std::size_t rows_;
  const ProcessOptions* options_;
  bool to_outbox_;
  OnFault on_fault_;
  Collector collector_;
  std::optional<Ids> ids_;
  const Shape* shape_ = nullptr;
  std::uint64_t delivered_ = 0;
  std::uint64_t repeated_ = 0;
  bool has_repeated_times_ = false;
  /// The first time of a frame that is known to be in order of time.
  Time sorted_from_ = kNoTime;

  // The present chunk.
  std::size_t first_ = 0;
  Arrivals arrivals_;
  std::vector<Column> cells_;
};

}  // namespace

Results process(Machinery& parts, const Frame* frame, const ProcessOptions& options,
                const std::optional<Sweep>& sweep) {
  return FrameCall{parts, frame, options}.run(sweep);
}

Results pending(const Machinery& parts) {
  Collector collector{parts.plan, parts.working, 0, false};
  const KeptRows& outbox = parts.working.outbox;
  for (std::size_t age = 0; age < outbox.size(); ++age) collector.add_again(outbox[age], 0);
  return collector.finish();
}

}  // namespace stillwell::detail
