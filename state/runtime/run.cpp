// Runs a pipeline from a source to its sinks: polls the source, gives each batch to the driver, and
// between batches commits, flushes idle keys and lets edits in.

#include <chrono>
#include <deque>
#include <exception>
#include <utility>

#include <fmt/format.h>

#include "state/format/layout.hpp"
#include "state/runtime/driver.hpp"
#include "state/runtime/pipeline_access.hpp"
#include "state/runtime/run_aware_sink.hpp"
#include "state/runtime/sink_layout.hpp"
#include "state/runtime/sink_writer.hpp"
#include "state/runtime/unseen_columns.hpp"

namespace stillwell::detail {
namespace {

class SourceRun final : Driver {
  using Clock = std::chrono::steady_clock;

 public:
  SourceRun(PipelineImpl& pipeline, Source& source, std::span<Sink* const> sinks,
            std::span<const Plan::Route> routes, const RunOptions& options)
      : Driver(pipeline, source.name(), OnFault::StopAtRow),
        committer_(&pipeline.committer()),
        source_(&source),
        sinks_(sinks.begin(), sinks.end()),
        routes_(routes),
        options_(&options) {
    if (Sink* const rejects = pipeline.rejects().sink()) sinks_.push_back(rejects);
    needs_cells_ = true;
    pipeline.monitor()->set_phase(RunPhase::Starting);
  }
  SourceRun(const SourceRun&) = delete;
  SourceRun& operator=(const SourceRun&) = delete;
  ~SourceRun() override {
    committer_->track_source({});
    source_->close();
    pipeline_->monitor()->set_phase(RunPhase::Idle);
  }

  /// Opens the source and the sinks, and processes no row.
  RunCheck check(bool is_live) {
    is_dry_run_ = true;
    const std::shared_ptr<void> close_sinks{nullptr, [this](void* /*unused*/) {
                                              for (Sink* const sink : sinks_) sink->close();
                                            }};
    try {
      takeovers_ = committer_->check_outboxes(sinks_);
    } catch (const UsageError&) {
      if (!is_live) throw;
    }
    (void)open();
    read();  // Messages have no header, so only their rows show that a field is missing.
    pipeline_->report_run(source_->progress(), false);
    std::erase_if(unseen_, std::bind_front(&SourceRun::is_known_field, this));
    return {!source_columns_.empty(),
            check_unseen_columns(pipeline_->plan(), source_columns_, unseen_)};
  }

  void run() {
    takeovers_ = committer_->check_outboxes(sinks_);
    const bool are_sinks_complete = open();
    if (!keep_going()) return;
    read();

    PipelineImpl::Transaction transaction{*pipeline_};
    if (rows_ != nullptr || !are_sinks_complete) attach_sinks();
    committer_->track_source({source_, &rows_done_});
    enter(RunPhase::Running);
    process_batches();
    const bool has_ended = !is_interrupted_ && !pending_error_;
    if (options_->always_drain || (has_ended && !options_->keep_open)) {
      drain();
    } else if (has_ended && !source_->withholds_rows()) {
      flush_idle_keys();
    }
    pipeline_->engine().end_epoch();
    if (pending_error_) tell_sinks([](RunAwareSink& sink) { sink.set_failed(); });
    pipeline_->commit();
    transaction.close();

    pipeline_->report_run(source_->progress(), is_interrupted_);
    if (pending_error_) std::rethrow_exception(pending_error_);
  }

 private:
  /// The way of the rows to one sink.
  struct Outlet {
    Filter filter;
    SinkWriter writer;
  };

  /// Whether the source's schema or its current batch has a field.
  [[nodiscard]] bool is_known_field(const std::string& name) const {
    if (!source_->avro_type(name).empty()) return true;
    if (rows_ == nullptr || rows_->cells.rows() == 0) return false;
    const Frame& cells = rows_->cells;
    const auto place = std::ranges::find(cells.names(), name) - cells.names().begin();
    const Column column = cells.read_whole(static_cast<std::size_t>(place), 0, cells.rows());
    for (std::size_t row = 0; row < cells.rows(); ++row) {
      if (!text_of(column.cell(row)).empty()) return true;
    }
    return false;
  }

  template <class Tell>
  void tell_sinks(const Tell& tell) {
    for (Sink* const sink : sinks_) {
      if (auto* const aware = dynamic_cast<RunAwareSink*>(sink)) tell(*aware);
    }
  }

