#include "io/kafka/topic_monitor.hpp"

#include <utility>

namespace stillwell::detail::kafka {

TopicMonitor::TopicMonitor(const Client& client, const Address& address, std::string role)
    : client_(&client),
      topic_(address.topic),
      connection_(std::move(role), address.name()),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

TopicMonitor::Status TopicMonitor::status() const {
  const std::scoped_lock lock{mutex_};
  if (failure_) std::rethrow_exception(failure_);
  return status_;
}

void TopicMonitor::run(const std::stop_token& stop) {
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
      connection_.set_up();
    } catch (const Unavailable& error) {
      connection_.set_down(seen.last_error = error.what());
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    status_ = std::move(seen);
    failure_ = failure;
  }
}

}  // namespace stillwell::detail::kafka
