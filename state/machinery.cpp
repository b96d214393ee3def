#include "state/machinery.hpp"

#include <array>
#include <set>

#include <fmt/format.h>

#include "state/json/spelling.hpp"
#include "state/requests.hpp"
#include "state/resources.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {

namespace {

/// `where` and `columns` may have changed since the rows that wait came in, and a drain meets no
/// input that would show a mistake in them.
void check_waiting_rows(const Plan& plan, const Working& working) try {
  if (!working.has_waiting() && working.outbox.rows() == 0) return;
  std::set<std::string> columns;
  for (std::uint32_t id = 0; id < working.shapes.size(); ++id) {
    columns.insert(working.shapes[id].columns.begin(), working.shapes[id].columns.end());
  }
  (void)plan.locate(std::vector(columns.begin(), columns.end()));
} catch (const UsageError& error) {
  throw UsageError(std::string{"for the rows that wait in the store, "} + error.what());
}

/// A store with no identity is in memory itself, so leaving keys to it would free nothing.
Job with_memory_limit(Job job, const Store* store) {
  if (!job.memory_limit && store != nullptr && !store->identity().empty()) {
    job.memory_limit = default_memory_limit();
  }
  return job;
}

/// Format 1's writers took a frame's integer times as nanoseconds, whatever their size.
bool has_doubtful_nanoseconds(const Working& working) {
  const Duration last = working.progress.clock.last_row.time_since_epoch();
  if (working.time_scale.unit != Duration{1} || last <= Duration{}) return false;
  return std::ranges::any_of(std::array{1'000, 1'000'000, 1'000'000'000}, [&](int factor) {
    return last < Duration::max() / factor && is_of_this_century(Time{last * factor});
  });
}

/// An editor may lack the job's operators, and so have checked only the schemas.
void check_states(std::span<const Changes> all, const Machinery& parts) {
  const std::vector<std::uint32_t>& tables = parts.succession.tables;
  for (const Changes& changes : all) {
    const auto table = std::ranges::find(tables, changes.bucket().table);
    if (table == tables.end()) continue;
    const Stage& stage = parts.job.stages[static_cast<std::size_t>(table - tables.begin())];
    for_each_change(changes.bytes(), [&](const Change& change) {
      try {
        if (change.value) (void)stage.op.load_one(*change.value);
      } catch (const Error& error) {
        throw InputError(fmt::format("stage {}, {}: {}. Nothing was changed", quote(stage.name),
                                     describe_key(parts.job.key.size(), change.key), error.what()));
      }
    });
  }
}

}  // namespace

Machinery::Machinery(Job its_job, std::shared_ptr<Store> its_store,
                     std::unique_ptr<Sink> its_rejects, const JobChange& change)
    : job(with_memory_limit(std::move(its_job), its_store.get())),
      store(std::move(its_store)),
      plan(job),
      claim(store.get()),
      succession(take_over(store.get(), job, change)),
      stored(store.get(), std::move(succession.migration)),
      binder(plan, store ? store->longest_key() : std::nullopt),
      rejects(std::move(its_rejects)),
      working(job, plan, store ? &stored : nullptr, succession.tables),
      router(job, working.tables),
      residence(job, working, router.crew()),
      engine(job, plan, working, router, residence),
      committer(stored, succession.job, working, engine.can_spread() ? &router.crew() : nullptr),
      watch(std::make_shared<Watch>(*this)) {
  committer.recover();
  check_waiting_rows(plan, working);
  residence.start();
  stats.rows_before = working.progress.sequence;
  stats.notices = succession.notices;
  if (!job.time_unit && has_doubtful_nanoseconds(working)) {
    stats.notices.emplace_back(
        "the store reads integer times as nanoseconds, which puts them in January 1970. If they "
        "count another unit, start a new store. If not, give time_unit ns");
  }
  if (!store || store->identity().empty()) return;
  try {
    control.emplace(store->identity(), [this](const Value& request, const Line& line) {
      return answer_request(request, line, *this);
    });
  } catch (const IoError& error) {
    stats.notices.push_back(std::string{"`stillwell rescale` and edits cannot reach this job: "} +
                            error.what());
  }
}

