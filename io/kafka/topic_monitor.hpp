#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <string>
#include <thread>

#include "io/kafka/client.hpp"

namespace stillwell::detail::kafka {

/// Asks about a topic every second, on a thread of its own. So an outage is reported even while the
/// run is stuck in a call, and new partitions are noticed.
class TopicMonitor {
 public:
  struct Sight {
    /// As last seen, or 0.
    std::int32_t partitions = 0;
    /// Why the last question had no answer, if it had none.
    std::string trouble;
    Clock::time_point heard_at = Clock::now();
  };

  /// The client must outlive it.
  TopicMonitor(const Client& client, std::string topic);

  /// Throws any failure that no later question could mend.
  [[nodiscard]] Sight sight() const;

 private:
  void run(const std::stop_token& stop);

  const Client* client_;
  std::string topic_;
  mutable std::mutex mutex_;
  Sight sight_;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace stillwell::detail::kafka
