#include "core/os/connection_status.hpp"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <utility>

namespace stillwell::detail {
namespace {

struct ConnectionEntry {
  std::string role;
  std::string name;
  /// Why the connection is down, or empty.
  std::string reason{};
  std::uint64_t outages = 0;
  std::optional<std::uint64_t> lag{};
};

struct ConnectionTable {
  std::mutex mutex;
  std::map<const ConnectionStatus*, ConnectionEntry> entries;
  std::function<void(bool, const std::string&)> listener;

  /// Tells the listener of a change, unless another status of the same server is down.
  void announce(const ConnectionEntry& changed, bool is_up, const std::string& reason) const {
    const bool is_known = std::ranges::any_of(entries, [&](const auto& entry) {
      const ConnectionEntry& other = entry.second;
      const bool is_alike =
          other.name == changed.name || other.name.empty() || changed.name.empty();
      return &other != &changed && is_alike && !other.reason.empty();
    });
    if (listener && !is_known) listener(is_up, reason);
  }
};

/// It is never destroyed, since a store may be closed as the process exits.
ConnectionTable& connection_table() {
  static auto* const table = new ConnectionTable;
  return *table;
}

}  // namespace

ConnectionStatus::ConnectionStatus(std::string role, std::string name) {
  const std::scoped_lock lock{connection_table().mutex};
  connection_table().entries[this] = {std::move(role), std::move(name)};
}

ConnectionStatus::~ConnectionStatus() {
  const std::scoped_lock lock{connection_table().mutex};
  connection_table().entries.erase(this);
}

void ConnectionStatus::set_up() const {
  ConnectionTable& table = connection_table();
  const std::scoped_lock lock{table.mutex};
  ConnectionEntry& entry = table.entries.at(this);
  if (entry.reason.empty()) return;
  entry.reason.clear();
  table.announce(entry, true, (entry.name.empty() ? "the server" : entry.name) + " is back");
}

void ConnectionStatus::set_down(const std::string& reason) const {
  ConnectionTable& table = connection_table();
  const std::scoped_lock lock{table.mutex};
  ConnectionEntry& entry = table.entries.at(this);
  if (!std::exchange(entry.reason, reason).empty()) return;
  ++entry.outages;
  table.announce(entry, false, reason);
}

void ConnectionStatus::set_lag(std::uint64_t count) const {
  const std::scoped_lock lock{connection_table().mutex};
  connection_table().entries.at(this).lag = count;
}

Value ConnectionStatus::connections() {
  const std::scoped_lock lock{connection_table().mutex};
  std::map<std::pair<std::string, std::string>, ConnectionEntry> sums;
  for (const auto& [status, entry] : connection_table().entries) {
    if (entry.name.empty()) continue;
    ConnectionEntry& sum = sums[{entry.role, entry.name}];
    sum.reason += entry.reason;
    sum.outages += entry.outages;
    if (entry.lag) sum.lag = sum.lag.value_or(0) + *entry.lag;
  }
  Value::List all;
  for (const auto& [key, sum] : sums) {
    all.push_back(Value::object({{"role", key.first},
                                 {"name", key.second},
                                 {"up", sum.reason.empty()},
                                 {"outages", sum.outages},
                                 {"lag", sum.lag ? Value{*sum.lag} : Value{}}}));
  }
  return all;
}

std::vector<std::string> ConnectionStatus::outages() {
  const std::scoped_lock lock{connection_table().mutex};
  std::vector<std::string> reasons;
  for (const auto& [status, entry] : connection_table().entries) {
    if (!entry.reason.empty()) reasons.push_back(entry.reason);
  }
  return reasons;
}

void on_connection_change(std::function<void(bool, const std::string&)> listener) {
  const std::scoped_lock lock{connection_table().mutex};
  connection_table().listener = std::move(listener);
}

bool Backoff::pause(const Error& failure) {
  constexpr std::chrono::milliseconds kFirstPause{5};
  // A shorter interruption is not worth a report.
  constexpr std::chrono::milliseconds kShortestOutage{500};
  const auto now = std::chrono::steady_clock::now();
  const Duration lasted = now - first_failure_.emplace(first_failure_.value_or(now));
  if (lasted >= limits_.patience || limits_.stop.stop_requested()) return false;

  pause_ = std::clamp<Duration>(2 * pause_, kFirstPause, limits_.longest_pause);
  const auto* const unavailable = dynamic_cast<const Unavailable*>(&failure);
  const Duration asked = unavailable != nullptr ? unavailable->retry_after() : Duration{};
  if (lasted + asked > limits_.patience) return false;
  const Duration wait = std::min(std::max(pause_, asked), limits_.patience - lasted);
  if (lasted + wait >= kShortestOutage) status_->set_down(failure.what());

  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait_for(lock, limits_.stop, wait, [] { return false; });
  return !limits_.stop.stop_requested();
}

void Backoff::succeed() {
  first_failure_.reset();
  pause_ = {};
  status_->set_up();
}

}  // namespace stillwell::detail
