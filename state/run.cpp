// A source's rows through a pipeline to a sink.

#include <functional>

#include <fmt/format.h>

#include "state/layout.hpp"
#include "state/machinery.hpp"
#include "state/sink_writer.hpp"

namespace stillwell::detail {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kPollInterval = std::chrono::milliseconds{50};
/// Rows wait while a commit is cut. Where that takes long, the next comes later, so that cuts take
/// at most a tenth of the time.
constexpr int kWorkPerCut = 9;
/// That saves nothing where most keys are new, and would only make the commits ever larger.
constexpr std::size_t kManyNewKeys = std::size_t{1} << 17;

class Run final : Outlet {
 public:
  Run(Machinery& parts, Source& source, Sink& sink, const RunOptions& options)
      : parts_(&parts),
        working_(&parts.working),
        source_(&source),
        sink_(&sink),
        options_(&options),
        on_fault_(parts.rejects ? OnFault::Reject : OnFault::StopAtRow) {}

  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() override { source_->close(); }

  void run() {
    parts_->stats.interrupted = false;
    const bool sinks_complete = open();
    if (!keep_going()) return;
    read();

    parts_->failed = true;
    if (rows_ != nullptr || !sinks_complete) attach();
    take_all();
    mark_source();
    const bool ended = !parts_->stats.interrupted && !stop_;
    if (options_->always_drain || (ended && !options_->keep_open)) {
      drain();
    } else if (ended && !source_->withholds_rows()) {
      release_idle();
    }
    parts_->engine.settle();
    parts_->commit();
    tell_source();

    parts_->stats.source = source_->progress();
    if (stop_) std::rethrow_exception(stop_);
  }

 private:
  /// Opens the run's ends, changing nothing. True if every sink is complete as it stands.
  bool open() {
    const Plan& plan = parts_->plan;
    const bool verbatim = !source_->syntax().empty() && source_->syntax() == sink_->syntax();
    demand_ = plan.demand();
    demand_.every_column = !verbatim && plan.chosen.empty();
    demand_.time_unit = working_->time_scale.unit;
    demand_.idle_timeout = parts_->job.idle_timeout;
    demand_.keep_waiting = [this] { return keep_going(); };
    demand_.keep_open = options_->keep_open;
    demand_.may_be_empty = working_->has_waiting();
    demand_.crew = &parts_->router.crew();
    demand_.durable = parts_->store != nullptr;
    demand_.commit_start = [this](Source& source) {
      source.mark(0, working_->positions);
      parts_->committer.commit_now();
    };
    check_outboxes();
    std::vector<std::string> columns = columns_ = source_->open(working_->positions, demand_);
    has_source_ = !columns.empty();
    if (has_source_) {
      parts_->binder.expect(columns);
    } else if (const Shape* shape = working_->shapes.latest()) {
      columns = shape->columns;  // Rows may be held.
      std::erase_if(columns, is_private);
      for (const std::string& name : plan.read_names()) {
        if (shape->place_of(name) == shape->columns.size()) columns.push_back(name);
      }
    } else {
      return true;
    }
    Layout layout =
        plan.chosen.empty() ? Layout{columns, plan.output_names()} : Layout{plan.chosen};
    layout.crew = demand_.crew;
    layout.durable = demand_.durable;
    const bool complete = sink_->open(working_->positions, layout);
    writer_
        .emplace(*sink_, std::move(columns), plan, *working_,
                 std::bind_front(&Run::refuse_output, this))
        .check_held(*working_);
    return parts_->open_rejects() && complete;
  }

  /// Rows in an outbox are committed, so no later run would write them to another sink.
  void check_outboxes() const {
    for (const auto& [name, position] : working_->positions.all()) {
      if (!name.starts_with(kOutboxPrefix) || position[kOutboxCells].is_null() ||
          name == sink_->outbox() || (parts_->rejects && name == parts_->rejects->outbox())) {
        continue;
      }
      throw UsageError(fmt::format(
          "the store has committed rows that may not have reached {} yet, and this run does not "
          "write there. Run the job once with that output or rejects, so that they are published",
          name.substr(kOutboxPrefix.size())));
    }
  }

  void attach() {
    if (parts_->committer.has_sinks()) return;
    parts_->committer.attach(parts_->rejects ? std::vector{sink_, parts_->rejects.get()}
                                             : std::vector{sink_});
  }

  bool keep_going() {
    Stats& stats = parts_->stats;
    stats.source = source_->progress();
    parts_->watch->offer();
    if (!stats.interrupted && options_->keep_going &&
        !options_->keep_going(parts_->current_stats())) {
      stats.interrupted = true;
      winding_down_ = source_->wind_down();
    }
    return !stats.interrupted || winding_down_;
  }

