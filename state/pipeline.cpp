#include "stillwell/state/pipeline.hpp"

#include <algorithm>
#include <exception>
#include <utility>

#include <fmt/format.h>

#include "state/commit.hpp"
#include "state/layout.hpp"
#include "state/rejects.hpp"

namespace stillwell {
namespace {

using Clock = std::chrono::steady_clock;
using detail::TypedRows;

/// Rows of a frame taken at a time: few enough that their columns stay in the cache between stages.
constexpr std::size_t kChunkRows = 2048;
constexpr auto kPollInterval = std::chrono::milliseconds{50};
constexpr std::string_view kOffsetPrefix = "offset:";

}  // namespace

class Pipeline::Impl {
 public:
  Impl(Job job, std::shared_ptr<Store> store, std::unique_ptr<Sink> rejects)
      : job_(std::move(job)),
        plan_(job_),
        binder_(plan_),
        rejects_(std::move(rejects)),
        working_{.tables = {job_, plan_, store != nullptr}, .time_unit = job_.time_unit},
        committer_(std::move(store), job_, working_) {
    committer_.recover();
    stats_.rows_before = working_.sequence;
  }

  Results process(const Frame& frame, const Offsets& offsets) {
    const Call call{*this};
    binder_.expect(frame.names());
    const bool has_bad_rows = screen(frame);
    const bool rejecting = rejects_ && (has_bad_rows || !rejects_settled_);
    const bool complete = rejecting && rejects_->open(working_.positions, detail::rejects_layout());
    Results results{plan_.output_names(), make_outputs(frame.rows()), {}};

    failed_ = true;
    if (rejecting && (has_bad_rows || !complete)) committer_.attach({rejects_.get()});
    for (std::size_t first = 0; first < frame.rows(); first += kChunkRows) {
      const std::size_t count = std::min(kChunkRows, frame.rows() - first);
      const TypedRows& typed = binder_.read(frame, first, count, {}, working_.time_unit);
      const auto good = [&](std::size_t begin, std::size_t end) {
        update(typed, begin, end, results.columns, first + begin - results.rejected.size());
      };
      const auto bad = [&](const Problem& problem) {
        results.rejected.push_back(first + problem.row);
        reject("frame", next_row(), problem, frame.text(first + problem.row));
      };
      split(typed.problems, count, good, bad);
    }
    for (const auto& [name, offset] : offsets) {
      working_.positions.set(std::string{kOffsetPrefix} + name, offset);
    }
    committer_.finish();
    failed_ = false;
    rejects_settled_ = true;

    for (OwnedColumn& column : results.columns) {
      column.resize(frame.rows() - results.rejected.size());
    }
    return results;
  }

  void run(Source& source, Sink& sink, const RunOptions& options) {
    const Call call{*this};
    const bool sinks_complete = open(source, sink, options);
    stats_.interrupted = false;
    if (!keep_going(source, options)) return;
    std::exception_ptr bad_input;
    const Rows* rows = read(source, bad_input);

    failed_ = true;
    if (rows != nullptr || !sinks_complete) {
      committer_.attach(rejects_ ? std::vector{&sink, rejects_.get()} : std::vector{&sink});
    }
    std::vector<OwnedColumn> outputs = make_outputs(0);
    std::size_t taken = 0;
    auto committed = Clock::now();
    auto polled = committed;
    for (; rows != nullptr; rows = read(source, bad_input), taken = 0) {
      taken = take(source, *rows, outputs, sink, bad_input);
      if (bad_input) break;
      const auto now = Clock::now();
      if (now - committed >= options.commit_interval && !committer_.busy()) {
        source.mark(taken, working_.positions);
        committer_.commit_in_background();
        committed = Clock::now();
      }
      if (now - polled >= kPollInterval) {
        polled = now;
        if (!keep_going(source, options)) break;
      }
    }
    source.mark(taken, working_.positions);
    committer_.finish();
    failed_ = false;

    stats_.source = source.progress();
    if (bad_input) std::rethrow_exception(bad_input);
  }

  [[nodiscard]] Offsets offsets() const {
    check_usable();
    Offsets offsets;
    for (const auto& [name, position] : working_.positions.all()) {
      if (name.starts_with(kOffsetPrefix)) offsets[name.substr(kOffsetPrefix.size())] = position;
    }
    return offsets;
  }

