#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <sys/socket.h>

#include "core/os/file.hpp"
#include "io/http/message.hpp"

namespace httplib {
class ThreadPool;
}  // namespace httplib

namespace stillwell::detail::http {

/// A server's sockets. One thread reads request heads, a pool responds, and each connection serves
/// one request. cpp-httplib's listener is not used: it limits neither a request's size nor its
/// total time, gives each idle connection a thread, and lets two servers share a port.
class Listener {
 public:
  /// Turns a request's head into the whole response. The head is empty if it was too long.
  using Respond = std::function<std::string(std::string_view head)>;

  /// `release_idle` is called several times a second. Throws `IoError` if it cannot listen.
  Listener(const sockaddr_storage& address, Respond respond, std::function<void()> release_idle);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  /// The bound address, including the port that the system assigned.
  [[nodiscard]] sockaddr_storage address() const;

 private:
  struct Client {
    std::shared_ptr<Descriptor> socket;
    Clock::time_point deadline;
    std::string head{};
  };

  void poll_loop();
  void accept(std::vector<Client>& clients) const;
  /// Reads available bytes. Returns false once the polling thread is done with the client.
  bool receive(Client& client);
  void answer(const Client& client) const;
  [[nodiscard]] bool wait(int socket, short event, Clock::time_point deadline) const;

  Respond respond_;
  std::function<void()> release_idle_;
  Descriptor socket_;
  std::atomic<bool> is_stopping_ = false;
  /// The number of complete requests that await a response.
  std::atomic<int> pending_requests_ = 0;
  std::unique_ptr<httplib::ThreadPool> pool_;
  std::thread poller_;
};

}  // namespace stillwell::detail::http
