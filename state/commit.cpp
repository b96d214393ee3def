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

Committer::Committer(std::shared_ptr<Store> store, const Job& job, Working& working)
    : store_(std::move(store)), working_(&working), job_(describe_job(job)) {
  if (store_ && !store_->claim()) {
    throw StoreError(store_->name() + " is in use by another pipeline");
  }
}

Committer::~Committer() {
  abandon();
  if (store_) store_->release();
}

// 1. Recovery: take up the states and positions of the last commit.

void Committer::recover() {
  if (!store_) return;
  const std::unique_ptr<Snapshot> snapshot = store_->snapshot();
  if (snapshot->commit() == 0) return;
  committed_job_ = read_meta(*snapshot, kJobEntry);
  committed_progress_ = read_meta(*snapshot, kProgressEntry);
  working_->positions = Positions{read_positions(*snapshot)};
  working_->sequence = static_cast<std::uint64_t>(committed_progress_["rows"].as_integer());
  if (working_->sequence == 0) return;  // No row was taken, so any job may have the store.

  check_job(committed_job_);
  if (const Value& stored = committed_progress_["time_unit"]; !stored.is_null()) {
    const Duration unit = parse_time_unit(stored.as_string());
    if (const Duration wanted = working_->time_unit.value_or(unit); wanted != unit) {
      throw UsageError(fmt::format("{} has read its times in {}, so time_unit cannot be {}",
                                   store_->name(), time_unit_name(unit), time_unit_name(wanted)));
    }
    working_->time_unit = unit;
  }
  working_->tables.load(*snapshot);
}

void Committer::check_job(const Value& stored) const {
  const std::vector<std::string> lines = differences(stored, job_);
  if (lines.empty()) return;
  throw UsageError(fmt::format(
      "{} was written by another job. Run that job, or use a new store. The differences:\n  {}",
      store_->name(), fmt::join(lines, "\n  ")));
}

// 2. Claim the sinks before touching them. A crash can then leave no file that the store does not
//    know, and none that it takes for finished.

void Committer::attach(std::vector<Sink*> sinks) {
  for (Sink* sink : sinks) sink->mark(working_->positions, false);
  commit_now(false);
  sinks_ = std::move(sinks);
  for (Sink* sink : sinks_) sink->start();
}

// 3. The cut: copy all that has changed. The caller has marked its source.

std::vector<Changes> Committer::cut(bool last) {
  if (in_flight_.valid()) in_flight_.get();
  Positions& positions = working_->positions;
  for (Sink* sink : sinks_) sink->mark(positions, last);
  std::vector<Changes> changes;
  if (!store_) return changes;

  working_->tables.take_changes(changes);

  Changes moved{kPositionsBucket};
  for (const std::string& name : positions.take_changed()) {
    moved.put(name, encode_value(positions.all().at(name)));
  }
  if (!moved.bytes().empty()) changes.push_back(std::move(moved));

  const auto unit = working_->time_unit;
  const Value progress = Value::object({{"rows", working_->sequence},
                                        {"keys", working_->tables.keys()},
                                        {"time_unit", unit ? time_unit_name(*unit) : Value{}}});
  if (changes.empty() && progress == committed_progress_) return changes;
  Changes& meta = changes.emplace_back(kMetaBucket);
  meta.put(kProgressEntry, encode_value(committed_progress_ = progress));
  if (job_ != committed_job_) meta.put(kJobEntry, encode_value(committed_job_ = job_));
  ++commits_;
  return changes;
}

// 4. Sync the sinks, and only then the store.

void Committer::make_durable(const std::vector<Changes>& changes) const {
  for (Sink* sink : sinks_) sink->sync();
  store_->commit(changes);
}

void Committer::commit_now(bool last) {
  if (const std::vector<Changes> changes = cut(last); !changes.empty()) make_durable(changes);
}

void Committer::commit_in_background() {
  if (std::vector<Changes> changes = cut(false); !changes.empty()) {
    in_flight_ = std::async(std::launch::async, [this, changes = std::move(changes)]() mutable {
      make_durable(std::exchange(changes, {}));
    });
  }
}

bool Committer::busy() const {
  return in_flight_.valid() && in_flight_.wait_for(Duration{}) != std::future_status::ready;
}

// 5. The last commit says that the sinks are finished, so that later bytes in them are not ours.

void Committer::finish() {
  commit_now(true);
  abandon();
}

void Committer::abandon() noexcept {
  if (in_flight_.valid()) std::exchange(in_flight_, {}).wait();
  for (Sink* sink : std::exchange(sinks_, {})) sink->close();
}

}  // namespace stillwell::detail