  /// Whether some sink needs the cells of all the input's columns.
  [[nodiscard]] bool needs_every_column() const {
    for (std::size_t i = 0; i < routes_.size() && !pipeline_->plan().row_columns; ++i) {
      const bool copies_text =
          !source_->syntax().empty() && source_->syntax() == sinks_[i]->syntax();
      if (!copies_text && routes_[i].chosen.empty()) return true;
    }
    return false;
  }

  /// Opens the source and the sinks, changing nothing. True if no sink has anything to recover.
  bool open() {
    const Plan& plan = pipeline_->plan();
    context_ = plan.read_context();
    context_.every_column = needs_every_column();
    context_.wants_headers =
        std::ranges::any_of(std::span{sinks_}.first(routes_.size()), &Sink::wants_headers);
    context_.time_unit = working_->time_scale.unit;
    context_.idle_timeout = pipeline_->job().idle_timeout;
    context_.keep_waiting = [this] { return keep_going(); };
    context_.keep_open = options_->keep_open;
    context_.may_be_empty = working_->has_waiting();
    context_.threads = &pipeline_->router().threads();
    context_.durable = pipeline_->store() != nullptr;
    context_.is_dry_run = is_dry_run_;
    context_.unseen = is_dry_run_ ? &unseen_ : nullptr;
    context_.commit_start = [this](Source& source) {
      if (!is_dry_run_) committer_->commit_start_position(source);
    };

    // By then, a source that cannot reach its server has reported an outage.
    constexpr std::chrono::seconds kSettled{1};
    counts_as_waiting_at_ = Clock::now() + kSettled;
    std::vector<std::string> columns = source_columns_ =
        source_->open(working_->positions, context_);
    counts_as_waiting_at_ = Clock::time_point::max();
    enter(RunPhase::Starting);
    default_origin_.name = source_->name();  // A source may learn its name when it is opened.
    if (!columns.empty()) {
      pipeline_->binder().expect(columns);
    } else if (const RowSchema* schema = working_->schemas.latest()) {
      columns = schema->columns;  // The source is empty, but buffered rows may be released.
      for (const std::string& name : plan.read_names()) {
        if (schema->place_of(name) == schema->columns.size()) columns.push_back(name);
      }
    } else {
      return true;
    }
    std::erase_if(columns, is_private);
    tell_sinks([&](RunAwareSink& sink) { sink.set_follows(source_->follows()); });
    bool are_complete = true;
    for (std::size_t i = 0; i < routes_.size(); ++i) {
      are_complete &= open_sink(*sinks_[i], routes_[i], plan.row_columns.value_or(columns));
    }
    if (const Sink* const rejects = pipeline_->rejects().sink())
      take_over(*rejects, reject_columns());
    return pipeline_->rejects().open(context_.keep_waiting) && are_complete;
  }

  /// Gives a sink the waiting rows of the one that it replaces, if any. A sink with other columns
  /// is no replacement, and may not be meant to see those rows.
  void take_over(const Sink& sink, const std::vector<std::string>& columns) {
    const auto found = takeovers_.find(&sink);
    if (found == takeovers_.end()) return;
    const std::string& outbox = found->second;
    const std::vector<std::string> waiting =
        working_->positions.all().at(outbox)["columns"].as_strings();
    if (!waiting.empty() && !std::ranges::is_permutation(waiting, columns)) {
      throw UsageError(fmt::format(
          "the store has committed rows that may not have reached {} yet, and {} cannot take them "
          "over, because it has other columns. Run the job once with that output, or with a new "
          "one that has the columns {}",
          outbox.substr(kOutboxPrefix.size()), sink.name(), Value::strings(waiting).json()));
    }
    pipeline_->add_notice(committer_->hand_over(outbox, sink));
  }

  bool open_sink(Sink& sink, const Plan::Route& route, const std::vector<std::string>& columns) {
    const Plan& plan = pipeline_->plan();
    Layout layout = sink_layout(plan, *source_, source_columns_, columns, route.chosen);
    layout.keep_waiting = context_.keep_waiting;
    layout.threads = context_.threads;
    layout.durable = context_.durable;
    layout.timezone = pipeline_->job().timezone;
    std::vector<std::string> names = layout.columns;
    names.insert(names.end(), layout.added.begin(), layout.added.end());
    take_over(sink, names);
    const bool is_complete = sink.open(working_->positions, layout);
    outlets_.push_back({{plan, route.where, working_->schemas},
                        {sink, source_columns_, columns, route.chosen, plan, *working_,
                         std::bind_front(&SourceRun::reject_output, this)}});
    outlets_.back().writer.check_held(*working_);
    return is_complete;
  }

