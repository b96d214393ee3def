// The commit protocol.
//
// A commit is cut between two batches, when the states, the source's position and the sinks'
// positions all stand after the same row. The sinks are synced first, and then the store takes the
// cut in one atomic write. After a crash, a sink may therefore be ahead of the store but never
// behind it, and recovery cuts it back.

#include "state/commit.hpp"

#include <utility>

#include <fmt/format.h>

#include "state/layout.hpp"

namespace stillwell::detail {
namespace {

Time time_of(const Value& value) {
  return value.is<Time>() ? std::get<Time>(value.variant()) : kNoTime;
}

Value value_of(Time time) { return time == kNoTime ? Value{} : Value{time}; }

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

Committer::Committer(Postponed& stored, Value job, Working& working, Crew* crew)
    : stored_(&stored),
      store_(stored.store()),
      working_(&working),
      crew_(crew),
      job_(std::move(job)) {
  if (store_ == nullptr) return;
  working.outbox.track();
  working.ids.track();
}

Committer::~Committer() { abandon(); }

// 1. Recovery: take up the positions of the last commit. Its keys are loaded as they are needed.

void Committer::recover() {
  if (store_ == nullptr) return;
  const std::unique_ptr<Snapshot> snapshot = stored_->snapshot();
  committed_progress_ = describe_progress();
  if (snapshot->commit() == 0) return;
  newest_ = snapshot->commit();
  committed_job_ = read_meta(*snapshot, kJobEntry);
  committed_progress_ = read_meta(*snapshot, kProgressEntry);
  working_->positions = Positions{read_positions(*snapshot)};
  working_->shapes.load(*snapshot);
  Progress& progress = working_->progress;
  progress.sequence = static_cast<std::uint64_t>(committed_progress_["rows"].as_integer());
  if (const Value& stored = committed_progress_["time_unit"]; !stored.is_null()) {
    const Duration unit = parse_time_unit(stored.as_string());
    if (const Duration wanted = working_->time_scale.unit.value_or(unit); wanted != unit) {
      throw UsageError(fmt::format("{} has read its times in {}, so time_unit cannot be {}",
                                   store_->name(), time_unit_name(unit), time_unit_name(wanted)));
    }
    working_->time_scale.unit = unit;
  }
  progress.clock = {time_of(committed_progress_["clock"]),
                    time_of(committed_progress_["last_time"])};
  const Value& is_epoch = committed_progress_["is_epoch"];
  working_->time_scale.is_epoch =
      working_->time_scale.unit &&
      (is_epoch.is_null() ? progress.clock.is_in_this_century() : is_epoch.as_bool());
  const auto count = [&](const char* name) {
    return static_cast<std::uint64_t>(committed_progress_[name].as_integer());
  };
  if (const Value owned = read_meta(*snapshot, kOwnedEntry); !owned.is_null()) {
    working_->owned = parse_shards(owned.as_string());
    working_->split_at = count("split_at");
    working_->skipped_before = count("skipped");
  }
  working_->cold.start({count("keys"), count("held"), count("timers")});
  working_->outbox.load(*snapshot);
  working_->ids.load(*snapshot);
  working_->rejects.load(*snapshot);
}

void Committer::migrate() {
  if (stored_->changes().empty()) return;
  make_durable(stored_->changes(), {});
  stored_->committed();
  working_->cold.committed();
}

// 2. Claim the sinks before touching them. A crash can then leave no file that the store does not
//    know, and none that it takes for finished.

void Committer::attach(std::vector<Sink*> sinks) {
  migrate();
  wait();
  Positions claims{working_->positions.all()};
  for (Sink* sink : sinks) sink->mark(claims, false);
  std::vector<Changes> changes;
  take_changes(claims, changes);
  working_->positions.adopt(claims);
  if (store_ != nullptr && (!changes.empty() || job_ != committed_job_)) {
    add_meta(changes, committed_progress_);
    make_durable(changes, {});
  }
  sinks_ = std::move(sinks);
  for (Sink* sink : sinks_) sink->start();
}

// 3. The cut: copy all that has changed. The caller has marked its source.

std::vector<Changes> Committer::cut(bool last) {
  migrate();
  wait();
  for (Sink* sink : sinks_) sink->mark(working_->positions, last);
  marked_ = true;
  std::vector<Changes> changes;
  const auto start = std::chrono::steady_clock::now();
  working_->tables.take_changes(changes, crew_);
  copying_took_ = std::chrono::steady_clock::now() - start;
  if (store_ == nullptr) return {};
  took_ += copying_took_.count();

  working_->shapes.take_changes(changes);
  working_->outbox.take_changes(changes);
  working_->ids.take_changes(changes);
  take_changes(working_->positions, changes);
  const Value progress = describe_progress();
  if (!changes.empty() || progress != committed_progress_ || job_ != committed_job_ ||
      working_->rejects.has_changed()) {
    add_meta(changes, progress);
    working_->rejects.take_changes(changes.back());
  }
  return changes;
}

Value Committer::describe_progress() const {
  const auto [unit, is_epoch] = working_->time_scale;
  const Progress& progress = working_->progress;
  const Census census = working_->census();
  Value all = Value::object({{"rows", progress.sequence},
                             {"keys", census.keys},
                             {"held", census.held},
                             {"timers", census.timers},
                             {"pending", working_->outbox.rows()},
                             {"time_unit", unit ? time_unit_name(*unit) : Value{}},
                             {"clock", value_of(progress.clock.now)},
                             {"last_time", value_of(progress.clock.last_row)}});
  if (unit && is_epoch != progress.clock.is_in_this_century()) all.set("is_epoch", is_epoch);
  if (working_->owned) {
    all.set("split_at", working_->split_at);
    all.set("skipped", working_->skipped_before + progress.skipped);
  }
  return all;
}

void Committer::add_meta(std::vector<Changes>& changes, const Value& progress) {
  Changes& meta = changes.emplace_back(kMetaBucket);
  meta.put(kProgressEntry, encode_value(progress));
  committed_progress_ = Value{progress};
  if (job_ != committed_job_) meta.put(kJobEntry, encode_value(committed_job_ = job_));
  ++commits_;
}

// 4. Sync the sinks, and only then the store. After that, a sink may publish what it had to keep.

void Committer::make_durable(std::span<const Changes> changes, std::span<Sink* const> sinks) {
  const auto start = std::chrono::steady_clock::now();
  for (Sink* sink : sinks) sink->sync();
  store_->commit(changes);
  ++newest_;
  took_ += Duration{std::chrono::steady_clock::now() - start}.count();
}

void Committer::wait() {
  if (in_flight_.valid()) in_flight_.get();
  if (!std::exchange(marked_, false)) return;
  working_->tables.committed();
  working_->cold.committed();
  for (Sink* sink : sinks_) sink->committed();
}

void Committer::commit_now() {
  if (const std::vector<Changes> changes = cut(true); !changes.empty()) {
    make_durable(changes, sinks_);
  }
  wait();
}

void Committer::commit_in_background() {
  if (std::vector<Changes> changes = cut(false); !changes.empty()) {
    in_flight_ = std::async(std::launch::async, [this, changes = std::move(changes)]() mutable {
      make_durable(std::exchange(changes, {}), sinks_);
    });
  }
}

bool Committer::is_free() {
  if (in_flight_.valid() && in_flight_.wait_for(Duration{}) != std::future_status::ready) {
    return false;
  }
  wait();
  return true;
}

void Committer::keep_claim(bool must) {
  if (store_ != nullptr && is_free()) store_->keep_claim(must);
}

// 5. The last commit says that the sinks are finished, so that later bytes in them are not ours.
//    Another follows only if a sink has since published its rows.

void Committer::finish() {
  commit_now();
  if (has_sinks()) commit_now();
  abandon();
}

// 6. An edit is a commit of its own. Its keys become cold, so they are read again when needed.

void Committer::commit_edit(std::span<const Changes> changes) {
  make_durable(changes, {});
  ++commits_;
  working_->cold.committed();
  for (const Changes& some : changes) {
    if (!is_sharded(some.bucket().table)) continue;
    for_each_change(some.bytes(),
                    [&](const Change& change) { working_->cold.changed(change.key); });
  }
  const std::unique_ptr<Snapshot> stored = store_->glance();
  working_->positions = Positions{read_positions(*stored)};
  committed_progress_ = read_meta(*stored, kProgressEntry);
  working_->cold.recount(static_cast<std::uint64_t>(committed_progress_["keys"].as_integer()));
}

void Committer::abandon() noexcept {
  if (in_flight_.valid()) std::exchange(in_flight_, {}).wait();
  for (Sink* sink : std::exchange(sinks_, {})) sink->close();
}

}  // namespace stillwell::detail