  /// Input that cannot be read ends the source, so that the rows before it are committed.
  void read() {
    const bool may_wait = rows_ == nullptr || !rows_->backlog;
    const auto start = Clock::now();
    rows_ = nullptr;
    taken_ = 0;
    try {
      if (has_source_) rows_ = source_->read();
    } catch (const InputError&) {
      stop_ = std::current_exception();
    } catch (const Interrupt&) {
      stop_ = std::current_exception();
    }
    parts_->router.between_batches(may_wait ? Clock::now() - start : Duration{});
  }

  void take_all() {
    auto started = Clock::now();
    last_cut_ = started;
    auto polled = started;
    for (; rows_ != nullptr; read()) {
      parts_->committer.keep_claim(rows_->cells.rows() > 0);
      take();
      const auto now = Clock::now();
      const bool polls = now - polled >= kPollInterval;
      // A key is not idle while its rows may be in a backlog, as after the job was down.
      const bool withholds = source_->withholds_rows();
      if (withholds) started = now;
      if (polls && !stop_ && !withholds &&
          (taken_ == 0 || now - started >= parts_->job.idle_timeout)) {
        release_idle();
      }
      if (!rows_->backlog) sink_->flush();
      if (parts_->rejects) parts_->rejects->flush();
      if (stop_) return;
      if (is_commit_due(now)) commit();
      parts_->keep_memory_limit();
      if (polls) polled = now;
      if (polls && !keep_going()) return;
      if (parts_->turnstile.is_wanted()) make_way_for_edit();
    }
  }

  void make_way_for_edit() {
    parts_->engine.settle();
    commit();
    tell_source();
    const Positions::Map before = working_->positions.all();
    parts_->turnstile.step_aside();
    if (parts_->edit_failed) throw StoreError("an edit failed while it was being committed");
    if (working_->positions.all() == before) return;
    rows_ = nullptr;
    taken_ = 0;
    source_->close();
    demand_.time_unit = working_->time_scale.unit;
    if (source_->open(working_->positions, demand_) == columns_) return;
    throw InputError(source_->name() +
                     " has other columns where it was moved to. Run the job again");
  }

  /// If it is due while the last one is on its way, the rows wait for that.
  bool is_commit_due(Clock::time_point now) {
    const bool is_free = parts_->committer.is_free();
    if (is_free) tell_source();
    if (parts_->rejects && parts_->rejects->is_full()) return true;
    if (sink_->is_full() || parts_->residence.needs_commit()) return true;
    if (now - last_cut_ < options_->commit_interval) return false;
    if (is_free && now - last_cut_ >= kWorkPerCut * parts_->committer.copying_took()) return true;
    const Tables& tables = working_->tables;
    return tables.created_keys() > std::max(kManyNewKeys, tables.changed_keys() / 2);
  }

  /// Waits for any commit that is on its way.
  void tell_source() {
    parts_->committer.wait();
    if (std::exchange(is_marked_, false)) source_->committed();
  }

  void mark_source() {
    tell_source();
    source_->mark(taken_, working_->positions);
    is_marked_ = true;
  }

  void commit() {
    mark_source();
    parts_->engine.tidy_for_commit();
    parts_->committer.commit_in_background();
    last_cut_ = Clock::now();
  }

  /// Takes the batch, or the part before a row that stops the run.
  void take() {
    for (const std::string& key : rows_->deleted_keys) {
      if (const auto fault = parts_->engine.delete_key(key, *this, on_fault_)) {
        stop_at(*fault);
        std::rethrow_exception(stop_);  // No position lies between the batch's deletions.
      }
    }
    const std::size_t count = rows_->cells.rows();
    if (count == 0) return;
    const TimeScale time_scale = working_->time_scale;
    describe_batch(count);
    std::optional<Fault> fault;
    std::span<const Problem> problems = arrivals_.typed->problems;
    while (!fault && taken_ < count) {
      const std::size_t end = problems.empty() ? count : problems.front().row;
      fault = parts_->engine.take(arrivals_, taken_, end, *this, on_fault_);
      taken_ = fault ? fault->cause : end;
      if (fault || end == count) break;
      const Fault bad{static_cast<std::uint32_t>(end), problems.front()};
      if (on_fault_ != OnFault::Reject) {
        fault = bad;
        break;
      }
      reject(bad, working_->progress.sequence++);
      problems = problems.subspan(1);
      ++taken_;
    }
    if (!fault) return;
    stop_at(*fault);
    working_->time_scale = time_scale;  // Only rows that are taken may settle it.
    parts_->binder.read(rows_->cells, 0, taken_, {}, working_->time_scale, rows_->origins);
  }