  void attach_sinks() override {
    if (!committer_->has_sinks()) committer_->attach(sinks_);
  }

  void enter(RunPhase phase) {
    pipeline_->monitor()->set_phase(is_interrupted_ ? RunPhase::Stopping : phase);
  }

  bool keep_going() {
    if (Clock::now() >= counts_as_waiting_at_) enter(RunPhase::Waiting);
    pipeline_->report_run(source_->progress(), is_interrupted_);
    pipeline_->monitor()->offer();
    if (!is_interrupted_ && options_->keep_going && !options_->keep_going(pipeline_->stats())) {
      is_interrupted_ = true;
      enter(RunPhase::Stopping);
      pipeline_->report_run(source_->progress(), true);
      is_winding_down_ = source_->wind_down();
    }
    return !is_interrupted_ || is_winding_down_;
  }

  /// Unreadable input ends the source, so that the rows before it are still committed.
  void read() {
    const bool may_wait = rows_ == nullptr || !rows_->backlog;
    const auto start = Clock::now();
    rows_ = nullptr;
    rows_done_ = 0;
    try {
      if (!source_columns_.empty()) rows_ = source_->read();
    } catch (const InputError&) {
      pending_error_ = std::current_exception();
    } catch (const Interrupt&) {
      pending_error_ = std::current_exception();
    }
    pipeline_->router().between_batches(may_wait ? Clock::now() - start : Duration{});
  }

  void process_batches() {
    constexpr std::chrono::milliseconds kPollInterval{50};
    auto caught_up_at = Clock::now();
    auto polled_at = caught_up_at;
    for (; rows_ != nullptr; read()) {
      committer_->renew_writer_lock(rows_->cells.rows() > 0);
      process_batch();
      const auto now = Clock::now();
      const bool polls = now - polled_at >= kPollInterval;
      // A key is not idle while its rows may be in a backlog, as they are after a restart.
      const bool withholds = source_->withholds_rows();
      if (withholds) caught_up_at = now;
      const bool is_caught_up = !withholds && (rows_->cells.rows() == 0 ||
                                               now - caught_up_at >= pipeline_->job().idle_timeout);
      if (polls && !pending_error_ && is_caught_up) flush_idle_keys();
      flush_sinks();
      if (pending_error_) return;
      commit_if_due();
      if (polls) polled_at = now;
      if (polls && !keep_going()) return;
      if (pipeline_->is_edit_waiting()) pause_for_edit();
    }
  }

  /// The rejects are flushed even during a backlog.
  void flush_sinks() {
    for (Sink* const sink : std::span{sinks_}.subspan(rows_->backlog ? routes_.size() : 0)) {
      sink->flush();
    }
  }

  void commit_if_due() {
    if (committer_->is_due(options_->commit_interval)) committer_->commit_in_background();
    pipeline_->enforce_memory_limit();
  }

  /// Processes the whole batch, or the part before a row that stops the run.
  void process_batch() {
    for (const std::string& key : rows_->deleted_keys) {
      if (const auto fault = pipeline_->engine().delete_key(key, *this, on_fault_)) {
        stop_at(*fault);
        std::rethrow_exception(
            pending_error_);  // The source has no position between two deletions.
      }
    }
    if (rows_->cells.rows() == 0) return;
    const TimeScale time_scale = working_->time_scale;
    set_input(rows_->cells, *rows_, pipeline_->plan().whole_rows);
    const std::optional<Fault> fault = process_rows(0, rows_->cells.rows());
    if (!fault) return;
    stop_at(*fault);
    working_->time_scale = time_scale;  // Only the consumed rows may determine the time unit.
    pipeline_->binder().read(rows_->cells, 0, rows_done_, {}, working_->time_scale, rows_->origins);
  }

  /// An edit may move the source's position, and the source is then opened again.
  void pause_for_edit() {
    pipeline_->engine().end_epoch();
    committer_->commit_in_background();
    committer_->wait();
    const Positions::Map before = working_->positions.all();
    pipeline_->yield_to_edit();
    if (working_->positions.all() == before) return;
    rows_ = nullptr;
    rows_done_ = 0;
    committer_->track_source({});
    source_->close();
    context_.time_unit = working_->time_scale.unit;
    if (source_->open(working_->positions, context_) != source_columns_) {
      throw InputError(source_->name() +
                       " has other columns where it was moved to. Run the job again");
    }
    committer_->track_source({source_, &rows_done_});
  }

  /// A flush has no input row to stop at, so without rejects a fault undoes all of it.
  [[nodiscard]] OnFault on_flush_fault() const {
    return on_fault_ == OnFault::Reject ? OnFault::Reject : OnFault::UndoAll;
  }

