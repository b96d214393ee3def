#include "state/runtime/pipeline_impl.hpp"

#include <algorithm>
#include <array>
#include <set>

#include <fmt/format.h>

#include "core/os/resources.hpp"
#include "state/format/packed_commit.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
void check_buffered_rows(const Plan& plan, const WorkingState& working) try {
  if (!working.has_waiting() && working.outbox.rows() == 0) return;
  std::set<std::string> columns;
  for (std::uint32_t id = 0; id < working.schemas.size(); ++id) {
    columns.insert(working.schemas[id].columns.begin(), working.schemas[id].columns.end());
  }
  (void)plan.locate(std::vector(columns.begin(), columns.end()));
} catch (const UsageError& error) {
  throw UsageError(std::string{"for the rows that wait in the store, "} + error.what());
}

namespace {

/// A store with no identity is itself in memory, so evicting keys to it would free nothing.
Job with_memory_limit(Job job, const Store* store) {
  if (!job.memory_limit && store != nullptr && !store->identity().empty()) {
    job.memory_limit = default_memory_limit();
  }
  return job;
}

/// Format 1's writers read a frame's integer times as nanoseconds, whatever their size.
bool has_doubtful_nanoseconds(const WorkingState& working) {
  const Duration last = working.progress.clock.last_row.time_since_epoch();
  if (working.time_scale.unit != Duration{1} || last <= Duration{}) return false;
  return std::ranges::any_of(std::array{1'000, 1'000'000, 1'000'000'000}, [&](int factor) {
    return last < Duration::max() / factor && is_of_this_century(Time{last * factor});
  });
}

double seconds_in(Duration span) { return std::chrono::duration<double>{span}.count(); }

}  // namespace

PipelineImpl::Call::Call(PipelineImpl& pipeline)
    : guard_(pipeline.edit_lock_), pipeline_(&pipeline) {
  pipeline.check_usable();
  const Clock::time_point now = pipeline.call_start_.emplace(Clock::now());
  pipeline.router_.between_batches(now - pipeline.call_end_);
  pipeline.monitor_->start_call(now);
}

PipelineImpl::Call::~Call() {
  PipelineImpl& pipeline = *pipeline_;
  if (pipeline.has_failed_) pipeline.committer_.close_sinks();
  const Clock::time_point now = pipeline.call_end_ = Clock::now();
  pipeline.stats_.seconds +=
      seconds_in(now - std::exchange(pipeline.call_start_, {}).value_or(now));
  pipeline.monitor_->offer();
}

PipelineImpl::PipelineImpl(Job job, std::shared_ptr<Store> store, std::unique_ptr<Sink> rejects,
                           const JobChange& change)
    : given_(with_memory_limit(std::move(job), store.get())),
      store_(std::move(store)),
      plan_(given_),
      job_(plan_.resolved(given_)),
      claim_(store_.get()),
      upgrade_(plan_upgrade(store_.get(), job_, change)),
      stored_(store_.get(), std::move(upgrade_.migration)),
      binder_(plan_, store_ ? store_->longest_key() : std::nullopt),
      working_(job_, plan_, store_ ? &stored_ : nullptr, upgrade_.tables),
      rejects_(std::move(rejects), working_, store_ != nullptr),
      router_(job_, working_.tables),
      cache_(job_, working_, router_.threads()),
      engine_(job_, plan_, working_, router_, cache_),
      committer_(stored_, upgrade_.job, working_, engine_, cache_, router_.threads()),
      monitor_(std::make_shared<StatusMonitor>(job_, upgrade_, store_.get(), edit_lock_,
                                               [this] { return sample_status(); })) {
  committer_.recover();
  check_buffered_rows(plan_, working_);
  if (working_.owned) check_single_key(job_, "A split");
  engine_.start();
  cache_.start();
  stats_.rows_before = working_.progress.sequence;
  stats_.notices = upgrade_.notices;
  if (!job_.time_unit && has_doubtful_nanoseconds(working_)) {
    stats_.notices.emplace_back(
        "the store reads integer times as nanoseconds, which puts them in January 1970. If they "
        "count another unit, start a new store. If not, give time_unit ns");
  }
  if (!store_ || store_->identity().empty()) return;
  try {
    control_.emplace(store_->identity(), std::bind_front(&PipelineImpl::answer, this));
  } catch (const IoError& error) {
    stats_.notices.push_back(std::string{"`stillwell rescale` and edits cannot reach this job: "} +
                             error.what());
  }
}

PipelineImpl::~PipelineImpl() {
  edit_lock_.close();
  monitor_->close();
  control_.reset();
}

