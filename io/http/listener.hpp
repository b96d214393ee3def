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

/// The sockets of a server. cpp-httplib's own bound neither a request's size nor its whole time,
/// give each idle connection a thread, and let two servers share a port. Here one thread gathers
/// the heads of requests, a few others answer them, and a connection ends with its first answer.
class Listener {
 public:
  /// Turns a request's head into the whole response. The head is empty if it was too long.
  using Respond = std::function<std::string(std::string_view head)>;

  /// `tidy` is called several times a second. Throws `IoError` if it cannot listen.
  Listener(const sockaddr_storage& address, Respond respond, std::function<void()> tidy);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  /// With the port that it got.
  [[nodiscard]] sockaddr_storage address() const;

 private:
  struct Client {
    std::shared_ptr<Descriptor> socket;
    Clock::time_point deadline;
    std::string head{};
  };

  void gather();
  void accept(std::vector<Client>& clients) const;
  /// False once this thread is done with the client.
  bool receive(Client& client);
  void answer(const Client& client) const;
  [[nodiscard]] bool wait(int socket, short event, Clock::time_point deadline) const;

  Respond respond_;
  std::function<void()> tidy_;
  Descriptor socket_;
  std::atomic<bool> is_ending_ = false;
  /// The requests that are whole, and not yet answered.
  std::atomic<int> unanswered_ = 0;
  std::unique_ptr<httplib::ThreadPool> pool_;
  std::thread gatherer_;
};

}  // namespace stillwell::detail::http
