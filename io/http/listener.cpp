#include "io/http/listener.hpp"

#include <array>
#include <cerrno>
#include <system_error>

#include <poll.h>

#include <fmt/format.h>
#include <httplib.h>

#include "io/http/access.hpp"

namespace stillwell::detail::http {
namespace {

constexpr std::size_t kMaxHeadBytes = std::size_t{32} << 10;
constexpr std::size_t kMaxConnections = 64;
constexpr int kMaxPendingRequests = 128;
constexpr std::size_t kThreads = 8;
constexpr int kPollMilliseconds = 100;

bool would_block() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Listener::Listener(const sockaddr_storage& address, Respond respond,
                   std::function<void()> release_idle)
    : respond_(std::move(respond)),
      release_idle_(std::move(release_idle)),
      socket_(::socket(address.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
              "make a socket") {
  const int yes = 1;
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(socket_.get(), SOMAXCONN) != 0) {
    const int code = errno;
    throw IoError(fmt::format("cannot listen on {}: {}", describe(address),
                              std::generic_category().message(code)),
                  code);
  }
  pool_ = std::make_unique<httplib::ThreadPool>(kThreads);
  poller_ = std::thread{[this] { poll_loop(); }};
}

Listener::~Listener() {
  is_stopping_ = true;
  ::shutdown(socket_.get(), SHUT_RDWR);
  poller_.join();
  pool_->shutdown();
}

sockaddr_storage Listener::address() const {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  ::getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return address;
}

void Listener::poll_loop() {
  std::vector<Client> clients;
  std::vector<pollfd> events;
  while (!is_stopping_) {
    events.clear();
    for (const Client& client : clients) events.push_back({client.socket->get(), POLLIN, 0});
    events.push_back({socket_.get(), POLLIN, 0});
    ::poll(events.data(), events.size(), kPollMilliseconds);
    for (std::size_t i = 0; Client& client : clients) {
      const bool is_done = events[i++].revents != 0 && !receive(client);
      if (is_done || Clock::now() > client.deadline) client.socket.reset();
    }
    std::erase_if(clients, [](const Client& client) { return !client.socket; });
    if (events.back().revents == POLLIN) accept(clients);
    release_idle_();
  }
}

void Listener::accept(std::vector<Client>& clients) const {
  const int socket = ::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
  if (socket < 0) {  // If descriptors have run out, some may come free.
    if (!would_block()) std::this_thread::sleep_for(std::chrono::milliseconds{10});
    return;
  }
  if (clients.size() == kMaxConnections) clients.erase(clients.begin());
  clients.push_back(
      {std::make_shared<Descriptor>(socket, "accept a request"), Clock::now() + kTimeout});
}

bool Listener::receive(Client& client) {
  std::array<char, 4096> block{};
  const ssize_t got = ::recv(client.socket->get(), block.data(), block.size(), 0);
  if (got <= 0) return got < 0 && would_block();
  client.head.append(block.data(), static_cast<std::size_t>(got));
  if (client.head.find("\r\n\r\n") >= kMaxHeadBytes) {
    if (client.head.size() < kMaxHeadBytes) return true;
    client.head.clear();
  }
  if (pending_requests_ >= kMaxPendingRequests) return false;
  ++pending_requests_;
  pool_->enqueue([this, client] {
    if (!is_stopping_) answer(client);
    --pending_requests_;
  });
  return false;
}

bool Listener::wait(int socket, short event, Clock::time_point deadline) const {
  for (pollfd wanted{socket, event, 0}; !is_stopping_ && Clock::now() < deadline;) {
    if (::poll(&wanted, 1, kPollMilliseconds) > 0) return true;
  }
  return false;
}

void Listener::answer(const Client& client) const {
  const int socket = client.socket->get();
  const std::string response = respond_(client.head);
  const auto deadline = Clock::now() + kTimeout;
  for (std::string_view rest = response; !rest.empty();) {
    const ssize_t sent = ::send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && !(would_block() && wait(socket, POLLOUT, deadline))) return;
    if (sent > 0) rest.remove_prefix(static_cast<std::size_t>(sent));
  }
  // Closing with an unread body would reset the connection, and the client would lose the response.
  ::shutdown(socket, SHUT_WR);
  if (client.head.starts_with("GET ")) return;
  const auto soon = Clock::now() + std::chrono::milliseconds{kPollMilliseconds};
  for (std::array<char, 4096> block{}; wait(socket, POLLIN, soon);) {
    if (::recv(socket, block.data(), block.size(), 0) <= 0) return;
  }
}

}  // namespace stillwell::detail::http