  void describe_batch(std::size_t count) {
    const Batch& batch = rows_->cells;
    cells_.clear();
    for (std::size_t i = 0; i < batch.names().size(); ++i) {
      cells_.push_back(batch.read(i, 0, count));
    }
    shapes_.clear();
    const Origin* last = nullptr;
    for (std::size_t i = 0;
         parts_->plan.whole_rows && i < std::max<std::size_t>(rows_->origins.size(), 1); ++i) {
      const Origin* const origin = &origin_of(i);
      if (std::exchange(last, origin) != origin) {
        shapes_.push_back(&working_->shapes.intern(*origin, rows_->syntax, batch.names(), {}));
      } else {
        shapes_.push_back(shapes_.back());
      }
    }
    arrivals_ = {&parts_->binder.read(batch, 0, count, rows_->malformed, working_->time_scale,
                                      rows_->origins),
                 cells_, rows_->raw, rows_->lines, shapes_};
  }

  const Origin& origin_of(std::size_t row) {
    if (rows_->origins.empty()) return own_origin_ = {source_->name()};
    return *rows_->origins[rows_->origins.size() == 1 ? 0 : row];
  }

  void release_idle() {
    const OnFault on_fault = parts_->rejects ? OnFault::Reject : OnFault::TakeNothing;
    const auto fault = parts_->engine.release({Closing::Reason::Idle}, *this, on_fault);
    if (fault) stop_at(*fault);
  }

  void drain() {
    const OnFault on_fault = parts_->rejects ? OnFault::Reject : OnFault::TakeNothing;
    for (Engine::Drain drain = parts_->engine.start_drain(); !drain.is_done();) {
      if (const auto fault = parts_->engine.drain_piece(drain, *this, on_fault)) {
        stop_at(*fault);
        return;
      }
      if (drain.is_done()) return;
      if (is_commit_due(Clock::now())) commit();
      parts_->keep_memory_limit();
      parts_->watch->offer();
    }
  }

  Refusal locate(const Fault& fault, std::uint64_t sequence) {
    if (!fault.record.empty()) return parts_->locate(fault.record);
    return {
        origin_of(fault.cause).name, arrivals_.line(fault.cause, sequence),
        rows_->raw.empty() ? rows_->cells.text(fault.cause) : std::string{rows_->raw[fault.cause]},
        rows_->keys.empty() ? "" : std::string{rows_->keys[fault.cause]}};
  }

  /// The row has been through the stages, so it is too late to stop before it.
  void refuse_output(const Flow& flow, std::size_t row, std::string_view text,
                     const std::string& reason) {
    Fault fault{.problem = {0, reason}};
    if (flow.records != nullptr) fault.record = flow.records[row];
    if (flow.causes != nullptr) fault.cause = flow.causes[row];
    Refusal refusal = locate(fault, working_->progress.sequence);
    if (!parts_->rejects) {
      throw InputError(
          fmt::format("{}, {} {}: {}. Raise that limit or add --rejects, and run again",
                      refusal.source, source_->line_name(), refusal.line, reason));
    }
    refusal.row = text;
    parts_->reject(refusal, fault);
    --parts_->stats.rows_out;
  }

  void stop_at(const Fault& fault) {
    const Refusal refusal = locate(fault, working_->progress.sequence);
    try {
      Machinery::raise(fault, fmt::format("{}, {} {}: {}", refusal.source, source_->line_name(),
                                          refusal.line, fault.problem.text()));
    } catch (...) {
      if (!stop_) stop_ = std::current_exception();
    }
  }

  void deliver(const Flow& flow) override {
    attach();
    parts_->stats.rows_out += flow.size;
    if (writer_) writer_->write(flow, arrivals_, rows_ != nullptr ? rows_->syntax : "");
  }

  void reject(const Fault& fault, std::uint64_t sequence) override {
    attach();
    parts_->reject(locate(fault, sequence), fault);
  }

  Machinery* parts_;
  Working* working_;
  Source* source_;
  Sink* sink_;
  const RunOptions* options_;
  OnFault on_fault_;
  std::optional<SinkWriter> writer_;
  Demand demand_;
  std::vector<std::string> columns_;
  bool has_source_ = false;
  bool winding_down_ = false;
  bool is_marked_ = false;
  Clock::time_point last_cut_;
  /// What is thrown once the rows before it are committed.
  std::exception_ptr stop_;

  // The present batch, and how many of its rows have been taken.
  const Rows* rows_ = nullptr;
  std::size_t taken_ = 0;
  Arrivals arrivals_;
  std::vector<Column> cells_;
  std::vector<const Shape*> shapes_;
  Origin own_origin_;
};

}  // namespace

void run(Machinery& parts, Source& source, Sink& sink, const RunOptions& options) {
  Run{parts, source, sink, options}.run();
}

}  // namespace stillwell::detail
