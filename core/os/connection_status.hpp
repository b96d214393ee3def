#pragma once

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "stillwell/core/error.hpp"
#include "stillwell/core/value.hpp"

namespace stillwell::detail {

/// A transient failure: a server is unreachable, busy or restarting.
class Unavailable : public IoError {
 public:
  explicit Unavailable(const std::string& message, Duration retry_after = {})
      : IoError(message, ETIMEDOUT), retry_after_(retry_after) {}

  /// How long the server has asked its client to wait.
  [[nodiscard]] Duration retry_after() const { return retry_after_; }

 private:
  Duration retry_after_;
};

/// The health of a connection to a server. The thread that detects an outage may be blocked, so
/// statuses are registered process-wide, where health checks, metrics and the log can see them.
/// Thread-safe.
class ConnectionStatus {
 public:
  /// A status without a name is seen only during an outage.
  ConnectionStatus() : ConnectionStatus({}, {}) {}
  /// `role` is `input`, `output`, `rejects`, `state` or `registry`. `name` must have no
  /// credentials.
  ConnectionStatus(std::string role, std::string name);
  ConnectionStatus(const ConnectionStatus&) = delete;
  ConnectionStatus& operator=(const ConnectionStatus&) = delete;
  ~ConnectionStatus();

  void set_up() const;
  void set_down(const std::string& reason) const;
  /// The messages that an input has yet to read, or the rows that an output has yet to deliver.
  void set_lag(std::uint64_t count) const;

  /// An object for each role and name, with those two and `up`, `outages` (a count) and `lag` (or
  /// null). Statuses with the same role and name are added up.
  static Value connections();
  /// The reason for each current outage.
  static std::vector<std::string> outages();
};

/// `listener` is called, on any thread, when a server becomes unreachable and when it is back.
void on_connection_change(std::function<void(bool is_up, const std::string& reason)> listener);

/// The pauses between the attempts of one operation. They double from 5 ms.
class Backoff {
 public:
  struct Limits {
    /// How long after the first failure to give up.
    Duration patience;
    Duration longest_pause = std::chrono::milliseconds{500};
    /// A stop request also ends the attempts.
    std::stop_token stop{};
  };

  /// `status` must outlive this object.
  Backoff(Limits limits, const ConnectionStatus& status)
      : limits_(std::move(limits)), status_(&status) {}

  /// Records a failure, and pauses. Returns false at once if the caller should give up.
  [[nodiscard]] bool pause(const Error& failure);
  /// Records a success.
  void succeed();

  /// Calls `attempt` again while it throws `Transient`, and rethrows once the patience has run out.
  template <class Transient = Unavailable>
  void retry(const std::function<void()>& attempt) {
    while (true) {
      try {
        attempt();
        succeed();
        return;
      } catch (const Transient& failure) {
        if (!pause(failure)) throw;
      }
    }
  }

 private:
  Limits limits_;
  const ConnectionStatus* status_;
  std::optional<std::chrono::steady_clock::time_point> first_failure_;
  Duration pause_{};
};

/// `Backoff::retry`, for one operation.
template <class Transient = Unavailable>
void retry(Backoff::Limits limits, const ConnectionStatus& status,
           const std::function<void()>& attempt) {
  Backoff{std::move(limits), status}.retry<Transient>(attempt);
}

}  // namespace stillwell::detail
