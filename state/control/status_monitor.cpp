#include "state/control/status_monitor.hpp"

#include <array>
#include <fstream>
#include <thread>

#include <unistd.h>

#include "core/os/connection_status.hpp"
#include "state/format/stored_tables.hpp"

namespace stillwell::detail {

void StatusMonitor::refresh_status() {
  Value status = sample_();
  const std::scoped_lock lock{mutex_};
  status_ = std::move(status);
  is_wanted_ = false;
}

void StatusMonitor::start_call(std::chrono::steady_clock::time_point now) {
  constexpr std::chrono::milliseconds kMaxAge{10};  // Limits the overhead on short calls.
  if (now < next_refresh_) return;
  next_refresh_ = now + kMaxAge;
  refresh_status();
}

Value StatusMonitor::status() {
  constexpr std::chrono::milliseconds kPause{5};
  constexpr int kMaxPauses = 50;
  const std::shared_lock open{open_};
  if (is_closing_) return {};
  is_wanted_ = true;
  for (int pauses = 0; pauses < kMaxPauses && is_wanted_ && !is_closing_; ++pauses) {
    lock_->try_inspect([this] { refresh_status(); });
    if (is_wanted_) std::this_thread::sleep_for(kPause);
  }
  std::int64_t total_pages = 0;
  std::int64_t resident_pages = 0;
  std::ifstream statm{"/proc/self/statm"};
  const Value memory = statm >> total_pages >> resident_pages
                           ? Value{resident_pages * ::sysconf(_SC_PAGESIZE)}
                           : Value{};
  const std::scoped_lock lock{mutex_};
  constexpr std::array kPhases{"idle", "starting", "waiting", "running", "stopping"};
  status_.set("phase", kPhases.at(static_cast<std::size_t>(phase())));
  status_.set("memory", memory);
  status_.set("outages", Value::strings(ConnectionStatus::outages()));
  status_.set("connections", ConnectionStatus::connections());
  return status_;
}

Value StatusMonitor::job() const {
  const std::shared_lock open{open_};
  return is_closing_ ? Value{} : upgrade_->job;
}

std::string StatusMonitor::store() const {
  const std::shared_lock open{open_};
  return is_closing_ || store_ == nullptr ? "" : store_->name();
}

bool StatusMonitor::read(const std::function<void(const StateReader&)>& use) const {
  const std::shared_lock open{open_};
  if (is_closing_ || store_ == nullptr) return false;
  std::unique_ptr<Snapshot> snapshot = store_->snapshot();
  if (snapshot->commit() == 0) return false;
  // Skip maps: they have no derived values, and may need a lock that the pipeline's owner holds.
  Operators operators;
  for (std::size_t i = 0; const Stage& stage : job_->stages) {
    const std::uint32_t table = upgrade_->tables[i++];
    if (stage.op.signature().emit_mode != EmitMode::Map) operators.emplace(table, stage.op);
  }
  const bool is_own = snapshot->commit() >= own_job_since_;
  Value job = is_own ? upgrade_->job : read_job_entry(*snapshot);
  if (!is_own && job == upgrade_->job) own_job_since_ = snapshot->commit();
  use(StateReader{std::move(snapshot), std::move(job), operators});
  return true;
}

void StatusMonitor::close() {
  is_closing_ = true;
  const std::scoped_lock last{open_};
}

}  // namespace stillwell::detail
