// Processes one frame as a unit, with the outbox and the deduplication of ids.

#include <unordered_map>

#include <fmt/format.h>

#include "state/runtime/driver.hpp"
#include "state/runtime/result_collector.hpp"

namespace stillwell::detail {
namespace {

/// The fewest rows of a frame that are converted at a time.
constexpr std::size_t kChunkRows = 2048;

/// Detects the repeated ids in a frame, and records the output that each new id releases.
class IdDeduplicator {
 public:
  IdDeduplicator(const Column& column, const RetainedRows& known) : known_(&known) {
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
      is_repeat_.push_back(!in_frame_.try_emplace(id).second || known.find(id) != nullptr);
    }
  }

  [[nodiscard]] bool is_repeat(std::size_t row) const { return is_repeat_[row]; }
  [[nodiscard]] const RetainedRows::Entry& original_output(std::size_t row) const {
    const RetainedRows::Entry* const entry = known_->find(texts_[row]);
    return entry != nullptr ? *entry : in_frame_.at(texts_[row]);
  }
  /// The entry for the output that `row` releases. Output of the call's drain goes to the last id.
  RetainedRows::Entry& output_for(std::size_t row) {
    return in_frame_[texts_[std::min(row, texts_.size() - 1)]];
  }

  void remember(RetainedRows& kept) {
    for (const std::string& id : texts_) kept.add(id, std::exchange(in_frame_[id], {}));
  }

 private:
  const RetainedRows* known_;
  std::vector<std::string> texts_;
  std::vector<bool> is_repeat_;
  std::unordered_map<std::string_view, RetainedRows::Entry> in_frame_;
};

bool uses_outbox(const WorkingState& working) {
  const auto offset = working.positions.all().lower_bound(std::string{kOffsetPrefix});
  return working.ids.size() > 0 ||
         (offset != working.positions.all().end() && offset->first.starts_with(kOffsetPrefix));
}

class FrameCall final : Driver {
 public:
  FrameCall(PipelineImpl& pipeline, const Frame* frame, const ProcessOptions& options)
      : Driver(pipeline, "frame", OnFault::UndoAll),
        given_(frame),
        rows_(frame != nullptr ? frame->rows() : 0),
        options_(&options),
        to_outbox_(!options.offsets.empty() || (rows_ == 0 && uses_outbox(*working_))),
        collector_(pipeline.plan(), *working_, rows_, to_outbox_ || options.ids) {}

  Results run(const std::optional<FlushRequest>& flush) {
    Engine& engine = pipeline_->engine();
    RejectWriter& rejects = pipeline_->rejects();
    check_call();
    const bool has_bad_rows = screen();
    // The rows of windows take their key and time columns' types even from an empty frame.
    if (rows_ > 0 || (has_columns() && pipeline_->plan().row_columns)) describe_frame();
    const bool needs_rejects = rejects.sink() != nullptr && !pipeline_->committer().has_sinks() &&
                               (has_bad_rows || !rejects.is_recovered) &&
                               (!rejects.open() || has_bad_rows);

    PipelineImpl::Transaction transaction{*pipeline_};
    if (needs_rejects) pipeline_->committer().attach({rejects.sink()});
    const bool is_one_slice = rows_ <= kChunkRows && !ids_ && !flush && !has_repeated_times_ &&
                              !pipeline_->plan().is_row_at_a_time;
    if (on_fault_ == OnFault::UndoAll && pipeline_->plan().can_fail && !is_one_slice &&
        (sorted_from_ == kNoTime || !engine.accepts_sorted_rows(sorted_from_))) {
      engine.set_savepoint();
    }
    const TimeScale time_scale = working_->time_scale;
    std::optional<Fault> fault = process_chunks();
    if (!fault && flush) fault = engine.flush(*flush, *this, on_fault_);
    if (fault) {
      working_->time_scale = time_scale;
      // With rejects, the fault is an interrupt, and the earlier rows have not been undone.
      if (on_fault_ != OnFault::Reject) transaction.close();
      raise(*fault, describe(*fault));
    }
    if (options_->final && given_ != nullptr) collector_.sort_by_arrival();
    if (has_columns()) collector_.match_types(*given_);
    retain_output();
    if (is_one_slice) {
      engine.erase_expired_keys();
    } else {
      engine.end_epoch();
    }
    if (options_->commit) {
      pipeline_->commit();
    } else {
      pipeline_->defer_commit(!to_outbox_ && !ids_ && collector_.size() > 0);
      pipeline_->enforce_memory_limit();
    }
    transaction.close();

    rejects.is_recovered = true;
    working_->progress.counters.rows_out += delivered_;
    working_->progress.counters.rows_repeated += repeated_;
    return collector_.finish();
  }