Machinery::~Machinery() {
  turnstile.close();
  watch->close();
  control.reset();
}

void Machinery::check_has_store() const {
  if (!store) throw UsageError("the pipeline has no store");
}

void Machinery::check_usable() const {
  if (!has_failed()) return;
  throw StoreError(
      "this pipeline failed part-way through a call; open a new one to go on from the last commit");
}

Stats Machinery::current_stats() const {
  Stats now = stats;
  const Progress& progress = working.progress;
  now.rows_in = progress.sequence - stats.rows_before;
  const Census census = working.census();
  now.rows_skipped = progress.skipped;
  now.rows_filtered = progress.filtered;
  now.rows_held = census.held;
  now.rows_pending = working.outbox.rows();
  now.rows_released_early = progress.released_early;
  now.rows_after_drain = progress.after_drain;
  now.timers = census.timers;
  now.keys = census.keys;
  now.keys_in_memory = working.tables.index().keys();
  now.keys_evicted = residence.evicted();
  now.workers = router.report();
  now.keys_expired = progress.expired;
  now.time_unit = working.time_scale.unit;
  now.commits = committer.commits();
  now.commit = committer.newest();
  now.commit_seconds = std::chrono::duration<double>{committer.took()}.count();
  now.clock = progress.clock.now;
  now.stage_rows = progress.stage_rows;
  now.folds = store ? store->folds() : 0;
  now.seconds = seconds();
  return now;
}

double Machinery::seconds() const {
  if (!call_start) return stats.seconds;
  const std::chrono::duration<double> running = std::chrono::steady_clock::now() - *call_start;
  return stats.seconds + running.count();
}

void Machinery::commit() {
  failed = true;
  if (store) {
    engine.settle();
  } else {
    engine.tidy_for_commit();
  }
  committer.finish();
  keep_memory_limit();
  has_unkept_rows = false;
  turnstile.set_unsettled(false);
  failed = false;
}

std::uint64_t Machinery::edit(const Editor& editor) {
  std::unique_ptr<Snapshot> newest = store->snapshot();
  const std::uint64_t commit = newest->commit() + 1;
  const std::vector<Changes> changes = editor(*newest);
  newest.reset();
  if (changes.empty()) return 0;
  check_states(changes, *this);
  edit_failed = true;
  committer.commit_edit(changes);
  edit_failed = false;
  return commit;
}

void Machinery::keep_memory_limit() {
  if (!residence.can_evict()) return;
  engine.settle();
  residence.evict();
}

bool Machinery::open_rejects() const {
  return !rejects || rejects->open(working.positions, {.columns = reject_columns(),
                                                       .durable = store != nullptr,
                                                       .is_rejects = true});
}

Refusal Machinery::locate(std::string_view record) const {
  const Record row = Record::read(record);
  const Shape& shape = working.shapes[row.shape];
  return {shape.origin.name, row.line, text_of(row, shape),
          plan.key.size() == 1 ? text_of(row.cell(shape.places[plan.key.front()])) : ""};
}

void Machinery::reject(const Refusal& refusal, const Fault& fault) {
  const Problem& problem = fault.problem;
  const std::string source = json::readable(refusal.source);
  const std::string value = json::readable(problem.value);
  const std::string row = json::readable(refusal.row);
  const std::array<Cell, 6> cells{source, refusal.line, problem.column, value, problem.reason, row};
  std::array<Column, cells.size()> columns;
  std::ranges::transform(cells, columns.begin(), column_of);
  const std::string_view key = refusal.key;
  rejects->write({.rows = 1, .cells = columns, .keys = {&key, key.empty() ? 0U : 1U}});
  ++stats.rows_rejected;
  if (fault.is_late) ++stats.rows_late;
  if (store) working.rejects.add(cells);
}

void Machinery::raise(const Fault& fault, const std::string& message) {
  if (fault.is_interrupt) std::rethrow_exception(fault.thrown);
  const bool is_held = fault.ticket != Ticket{};
  const std::string whole =
      is_held ? message + ". That row was already taken and held, so only rejects get past it"
              : message;
  if (fault.thrown) throw HandlerError(whole, fault.thrown, is_held);
  throw BadRowError(whole, is_held);
}

}  // namespace stillwell::detail
