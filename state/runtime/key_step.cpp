// A step runs the same code as any other pipeline. It loads one key into a pipeline that has no
// store, processes the rows, saves the key, and leaves the pipeline empty for the next step.

#include "stillwell/state/key_step.hpp"

#include <array>
#include <mutex>
#include <set>

#include "state/format/stored_tables.hpp"
#include "state/runtime/driver.hpp"
#include "state/runtime/step_state.hpp"
#include "stillwell/state/reader.hpp"

namespace stillwell {
namespace detail {
namespace {

class RejectList final : public Sink {
 public:
  explicit RejectList(std::vector<Value>& rejects) : rejects_(&rejects) {}

  [[nodiscard]] std::string name() const override { return "the rejects"; }
  bool open(const Positions& /*positions*/, const Layout& layout) override {
    columns_ = layout.columns;
    return true;
  }
  void start() override {}
  void write(const Output& output) override {
    for (std::size_t row = 0; row < output.rows; ++row) {
      Value reject;
      for (std::size_t i = 0; i < columns_.size(); ++i) {
        reject.set(columns_[i], text_of(output.cells[i].cell(row)));
      }
      rejects_->push_back(reject.without({"source", "line"}));
    }
  }
  void mark(Positions& /*positions*/, bool /*last*/) override {}

 private:
  std::vector<Value>* rejects_;
  std::vector<std::string> columns_;
};

std::set<Time> stored_timers(const Snapshot& stored, const Value& job, std::string_view key) {
  std::set<Time> times;
  for (const StoredTable& part : stored_tables(job)) {
    if (part.kind != StoredTable::Kind::Timers) continue;
    if (const auto buffer = read_entry(stored, entry_key(part.table, key))) {
      for_each_held(*buffer, [&](Time time, const StoredRow&) { times.insert(time); });
    }
  }
  return times;
}

std::optional<FlushRequest> flush_request_of(const StepOptions& options, Duration delay) {
  using enum KeyFlush::Reason;
  if (options.final) return FlushRequest{Drain};
  if (options.idle) return FlushRequest{.reason = Idle, .all_idle = true};
  if (options.watermark) return FlushRequest{Advance, earlier(*options.watermark, delay)};
  return std::nullopt;
}

}  // namespace

/// Runs one step at a time. After an exception it may still have a key, and must be discarded.
class StepRunner {
 public:
  StepRunner(const Job& job, bool has_rejects)
      : delay_(job.max_delay.value_or(Duration{})),
        pipeline_(job, nullptr, has_rejects ? std::make_unique<RejectList>(rejects_) : nullptr, {}),
        working_(&pipeline_.working()) {}

  StepResult run(std::string_view state, const Frame* rows, const StepOptions& options) {
    describe(options.change);
    if (!state.empty() && !load(state)) {
      const std::string upgraded = upgrade(state, options.change);
      if (!upgraded.empty()) load(upgraded);
    }
    StepResult result;
    result.rows =
        process(pipeline_, rows, {.final = options.final}, flush_request_of(options, delay_));
    pipeline_.engine().end_epoch();
    result.rejects = std::exchange(rejects_, {});
    const KeyIndex& index = working_->tables.index();
    if (index.keys() > 1) {
      throw UsageError("a step takes the rows of one key, and these have several");
    }
    for (Slot slot = 0; slot < index.size(); ++slot) {
      if (!index.is_used(slot)) continue;
      save(slot, result);
      working_->tables.drop(slot);
    }
    forget();
    return result;
  }

  /// Row schemas are cached, and would pile up if the rows' fields kept changing.
  [[nodiscard]] bool is_reusable() const {
    constexpr std::size_t kMostSchemas = 1024;
    return working_->schemas.cached() <= kMostSchemas;
  }

 private:
  /// A description records the stages that were reset, so that each key's are reset only once.
  void describe(const JobChange& change) {
    if (!job_.empty() && change.reset == reset_) return;
    reset_ = change.reset;
    Value description = pipeline_.description();
    if (!reset_.empty()) description.set("reset", Value::strings(reset_));
    job_ = compress_job(description);
  }

  /// Loads nothing, and returns false, if the bytes are of another format or another job.
  bool load(std::string_view bytes) {
    if (!StepState::is_current(bytes)) return false;
    const StepState state = StepState::read(bytes);
    if (state.job != job_) return false;
    working_->load_progress(state.progress, StepStore::kName);
    for (const std::string_view schema : state.schemas) working_->schemas.add(schema);
    working_->cold.adopt(state.key, state.entries);
    const Plan& plan = pipeline_.plan();
    if (plan.where || !plan.chosen.empty()) check_buffered_rows(plan, *working_);
    return true;
  }

  /// Migrates a state as any store is migrated. That happens once for each key.
  [[nodiscard]] std::string upgrade(std::string_view state, const JobChange& change) const {
    const auto store = std::make_shared<StepStore>(state);
    PipelineImpl migrating{pipeline_.job(), store, nullptr, change};
    migrating.working().lookups.keep_out_of_store();
    migrating.commit();
    return store->bytes(job_, migrating.working().stage_tables);
  }