 private:
  [[nodiscard]] bool has_columns() const {
    return given_ != nullptr && !std::ranges::all_of(given_->names(), is_private);
  }

  /// Refuses a wrong call before any state changes.
  void check_call() {
    const std::int64_t max_pending = pipeline_->job().max_pending;
    if (to_outbox_ && std::cmp_greater_equal(working_->outbox.rows(), max_pending)) {
      throw UsageError(fmt::format(
          "the outbox has {} rows, and max_pending is {}. Deliver what is pending and confirm it",
          working_->outbox.rows(), max_pending));
    }
    if (!options_->offsets.empty() && pipeline_->has_unprotected_rows()) {
      throw UsageError(
          "an earlier call that shares this commit had no offsets, so a crash could lose its rows. "
          "Give offsets to each such call");
    }
    if (options_->ids && options_->ids->size() != rows_) {
      throw UsageError(fmt::format("there are {} ids for {} rows", options_->ids->size(), rows_));
    }
    if (options_->ids && rows_ > 0) ids_.emplace(*options_->ids, working_->ids);
    if (rows_ > 0 || has_columns()) pipeline_->binder().expect(given_->names());
  }

  /// Scans the frame for bad cells. Returns true if it has any and there are rejects to take them,
  /// and throws if there are no rejects.
  bool screen() {
    TimeScale time_scale = working_->time_scale;
    Time last = kNoTime;
    for (std::size_t first = 0; first < rows_; first += kChunkRows) {
      const std::size_t count = std::min(kChunkRows, rows_ - first);
      if (first > 0 && options_->check) options_->check();
      const TypedRows& typed = pipeline_->binder().read(*given_, first, count, {}, time_scale);
      has_repeated_times_ |= !typed.repeated_times.empty();
      if (pipeline_->plan().only_checks_order) {
        const std::span times{typed.times, count};
        if (first == 0) sorted_from_ = times.front();
        if (has_repeated_times_ || times.front() < last || !std::ranges::is_sorted(times)) {
          sorted_from_ = kNoTime;
        }
        last = times.back();
      }
      for (const Problem& problem : typed.problems) {
        if (ids_ && ids_->is_repeat(first + problem.row)) continue;
        if (on_fault_ == OnFault::Reject) return true;
        throw InputError(fmt::format("row {}: {}. No row of the frame was taken",
                                     first + problem.row, problem.text()));
      }
    }
    return false;
  }

  void describe_frame() {
    static const Rows nothing_known;
    const Plan& plan = pipeline_->plan();
    const bool stores_rows = plan.whole_rows || ((to_outbox_ || ids_) && !plan.row_columns);
    // A column that cannot be stored throws here, before any state changes.
    for (std::size_t i = 0; stores_rows && rows_ > 0 && i < given_->names().size(); ++i) {
      (void)given_->read_whole(i, 0, 1);
    }
    set_input(*given_, nothing_known, stores_rows);
  }

