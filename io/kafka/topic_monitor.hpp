#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <string>
#include <thread>

#include "io/kafka/client.hpp"

namespace stillwell::detail::kafka {

/// Polls a topic's metadata every second on a background thread, to detect new partitions and to
/// report an outage even while the run is blocked in a call.
class TopicMonitor {
 public:
  struct Status {
    /// The latest partition count, or 0 if none is known yet.
    std::int32_t partitions = 0;
    /// Why the last poll failed. Empty if it succeeded.
    std::string last_error;
    Clock::time_point last_contact = Clock::now();
  };

  /// The client must outlive the monitor. `role` is as for `ConnectionStatus`.
  TopicMonitor(const Client& client, const Address& address, std::string role);

  /// Returns the result of the last poll. Rethrows a permanent failure.
  [[nodiscard]] Status status() const;

 private:
  void run(const std::stop_token& stop);

  const Client* client_;
  std::string topic_;
  ConnectionStatus connection_;
  mutable std::mutex mutex_;
  Status status_;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace stillwell::detail::kafka
