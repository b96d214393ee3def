#include "state/watch.hpp"

#include <fstream>
#include <thread>

#include <unistd.h>

#include "state/machinery.hpp"
#include "state/outage.hpp"
#include "state/parts.hpp"

namespace stillwell::detail {
namespace {

Value resident_bytes() {
  std::ifstream sizes{"/proc/self/statm"};
  std::int64_t all = 0;
  std::int64_t resident = 0;
  return sizes >> all >> resident ? Value{resident * ::sysconf(_SC_PAGESIZE)} : Value{};
}

}  // namespace

void Watch::take_status() {
  const Stats stats = parts_->current_stats();
  Value stages;
  for (std::size_t i = 0; i < parts_->job.stages.size(); ++i) {
    stages.set(parts_->job.stages[i].name, Value::object({{"rows_in", stats.stage_rows[i]},
                                                          {"rows_out", stats.stage_rows[i + 1]}}));
  }
  // Within a run, `failed` only says that memory is ahead of the last commit.
  const bool has_failed = !parts_->call_start && parts_->has_failed();
  Value status = Value::object({{"stats", stats.value()},
                                {"stages", stages},
                                {"workers", stats.workers.value()},
                                {"shards", parts_->router.shards()},
                                {"failed", has_failed}});
  const std::scoped_lock lock{mutex_};
  status_ = std::move(status);
  is_wanted_ = false;
}

void Watch::start_call(std::chrono::steady_clock::time_point now) {
  constexpr std::chrono::milliseconds kOldest{10};  // Short calls are spared the cost.
  if (now < next_unasked_) return;
  next_unasked_ = now + kOldest;
  take_status();
}

Value Watch::status() {
  constexpr std::chrono::milliseconds kPause{5};
  constexpr int kMostPauses = 50;
  const std::shared_lock open{open_};
  if (is_closing_) return {};
  is_wanted_ = true;
  for (int pauses = 0; pauses < kMostPauses && is_wanted_ && !is_closing_; ++pauses) {
    parts_->turnstile.peek([this] { take_status(); });
    if (is_wanted_) std::this_thread::sleep_for(kPause);
  }
  const Value memory = resident_bytes();
  const std::scoped_lock lock{mutex_};
  status_.set("memory", memory);
  status_.set("outages", Value::strings(Outage::current()));
  return status_;
}

Value Watch::job() const {
  const std::shared_lock open{open_};
  return is_closing_ ? Value{} : parts_->succession.job;
}

std::string Watch::store() const {
  const std::shared_lock open{open_};
  return is_closing_ || !parts_->store ? "" : parts_->store->name();
}

bool Watch::read(const std::function<void(const StateReader&)>& use) const {
  const std::shared_lock open{open_};
  if (is_closing_ || !parts_->store) return false;
  std::unique_ptr<Snapshot> snapshot = parts_->store->snapshot();
  if (snapshot->commit() == 0) return false;
  // A map has no derived values, and its code may need a lock that the pipeline's owner holds.
  Operators operators;
  for (std::size_t i = 0; const Stage& stage : parts_->job.stages) {
    const std::uint32_t table = parts_->succession.tables[i++];
    if (stage.op.signature().pace != Pace::Map) operators.emplace(table, stage.op);
  }
  const bool is_own = snapshot->commit() >= own_job_since_;
  Value job = is_own ? parts_->succession.job : read_job_entry(*snapshot);
  if (!is_own && job == parts_->succession.job) own_job_since_ = snapshot->commit();
  use(StateReader{std::move(snapshot), std::move(job), std::move(operators)});
  return true;
}

void Watch::close() {
  is_closing_ = true;
  const std::scoped_lock last{open_};
}

}  // namespace stillwell::detail