  [[nodiscard]] Value state(std::span<const std::string> key) const {
    check_usable();
    return working_.tables.show(detail::encode_key(job_.key, key));
  }

  [[nodiscard]] Stats stats() const {
    Stats stats = stats_;
    stats.rows_in = stats.rows_out + stats.rows_rejected;
    stats.keys = working_.tables.keys();
    stats.time_unit = working_.time_unit;
    stats.commits = committer_.commits();
    stats.folds = has_store() ? committer_.store()->folds() : 0;
    if (call_start_) {
      stats.seconds += std::chrono::duration<double>(Clock::now() - *call_start_).count();
    }
    return stats;
  }

  [[nodiscard]] const Job& job() const { return job_; }
  [[nodiscard]] bool has_store() const { return committer_.store() != nullptr; }
  [[nodiscard]] const Sink* rejects() const { return rejects_.get(); }

 private:
  /// Spans a call of `process` or `run`: times it, and lets go of the sinks however it ends.
  class Call {
   public:
    explicit Call(Impl& pipeline) : pipeline_(&pipeline) {
      pipeline.check_usable();
      pipeline.call_start_ = Clock::now();
    }
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
      pipeline_->committer_.abandon();
      pipeline_->stats_.seconds = pipeline_->stats().seconds;
      pipeline_->call_start_.reset();
    }

   private:
    Impl* pipeline_;
  };

  void check_usable() const {
    if (!failed_) return;
    throw StoreError(
        "this pipeline failed part-way through a call; open a new one to go on "
        "from the last commit");
  }

  [[nodiscard]] std::vector<OwnedColumn> make_outputs(std::size_t rows) const {
    std::vector<OwnedColumn> columns;
    columns.reserve(plan_.outputs.size());
    for (const OutputColumn& output : plan_.outputs) columns.emplace_back(output.type, rows);
    return columns;
  }

  /// Looks for a bad row before any state changes. Throws for one if there are no rejects.
  bool screen(const Frame& frame) {
    std::optional<Duration> time_unit = working_.time_unit;
    for (std::size_t first = 0; first < frame.rows(); first += kChunkRows) {
      const std::size_t count = std::min(kChunkRows, frame.rows() - first);
      const Problems& problems = binder_.read(frame, first, count, {}, time_unit).problems;
      if (problems.empty()) continue;
      if (rejects_) return true;
      throw InputError(fmt::format("row {}: {}. No row of the frame was taken",
                                   first + problems.front().row, problems.front().text()));
    }
    return false;
  }

  /// Opens a run's ends, changing nothing. True if every sink is complete as it stands.
  bool open(Source& source, Sink& sink, const RunOptions& options) {
    const bool verbatim = !source.syntax().empty() && source.syntax() == sink.syntax();
    const std::vector<std::string> columns =
        source.open(working_.positions, {plan_.read_names(), plan_.output_names(), !verbatim, false, job_.time,
    working_.time_unit, {}, [&] { return keep_going(source, options); }});
    if (columns.empty()) return true;
    binder_.expect(columns);
    const bool complete = sink.open(working_.positions, {columns, plan_.output_names()});
    return (!rejects_ || rejects_->open(working_.positions, detail::rejects_layout())) && complete;
  }

  bool keep_going(Source& source, const RunOptions& options) {
    stats_.source = source.progress();
    if (stats_.interrupted || !options.keep_going || options.keep_going(stats())) return true;
    stats_.interrupted = true;
    return source.wind_down();
  }

  /// Input that cannot be read ends the source, so that the rows before it are committed.
  static const Rows* read(Source& source, std::exception_ptr& bad_input) {
    try {
      return source.read();
    } catch (const InputError&) {
      bad_input = std::current_exception();
      return nullptr;
    }
  }

