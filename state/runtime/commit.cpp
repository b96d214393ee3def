// The commit protocol.
//
// A commit is cut between two batches, when the states, the source's position and the sinks'
// positions all correspond to the same row. The sinks are synced first, and then the store takes
// the cut in one atomic write. After a crash, a sink may therefore be ahead of the store but never
// behind it, and recovery truncates the sink to its committed position.

#include "state/runtime/commit.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "core/os/file.hpp"
#include "state/format/layout.hpp"
#include "state/runtime/run_aware_sink.hpp"

namespace stillwell::detail {
namespace {

/// Throws if the position, which no sink of this run has, has rows that wait in a hidden folder.
void check_none_staged(const std::string& name, const Value& position) {
  if (!name.starts_with("sink:parts:") || position[kStagedFiles].is_null()) return;
  for (const std::filesystem::path file : position[kStagedFiles].as_strings()) {
    if (!File::status(file)) continue;
    throw UsageError(fmt::format(
        "{0} has committed rows that have not reached {1} yet, and this run does not write there. "
        "Run the job once with that output, so that they are published. If the output was moved, "
        "move {0} beside it, as .NAME.stillwell for its new NAME. To give the rows up, delete {0}",
        file.parent_path().string(), position["path"].as_string()));
  }
}

void take_changes(Positions& positions, std::vector<Changes>& changes) {
  Changes moved{kPositionsBucket};
  Changes unsent{kUnsentBucket};
  for (const std::string& name : positions.take_changed()) {
    write_position(name, positions.all().at(name), moved, unsent);
  }
  if (!moved.bytes().empty()) changes.push_back(std::move(moved));
  if (!unsent.bytes().empty()) changes.push_back(std::move(unsent));
}

}  // namespace

Committer::Committer(PendingMigration& stored, Value job, WorkingState& working, Engine& engine,
                     const KeyCache& cache, ThreadPool& threads)
    : stored_(&stored),
      store_(stored.store()),
      working_(&working),
      engine_(&engine),
      cache_(&cache),
      threads_(engine.is_parallel() ? &threads : nullptr),
      job_(std::move(job)) {
  if (store_ == nullptr) return;
  working.outbox.track();
  working.ids.track();
}

Committer::~Committer() { close_sinks(); }

// 1. Recover: load the last commit's positions. Its keys are loaded later, as they are needed.

void Committer::recover() {
  if (store_ == nullptr) return;
  const std::unique_ptr<Snapshot> snapshot = stored_->snapshot();
  committed_progress_ = working_->describe_progress();
  if (snapshot->commit() == 0) return;
  newest_ = snapshot->commit();
  committed_job_ = read_meta(*snapshot, kJobEntry);
  committed_progress_ = read_meta(*snapshot, kProgressEntry);
  working_->load(*snapshot, committed_progress_, store_->name());
}

/// A changed job's migration is committed only once its sinks have started, so that a job that
/// fails to start leaves the states to the earlier job.
void Committer::migrate() {
  if (!stored_->is_pending()) return;
  has_changed_job_ = true;
  make_durable(stored_->as_commit(newest_ + 1), {});
  stored_->committed();
  working_->cold.committed();
}

// 2. Claim: record each sink in the store, as unfinished, before writing to it, so that recovery
//    knows which files to truncate.

Committer::Takeovers Committer::check_outboxes(std::span<Sink* const> sinks) const {
  const Positions::Map& positions = working_->positions.all();
  Takeovers takeovers;
  for (const auto& [name, position] : positions) {
    if (!name.starts_with(kOutboxPrefix) && !name.starts_with("sink:")) continue;
    if (std::ranges::count(sinks, name, &Sink::outbox) > 0) continue;
    check_none_staged(name, position);
    if (!name.starts_with(kOutboxPrefix) || position[kOutboxCells].is_null()) continue;
    const auto takes_over = [&, &stranded = name](const Sink* sink) {
      const auto own = positions.find(sink->outbox());
      return sink->takes_over(stranded) && !takeovers.contains(sink) &&
             (own == positions.end() || own->second == Value::object({}));
    };
    if (std::ranges::count_if(sinks, takes_over) == 1) {
      takeovers.emplace(*std::ranges::find_if(sinks, takes_over), name);
      continue;
    }
    throw UsageError(fmt::format(
        "the store has committed rows that may not have reached {} yet, and this run does not "
        "write there. Run the job once with that output or rejects, so that they are published",
        name.substr(kOutboxPrefix.size())));
  }
  return takeovers;
}

std::string Committer::hand_over(const std::string& outbox, const Sink& sink) {
  Positions& positions = working_->positions;
  positions.set(sink.outbox(), positions.all().at(outbox));
  positions.set(outbox, Value::object({}));
  handed_over_.insert(handed_over_.end(), {outbox, sink.outbox()});
  return fmt::format("the rows that were waiting for {}, which has left the job, go to {}",
                     outbox.substr(kOutboxPrefix.size()), sink.name());
}

void Committer::attach(std::vector<Sink*> sinks) {
  wait();
  // Rows change outboxes in one commit, and before any of them is published.
  Positions::Map kept = working_->positions.all();
  Positions::Map moved;
  for (const std::string& name : std::exchange(handed_over_, {})) moved.insert(kept.extract(name));
  Positions claims{std::move(kept)};
  for (const auto& [name, position] : moved) claims.set(name, position);
  for (Sink* sink : sinks) sink->mark(claims, false);
  commit_claims(claims);
  sinks_ = std::move(sinks);
  for (Sink* sink : sinks_) sink->start();
  migrate();
}

/// Commits positions alone. The store stays that of its earlier job, if it has one.
void Committer::commit_claims(Positions& claims) {
  std::vector<Changes> changes;
  take_changes(claims, changes);
  working_->positions.adopt(claims);
  if (store_ == nullptr) return;
  if (committed_job_.is_null()) {
    add_meta(changes, committed_progress_);
  } else if (changes.empty()) {
    return;
  } else {
    const Value progress = stored_->is_pending() ? read_meta(*store_->read_latest(), kProgressEntry)
                                                 : committed_progress_;
    changes.emplace_back(kMetaBucket).put(kProgressEntry, encode_value(progress));
    ++commits_;
  }
  make_durable(changes, {});
}

void Committer::track_source(SourceCursor cursor) {
  cursor_ = cursor;
  cut_at_ = Clock::now();
}

void Committer::commit_start_position(Source& source) {
  wait();
  Positions claims{working_->positions.all()};
  source.mark(0, claims);
  commit_claims(claims);
}

// 3. Schedule. Rows wait while a cut copies the states, so cuts are spaced to take at most a tenth
//    of the time. If most changed keys are new, waiting would only make the commit larger.

bool Committer::is_due(Duration interval) {
  constexpr int kWorkPerCut = 9;
  constexpr std::size_t kManyNewKeys = std::size_t{1} << 17;
  const Duration since_cut = Clock::now() - cut_at_;
  const bool is_free = try_complete();
  if (std::ranges::any_of(sinks_, &Sink::is_full) || cache_->needs_commit()) return true;
  if (is_free && cursor_.source != nullptr && cursor_.source->awaits_commit()) return true;
  if (since_cut < interval) return false;
  if (is_free && since_cut >= kWorkPerCut * copy_time_) return true;
  const KeyedTables& tables = working_->tables;
  return tables.created_keys() > std::max(kManyNewKeys, tables.changed_keys() / 2);
}

bool Committer::try_complete() {
  if (in_flight_.valid() && in_flight_.wait_for(Duration{}) != std::future_status::ready) {
    return false;
  }
  wait();
  return true;
}

void Committer::renew_writer_lock(bool is_required) {
  if (store_ != nullptr && try_complete()) store_->renew_writer_lock(is_required);
}

// 4. Cut: record the position of the source and of each sink, and copy everything that has changed.

std::vector<Changes> Committer::cut(bool last) {
  migrate();
  wait();
  if (cursor_.source != nullptr) cursor_.source->mark(*cursor_.rows, working_->positions);
  for (Sink* sink : sinks_) sink->mark(working_->positions, last);
  is_cut_ = true;
  std::vector<Changes> changes;
  const auto start = Clock::now();
  working_->tables.take_changes(changes, threads_);
  copy_time_ = Clock::now() - start;
  if (store_ == nullptr) return {};
  time_spent_ += copy_time_.count();
  working_->lookups.take_changes(changes, working_->positions);
  working_->schemas.take_changes(changes);
  working_->outbox.take_changes(changes);
  working_->ids.take_changes(changes);
  take_changes(working_->positions, changes);
  const Value progress = working_->describe_progress();
  if (!changes.empty() || progress != committed_progress_ || job_ != committed_job_ ||
      working_->rejects.has_changed()) {
    add_meta(changes, progress);
    working_->rejects.take_changes(changes.back());
  }
  return changes;
}

void Committer::add_meta(std::vector<Changes>& changes, const Value& progress) {
  Changes& meta = changes.emplace_back(kMetaBucket);
  meta.put(kProgressEntry, encode_value(progress));
  committed_progress_ = Value{progress};
  if (job_ != committed_job_) {
    has_changed_job_ |= !committed_job_.is_null();
    meta.put(kJobEntry, encode_value(committed_job_ = job_));
  }
  ++commits_;
}

// 5. Sync the sinks, and only then the store.

void Committer::make_durable(std::span<const Changes> changes, std::span<Sink* const> sinks) {
  const auto start = Clock::now();
  for (Sink* sink : sinks) sink->sync();
  store_->commit(changes);
  ++newest_;
  time_spent_ += Duration{Clock::now() - start}.count();
}

void Committer::commit_now() {
  if (const std::vector<Changes> changes = cut(true); !changes.empty()) {
    make_durable(changes, sinks_);
  }
  wait();
}

void Committer::commit_in_background() {
  wait();
  engine_->prepare_commit();
  if (std::vector<Changes> changes = cut(false); !changes.empty()) {
    in_flight_ = std::async(std::launch::async, [this, changes = std::move(changes)]() mutable {
      make_durable(std::exchange(changes, {}), sinks_);
    });
  }
  cut_at_ = Clock::now();
}

// 6. Notify. A sink that cannot retract rows has them in the commit, and publishes them now. The
//    source may acknowledge its input.

void Committer::wait() {
  if (in_flight_.valid()) in_flight_.get();
  if (!std::exchange(is_cut_, false)) return;
  working_->tables.committed();
  working_->cold.committed();
  for (Sink* sink : sinks_) sink->committed();
  if (cursor_.source != nullptr) cursor_.source->committed();
}

// 7. Finish. The last commit records that the sinks are complete, so that recovery keeps what
//    other programs append later. A second commit clears published rows from the outbox.

void Committer::finish() {
  if (store_ != nullptr) {
    engine_->end_epoch();
  } else {
    engine_->prepare_commit();
  }
  commit_now();
  cursor_ = {};
  if (has_sinks()) commit_now();
  close_sinks();
}

void Committer::close_sinks() noexcept {
  if (in_flight_.valid()) std::exchange(in_flight_, {}).wait();
  for (Sink* sink : std::exchange(sinks_, {})) sink->close();
}

// An edit is a commit of its own. Its keys are dropped from memory, and read again when needed.

void Committer::commit_edit(std::span<const Changes> changes) {
  make_durable(changes, {});
  ++commits_;
  working_->cold.committed();
  for (const Changes& some : changes) {
    if (!is_sharded(some.bucket().table)) continue;
    engine_->note_edit(some.bucket().shard);
    for_each_change(some.bytes(),
                    [&](const Change& change) { working_->cold.changed(change.key); });
  }
  const std::unique_ptr<Snapshot> stored = store_->read_latest();
  working_->positions = Positions{read_positions(*stored)};
  committed_progress_ = read_meta(*stored, kProgressEntry);
  working_->lookups.load(*stored, working_->positions);
  working_->cold.recount(stored_counts(committed_progress_));
}

}  // namespace stillwell::detail