  // Other threads look up keys ahead only within a chunk, but signals and rescales wait for its
  // end. So chunks grow while they finish quickly.
  std::optional<Fault> process_chunks() {
    constexpr std::size_t kMostCells = std::size_t{1} << 18;
    constexpr std::size_t kSlices = 4;
    constexpr std::chrono::milliseconds kQuick{20};
    const std::size_t columns = std::max<std::size_t>(pipeline_->plan().reads.size(), 2);
    for (std::size_t first = 0, count = kChunkRows; first < rows_;) {
      if (first > 0 && options_->check && !pipeline_->plan().has_maps) options_->check();
      pipeline_->router().between_batches();
      const auto start = std::chrono::steady_clock::now();
      if (auto fault = process_rows(first, std::min(count, rows_ - first))) return fault;
      first += count;
      const auto spent = std::chrono::steady_clock::now() - start;
      const std::size_t most =
          std::max(kMostCells, 4 * kSlices * pipeline_->engine().slice_rows()) / columns;
      if (spent < kQuick && 2 * count <= most && !needs_cells_) count *= 2;
      if (spent > 4 * kQuick) count = std::max(kChunkRows, count / 2);
    }
    first_row_ = rows_;
    return std::nullopt;
  }

  std::size_t find_duplicate(std::size_t begin, std::size_t end) override {
    if (!ids_) return end;
    while (begin < end && !ids_->is_repeat(begin)) ++begin;
    return begin;
  }

  bool answer_duplicate(std::size_t row) override {
    if (!ids_ || !ids_->is_repeat(row)) return false;
    collector_.add_again(ids_->original_output(row), row);
    ++repeated_;
    return true;
  }

  void deliver(const RowBatch& batch) override {
    const std::size_t first = collector_.size();
    collector_.add(batch, input_, first_row_);
    delivered_ += batch.size;
    for (std::size_t row = first; ids_ && row < collector_.size(); ++row) {
      collector_.store(row, ids_->output_for(collector_.cause(row)));
    }
  }

  void attach_sinks() override {
    if (pipeline_->committer().has_sinks()) return;
    (void)pipeline_->rejects().open();
    pipeline_->committer().attach({pipeline_->rejects().sink()});
  }

  [[nodiscard]] std::string describe(const Fault& fault) {
    const std::string what = fault.problem.text();
    const bool in_frame = first_row_ < rows_;
    std::string place = in_frame ? fmt::format("row {}", first_row_ + fault.cause) : "";
    if (!fault.record.empty() && (!in_frame || fault.origin != RowOrigin{})) {
      place += (in_frame ? " released " : "") + ("the row " + locate(fault, 0).row);
    }
    return fmt::format(
        "{}: {}{} {}", place, what, what.ends_with('?') ? "" : ".",
        given_ != nullptr ? "No row of the frame was taken" : "Nothing was released");
  }

  /// Adds what the caller will need after a crash to the commit: ids, pending rows and offsets.
  void retain_output() {
    if (ids_) {
      ids_->remember(working_->ids);
      working_->ids.keep_newest(
          std::max(rows_, static_cast<std::size_t>(pipeline_->job().max_ids)));
    }
    RetainedRows::Entry entry;
    for (std::size_t row = 0; to_outbox_ && row < collector_.size(); ++row) {
      collector_.store(row, entry);
    }
    if (entry.count > 0) {
      working_->outbox.add(std::to_string(working_->outbox.next_serial()), entry);
    }
    for (const auto& [name, offset] : options_->offsets) {
      working_->positions.set(std::string{kOffsetPrefix} + name, offset);
    }
  }

  /// Null for a call that only flushes.
  const Frame* given_;
  std::size_t rows_;
  const ProcessOptions* options_;
  bool to_outbox_;
  ResultCollector collector_;
  std::optional<IdDeduplicator> ids_;
  std::uint64_t delivered_ = 0;
  std::uint64_t repeated_ = 0;
  bool has_repeated_times_ = false;
  /// The frame's first time, if the frame is sorted by time.
  Time sorted_from_ = kNoTime;
};

}  // namespace

Results process(PipelineImpl& pipeline, const Frame* frame, const ProcessOptions& options,
                const std::optional<FlushRequest>& flush) {
  return FrameCall{pipeline, frame, options}.run(flush);
}

}  // namespace stillwell::detail