  void flush_idle_keys() {
    const auto fault = pipeline_->engine().flush({KeyFlush::Reason::Idle}, *this, on_flush_fault());
    if (fault) stop_at(*fault);
  }

  void drain() {
    Engine& engine = pipeline_->engine();
    for (Engine::Drain drain = engine.start_drain(); !drain.is_done();) {
      if (const auto fault = engine.drain_piece(drain, *this, on_flush_fault())) {
        stop_at(*fault);
        return;
      }
      if (drain.is_done()) return;
      commit_if_due();
      pipeline_->monitor()->offer();
    }
  }

  void deliver(const RowBatch& batch) override {
    attach_sinks();
    // A row that goes to several outputs counts once.
    bool are_all_written = outlets_.empty();
    std::vector<bool> is_written;
    for (Outlet& outlet : outlets_) {
      const RowBatch* const kept = outlet.filter.apply(&batch);
      are_all_written |= kept->size == batch.size;
      if (!are_all_written) {
        is_written.resize(batch.size);
        for (const std::uint32_t row : outlet.filter.kept_rows()) is_written[row] = true;
      }
      if (kept->size > 0) outlet.writer.write(*kept, input_, rows_ != nullptr ? rows_->syntax : "");
    }
    const auto unwritten = are_all_written ? 0 : std::ranges::count(is_written, false);
    working_->progress.counters.rows_out += batch.size - static_cast<std::size_t>(unwritten);
    working_->progress.counters.rows_filtered += static_cast<std::size_t>(unwritten);
  }

  [[nodiscard]] std::string describe(const RowLocation& location, std::string_view reason) const {
    return fmt::format("{}, {} {}: {}", location.source, source_->line_name(), location.line,
                       reason);
  }

  /// Handles a row that the sink cannot take. The row has already changed the states, so the run
  /// cannot stop cleanly before it.
  void reject_output(const RowBatch& batch, std::size_t row, std::string_view text,
                     const std::string& reason) {
    Fault fault{.problem = {0, reason}};
    if (batch.records != nullptr) fault.record = batch.records[row];
    if (batch.causes != nullptr) fault.cause = batch.causes[row];
    RowLocation location = locate(fault, working_->progress.sequence);
    if (on_fault_ != OnFault::Reject) {
      throw InputError(describe(location, reason) +
                       ". Change the output so that it takes the row, or add --rejects, and run "
                       "again");
    }
    location.row = text;
    pipeline_->rejects().write(location, fault);
    if (outlets_.size() == 1) --working_->progress.counters.rows_out;
  }

  void stop_at(const Fault& fault) {
    const RowLocation location = locate(fault, working_->progress.sequence);
    try {
      raise(fault, describe(location, fault.problem.text()));
    } catch (...) {
      if (!pending_error_) pending_error_ = std::current_exception();
    }
  }

  Committer* committer_;
  Source* source_;
  /// An output for each route, and then the rejects if there are any.
  std::vector<Sink*> sinks_;
  std::span<const Plan::Route> routes_;
  const RunOptions* options_;
  std::deque<Outlet> outlets_;
  Committer::Takeovers takeovers_;
  ReadContext context_;
  std::vector<std::string> source_columns_;
  std::multiset<std::string> unseen_;
  /// The source's current batch, or null at its end.
  const Rows* rows_ = nullptr;
  /// When a source that is still being opened is taken to be waiting for its first row.
  Clock::time_point counts_as_waiting_at_ = Clock::time_point::max();
  bool is_dry_run_ = false;
  bool is_interrupted_ = false;
  bool is_winding_down_ = false;
  /// The error to throw once the rows before it are committed.
  std::exception_ptr pending_error_;
};

}  // namespace

void run(PipelineImpl& pipeline, Source& source, std::span<Sink* const> sinks,
         std::span<const Plan::Route> routes, const RunOptions& options) {
  // Earlier calls that deferred their commit may have left the rejects attached.
  if (pipeline.committer().has_sinks()) pipeline.commit();
  pipeline.report_run({}, false);
  SourceRun{pipeline, source, sinks, routes, options}.run();
}

RunCheck check_run(Pipeline& pipeline, Source& source, std::span<Sink* const> sinks,
                   const RunOptions& options, bool is_live) {
  PipelineImpl& impl = PipelineImpl::of(pipeline);
  const PipelineImpl::Call call{impl};
  return SourceRun{impl, source, sinks, impl.plan().routes, options}.check(is_live);
}

}  // namespace stillwell::detail