  void save(Slot slot, StepResult& result) {
    KeyedTables& tables = working_->tables;
    const KeyCounts counts = tables.counts(slot);
    KeyIndex::Digits digits{};
    StepState state{.job = job_,
                    .progress = working_->describe_progress(),
                    .schemas = schemas(counts.waiting() > 0),
                    .key = tables.index().text(slot, digits)};
    archives_.resize(tables.parts());
    for (std::size_t part = 0; part < tables.parts(); ++part) {
      if (tables.part(part).is_blank(slot)) continue;
      const std::string_view bytes = tables.save(part, slot, archives_[part]);
      tables.check_size(part, slot, bytes.size());
      state.entries.emplace_back(tables.bucket(part, 0).table, bytes);
    }
    result.state = state.bytes();
    result.held = counts.held;
    if (!result.state.empty()) result.timers = times_due(slot, state.key);
  }

  /// Only held rows need the row schemas, so a key that has none keeps only a few.
  [[nodiscard]] std::vector<std::string_view> schemas(bool has_rows) const {
    constexpr std::size_t kMaxUnusedBytes = 1024;
    std::vector<std::string_view> all;
    all.reserve(working_->schemas.size());
    std::size_t size = 0;
    for (std::uint32_t id = 0; id < working_->schemas.size(); ++id) {
      size += all.emplace_back(working_->schemas[id].encoded).size();
    }
    if (!has_rows && size > kMaxUnusedBytes) all.clear();
    return all;
  }

  /// The watermarks of the key's timers, and of the first row in its reorder buffer.
  std::vector<Time> times_due(Slot slot, std::string_view key) {
    KeyedTables& tables = working_->tables;
    std::set<Time> times;
    for (const RowBuffers* const timers : tables.timers()) {
      const RowBuffer& buffer = (*timers)[slot];
      for (std::size_t i = 0; i < buffer.size(); ++i) times.insert(later(buffer.time(i), delay_));
    }
    for (std::size_t part = 0; part < tables.parts(); ++part) {
      if (tables.bucket(part, 0).table != kReorderTable) continue;
      const RowBuffer& buffer = dynamic_cast<const RowBuffers&>(tables.part(part))[slot];
      if (!buffer.empty()) times.insert(later(buffer.time(0), delay_));
    }
    // A timer that follows a window is due only once that window's rows have left.
    if (const Time due = pipeline_.engine().next_deadline(key); due != kNoTime) times.insert(due);
    return {times.begin(), times.end()};
  }

  /// Resets all that a key leaves outside its slot.
  void forget() {
    const Job& job = pipeline_.job();
    if (job.ttl) {
      // The expiry queue has the slot under this key's time, which may be after the next key's.
      working_->progress.clock.now = Time::max();
      pipeline_.engine().end_epoch();
    }
    working_->progress.sequence = 0;
    working_->progress.clock = {};
    working_->time_scale = {job.time_unit};
    working_->schemas.clear();
  }

  Duration delay_;
  std::vector<Value> rejects_;
  PipelineImpl pipeline_;
  WorkingState* working_;
  /// The compressed description, and the `JobChange::reset` that it records.
  std::string job_;
  std::vector<std::string> reset_;
  std::vector<OutputArchive> archives_;
};

}  // namespace detail

struct Stepper::Impl {
  Job job;
  std::mutex mutex;
  /// The runners that no thread is using: those without rejects, and those with.
  std::array<std::vector<std::unique_ptr<detail::StepRunner>>, 2> idle;
};

Stepper::Stepper(Job job) : impl_(std::make_shared<Impl>()) {
  detail::check_single_key(job, "A host");
  job.set("workers", 1);
  job.idle_timeout.reset();
  job.memory_limit.reset();
  impl_->job = std::move(job);
}

StepResult Stepper::operator()(std::string_view state, const Frame* rows,
                               const StepOptions& options) const {
  auto& idle = impl_->idle[options.rejects ? 1 : 0];
  std::unique_ptr<detail::StepRunner> runner;
  if (const std::scoped_lock lock{impl_->mutex}; !idle.empty()) {
    runner = std::move(idle.back());
    idle.pop_back();
  }
  if (!runner) runner = std::make_unique<detail::StepRunner>(impl_->job, options.rejects);
  StepResult result = runner->run(state, rows, options);
  if (runner->is_reusable()) {
    const std::scoped_lock lock{impl_->mutex};
    idle.push_back(std::move(runner));
  }
  return result;
}

StepResult step(Job job, std::string_view state, const Frame* rows, const StepOptions& options) {
  return Stepper{std::move(job)}(state, rows, options);
}

Value decode_state(std::string_view state, const Catalogue* catalogue) {
  const detail::StepStore store{state};
  const std::optional<std::string> key = store.key();
  if (!key) throw StoreError("this state is empty");
  const StateReader reader{store.snapshot(), catalogue};
  const auto parts = detail::decode_key(reader.job()["key"].as_list().size(), *key);
  const std::set<Time> timers = detail::stored_timers(reader.snapshot(), reader.job(), *key);
  const Value states = reader.get(parts);
  return Value::object({{"key", Value::strings(parts)},
                        {"states", states.is_null() ? Value::object({}) : states},
                        {"held", reader.info()["held"]},
                        {"timers", Value::List{timers.begin(), timers.end()}},
                        {"job", reader.job().without({"next_table"})}});
}

}  // namespace stillwell