void PipelineImpl::check_usable() const {
  if (!has_failed() && open_transactions_ == 0) return;
  throw StoreError(
      "this pipeline failed part-way through a call; open a new one to resume from the last "
      "commit");
}

void PipelineImpl::commit() {
  Transaction transaction{*this};
  committer_.finish();
  enforce_memory_limit();
  has_unprotected_rows_ = false;
  edit_lock_.set_uncommitted(false);
  transaction.close();
}

void PipelineImpl::defer_commit(bool has_unprotected_rows) {
  has_unprotected_rows_ |= has_unprotected_rows;
  edit_lock_.set_uncommitted(true);
}

void PipelineImpl::enforce_memory_limit() {
  if (!cache_.can_evict()) return;
  engine_.end_epoch();
  cache_.evict();
}

std::uint64_t PipelineImpl::edit(const Editor& editor) {
  std::unique_ptr<Snapshot> newest = store_->snapshot();
  const std::uint64_t commit = newest->commit() + 1;
  const std::vector<Changes> changes = editor(*newest);
  newest.reset();
  if (changes.empty()) return 0;
  check_edited_states(changes);
  Transaction transaction{*this};
  committer_.commit_edit(changes);
  transaction.close();
  return commit;
}

/// An editor may lack the job's operators, and so have checked the states only by their schemas.
void PipelineImpl::check_edited_states(std::span<const Changes> all) const {
  const std::vector<std::uint32_t>& tables = upgrade_.tables;
  for (const Changes& changes : all) {
    const auto table = std::ranges::find(tables, changes.bucket().table);
    if (table == tables.end()) continue;
    const Stage& stage = job_.stages[static_cast<std::size_t>(table - tables.begin())];
    for_each_change(changes.bytes(), [&](const Change& change) {
      try {
        if (change.value) (void)stage.op.load_one(*change.value);
      } catch (const Error& error) {
        throw InputError(fmt::format("stage {}, {}: {}. Nothing was changed", quote(stage.name),
                                     key_space(job_, stage).describe(change.key), error.what()));
      }
    });
  }
}

void PipelineImpl::yield_to_edit() {
  edit_lock_.yield();
  if (has_failed_) throw StoreError("an edit failed while it was being committed");
}

// state/control/client.cpp is the other end of these requests.
Value PipelineImpl::answer(const Value& request, const ControlConnection& connection) {
  constexpr std::chrono::seconds kEditTimeout{300};
  const Value& command = request["command"];
  if (command == Value{"status"}) return monitor_->status();
  if (command == Value{"rescale"}) {
    return router_.rescale(WorkerCount::from_value(request["workers"])).value();
  }
  if (command != Value{"edit"}) {
    throw UsageError("the running job does not know the command " + command.json());
  }
  Value number;
  edit_lock_.borrow([&](bool in_run) {
    if (!in_run) {
      check_usable();
      commit();
    }
    number = edit([&](const Snapshot& newest) {
      connection.answer(newest.commit());
      return unpack(connection.receive(kEditTimeout).as_string());
    });
  });
  return number;
}

void PipelineImpl::report_run(SourceProgress source, bool is_interrupted) {
  stats_.source = std::move(source);
  stats_.interrupted = is_interrupted;
}

Stats PipelineImpl::stats() const {
  Stats now = stats_;
  const Progress& progress = working_.progress;
  const KeyCounts counts = working_.counts();
  static_cast<Counters&>(now) = progress.counters;
  now.rows_in = progress.sequence - stats_.rows_before;
  now.folds = store_ ? store_->folds() : 0;
  now.rows_held = counts.held;
  now.rows_pending = working_.outbox.rows();
  now.timers = counts.timers;
  now.keys = counts.keys;
  now.keys_in_memory = working_.tables.index().keys();
  now.workers = router_.report();
  now.time_unit = working_.time_scale.unit;
  now.commits = committer_.commits();
  now.commit = committer_.newest();
  now.commit_seconds = seconds_in(committer_.time_spent());
  now.clock = progress.clock.now;
  now.stage_rows = progress.stage_rows;
  if (call_start_) now.seconds += seconds_in(Clock::now() - *call_start_);
  return now;
}

Value PipelineImpl::sample_status() const {
  const Stats now = stats();
  Value stages;
  for (std::size_t i = 0; i < job_.stages.size(); ++i) {
    stages.set(job_.stages[i].name, Value::object({{"rows_in", now.stage_rows[i]},
                                                   {"rows_out", now.stage_rows[i + 1]}}));
  }
  return Value::object({{"stats", now.value()},
                        {"stages", stages},
                        {"workers", now.workers.value()},
                        {"shards", router_.shards()},
                        {"failed", has_failed()}});
}

}  // namespace stillwell::detail
