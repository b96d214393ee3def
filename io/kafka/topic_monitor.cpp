#include "io/kafka/topic_monitor.hpp"

#include <utility>

namespace stillwell::detail::kafka {

TopicMonitor::TopicMonitor(const Client& client, std::string topic)
    : client_(&client),
      topic_(std::move(topic)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

TopicMonitor::Status TopicMonitor::status() const {
  const std::scoped_lock lock{mutex_};
  if (failure_) std::rethrow_exception(failure_);
  return status_;
}

void TopicMonitor::run(const std::stop_token& stop) {
  const ConnectionStatus connection;
  std::condition_variable_any never;
  std::unique_lock lock{mutex_};
  while (!failure_) {
    never.wait_for(lock, stop, std::chrono::seconds{1}, [] { return false; });
    if (stop.stop_requested()) return;
    Status seen = status_;
    std::exception_ptr failure;
    lock.unlock();
    try {
      seen = {client_->partitions(topic_), {}};
      connection.set_up();
    } catch (const Unavailable& error) {
      connection.set_down(seen.last_error = error.what());
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    status_ = std::move(seen);
    failure_ = failure;
  }
}

}  // namespace stillwell::detail::kafka