  /// Takes a source's batch, or the part before a row that stops the run. Returns how many rows.
  std::size_t take(const Source& source, const Rows& rows, std::vector<OwnedColumn>& outputs,
                   Sink& sink, std::exception_ptr& bad_input) {
    std::size_t count = rows.cells.rows();
    if (count == 0) return 0;
    const auto name_of = [&](std::size_t row) {
      return rows.origins.empty() ? source.name()
                                  : rows.origins[rows.origins.size() == 1 ? 0 : row]->name;
    };
    const auto line_of = [&](std::size_t row) {
      return rows.lines.empty() ? next_row() : rows.lines[row];
    };
    const std::optional<Duration> time_unit = working_.time_unit;
    const TypedRows& typed = binder_.read(rows.cells, 0, count, rows.malformed, working_.time_unit);
    std::optional<Problem> stop;
    if (!rejects_ && !typed.problems.empty()) {
      stop = typed.problems.front();
      count = stop->row;
      working_.time_unit = time_unit;  // Only rows that are taken may settle it.
      binder_.read(rows.cells, 0, count, {}, working_.time_unit);
    }

    std::vector<Column> added;
    for (OwnedColumn& column : outputs) {
      column.resize(count);
      added.push_back(column.view());
    }
    const auto good = [&](std::size_t begin, std::size_t end) {
      update(typed, begin, end, outputs, begin);
      Rows given = rows;
      if (rows.syntax.empty() || rows.syntax != sink.syntax()) given.raw = {};
      sink.write(given, added, begin, end);
    };
    const auto bad = [&](const Problem& problem) {
      reject(name_of(problem.row), line_of(problem.row), problem,
             rows.raw.empty() ? rows.cells.text(problem.row) : std::string{rows.raw[problem.row]});
    };
    split(typed.problems, count, good, bad);
    sink.flush();
    if (rejects_) rejects_->flush();
    if (stop) {
      bad_input = std::make_exception_ptr(
          BadRowError(fmt::format("{}, line {}: {}", name_of(count), line_of(count), stop->text())));
    }
    return count;
  }

  /// Goes through `count` rows in order: each stretch of good ones, and each bad one.
  template <class Good, class Bad>
  static void split(const Problems& problems, std::size_t count, const Good& good, const Bad& bad) {
    std::size_t begin = 0;
    for (const Problem& problem : problems) {
      if (begin < problem.row) good(begin, problem.row);
      bad(problem);
      begin = problem.row + 1;
    }
    if (begin < count) good(begin, count);
  }

  void update(const TypedRows& typed, std::size_t begin, std::size_t end,
              std::span<OwnedColumn> outputs, std::size_t at) {
    stats_.rows_stepped_back += working_.tables.update(typed, begin, end, outputs, at);
    stats_.rows_out += end - begin;
    working_.sequence += end - begin;
  }

  void reject(std::string_view source, std::int64_t line, const Problem& problem,
              std::string_view row) {
    detail::write_reject(*rejects_, source, line, problem, row);
    ++stats_.rows_rejected;
    ++working_.sequence;
  }

  /// The next row's number over the store's life, from 1.
  [[nodiscard]] std::int64_t next_row() const {
    return static_cast<std::int64_t>(working_.sequence) + 1;
  }

  Job job_;
  detail::Plan plan_;
  detail::Binder binder_;
  std::unique_ptr<Sink> rejects_;
  detail::Working working_;
  detail::Committer committer_;
  Stats stats_;
  std::optional<Clock::time_point> call_start_;
  /// Whether the rejects are known to hold nothing but what was committed.
  bool rejects_settled_ = false;
  /// Set while memory may be ahead of the store, so that it stays set if an exception passes.
  bool failed_ = false;
};

Pipeline::Pipeline(Job job, std::shared_ptr<Store> store, std::unique_ptr<Sink> rejects)
    : impl_(std::make_unique<Impl>(std::move(job), std::move(store), std::move(rejects))) {}
Pipeline::Pipeline(Pipeline&&) noexcept = default;
Pipeline& Pipeline::operator=(Pipeline&&) noexcept = default;
Pipeline::~Pipeline() = default;

Results Pipeline::process(const Frame& frame, const Offsets& offsets) {
  return impl_->process(frame, offsets);
}

void Pipeline::run(Source& source, Sink& sink, const RunOptions& options) {
  impl_->run(source, sink, options);
}

Offsets Pipeline::offsets() const { return impl_->offsets(); }
Value Pipeline::state(std::span<const std::string> key) const { return impl_->state(key); }
Stats Pipeline::stats() const { return impl_->stats(); }
const Job& Pipeline::job() const { return impl_->job(); }
bool Pipeline::has_store() const { return impl_->has_store(); }
const Sink* Pipeline::rejects() const { return impl_->rejects(); }

}  // namespace stillwell
