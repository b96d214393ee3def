// A message is an 8-byte length followed by an encoded `Value`.

#include "state/control/socket.hpp"

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <fmt/format.h>

#include "stillwell/core/archive.hpp"
#include "stillwell/core/error.hpp"

namespace stillwell::detail {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

/// Bounds how long a silent client can block other clients and the pipeline's shutdown.
constexpr std::chrono::seconds kRequestTimeout{1};

[[noreturn]] void fail(const std::string& action, int code = errno) {
  throw IoError(fmt::format("cannot {}: {}", action, std::generic_category().message(code)), code);
}

/// Returns false if the folder is missing. Throws if another user could have put a socket in it.
bool is_private_folder(const fs::path& folder) {
  struct stat found{};
  if (::lstat(folder.c_str(), &found) != 0) return false;
  if (S_ISDIR(found.st_mode) && found.st_uid == ::geteuid() && (found.st_mode & 077) == 0) {
    return true;
  }
  throw IoError(fmt::format("{} is not a folder that only this user can enter. Remove it, or set "
                            "STILLWELL_RUNTIME_DIR",
                            folder.string()),
                EACCES);
}

/// Calls `bind` or `connect`, and returns 0 or the errno. A path that is too long for a socket
/// address is reached through the folder's descriptor.
int bind_or_connect(const fs::path& path, int socket, decltype(::connect)* call) {
  const Descriptor folder{::open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC),
                          "open the folder of control sockets"};
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  std::string name = path.string();
  if (name.size() >= sizeof address.sun_path) {
    name = fmt::format("/proc/self/fd/{}/{}", folder.get(), path.filename().string());
  }
  name.copy(std::data(address.sun_path), sizeof address.sun_path - 1);
  return call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ? 0 : errno;
}

int make_socket() { return ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); }

bool is_own_user(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == ::geteuid();
}

void wait_for(int socket, short event, Clock::time_point deadline) {
  if (errno != EAGAIN && errno != EINTR) fail("use the control socket");
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  if (left.count() <= 0) fail("use the control socket", ETIMEDOUT);
  pollfd request{socket, event, 0};
  ::poll(&request, 1, static_cast<int>(left.count()));
}

/// Allocates as the bytes arrive, rather than trusting the announced count.
std::string receive_bytes(int socket, std::uint64_t count, Clock::time_point deadline) {
  std::string bytes;
  std::array<char, 65536> block{};
  while (bytes.size() < count) {
    const ssize_t got =
        ::recv(socket, block.data(), std::min(block.size(), count - bytes.size()), 0);
    if (got == 0) fail("use the control socket", ECONNRESET);
    if (got < 0) wait_for(socket, POLLIN, deadline);
    if (got > 0) bytes.append(block.data(), static_cast<std::size_t>(got));
  }
  return bytes;
}

}  // namespace

fs::path socket_path(const std::string& identity) {
  // Unlike TMPDIR and XDG_RUNTIME_DIR, the default is the same for a service and for a shell.
  const char* const given = ::secure_getenv("STILLWELL_RUNTIME_DIR");
  const char* const root = given != nullptr && *given != '\0' ? given : "/tmp";
  return fs::absolute(root) / fmt::format("stillwell-{}", ::geteuid()) / identity;
}

void ControlConnection::send(const Value& value, std::chrono::seconds timeout) const {
  const auto deadline = Clock::now() + timeout;
  const std::string bytes = encode_value(value);
  const std::uint64_t size = bytes.size();
  for (std::string_view rest : {std::string_view{reinterpret_cast<const char*>(&size), sizeof size},
                                std::string_view{bytes}}) {
    while (!rest.empty()) {
      const ssize_t sent = ::send(socket(), rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent < 0) wait_for(socket(), POLLOUT, deadline);
      if (sent > 0) rest.remove_prefix(static_cast<std::size_t>(sent));
    }
  }
}

Value ControlConnection::receive(std::chrono::seconds timeout) const {
  const auto deadline = Clock::now() + timeout;
  const std::string size = receive_bytes(socket(), sizeof(std::uint64_t), deadline);
  return decode_value(receive_bytes(socket(), ByteReader{size}.take_as<std::uint64_t>(), deadline));
}

Value ControlConnection::ask(const Value& request, std::chrono::seconds timeout) const {
  send(request, timeout);
  const Value reply = receive(timeout);
  if (reply["error"].is_null()) return reply["answer"];
  const std::string& message = reply["error"].as_string();
  if (reply["kind"] == Value{"usage"}) throw UsageError(message);
  if (reply["kind"] == Value{"input"}) throw InputError(message);
  throw StoreError(message);
}

void ControlConnection::answer(const Value& answer) const {
  send(Value::object({{"answer", answer}}), kRequestTimeout);
}

ControlSocket::ControlSocket(const std::string& identity, Answer answer)
    : answer_(std::move(answer)),
      path_(socket_path(identity)),
      listener_(make_socket(), "make a socket"),
      process_(::getpid()) {
  const fs::path folder = path_.parent_path();
  if (::mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) fail("make " + folder.string());
  if (!is_private_folder(folder)) fail("open " + folder.string());
  ::unlink(path_.c_str());  // A killed run leaves its socket.
  if (const int code = bind_or_connect(path_, listener_.get(), ::bind)) {
    fail("make " + path_.string(), code);
  }
  if (::chmod(path_.c_str(), 0600) != 0 || ::listen(listener_.get(), 16) != 0) {
    fail("listen on " + path_.string());
  }
  thread_ = std::make_unique<std::thread>([this] { serve(); });
}

ControlSocket::~ControlSocket() {
  if (process_ != ::getpid()) {  // A child process has no such thread, and shares the socket.
    [[maybe_unused]] const std::thread* const abandoned = thread_.release();
    return;
  }
  ::unlink(path_.c_str());
  ::shutdown(listener_.get(), SHUT_RDWR);
  thread_->join();
}

void ControlSocket::serve() const {
  for (pollfd request{listener_.get(), POLLIN, 0}; (request.revents & POLLHUP) == 0;) {
    if (::poll(&request, 1, -1) <= 0 || request.revents != POLLIN) continue;
    try {
      serve_one();
    } catch (const std::exception&) {
      // The client sees the connection close. Pause in case descriptors have run out.
      std::this_thread::sleep_for(std::chrono::milliseconds{10});
    }
  }
}

void ControlSocket::serve_one() const {
  const ControlConnection client{
      ::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK),
      "accept a request"};
  if (!is_own_user(client.socket())) return;
  const Value request = client.receive(kRequestTimeout);
  const auto refuse = [&](const Error& error, const char* kind) {
    client.send(Value::object({{"error", error.what()}, {"kind", kind}}), kRequestTimeout);
  };
  try {
    client.answer(answer_(request, client));
  } catch (const UsageError& error) {
    refuse(error, "usage");
  } catch (const InputError& error) {
    refuse(error, "input");
  } catch (const Error& error) {
    refuse(error, "store");
  }
}

std::unique_ptr<ControlConnection> connect_to_pipeline(const fs::path& socket) {
  auto connection = std::make_unique<ControlConnection>(make_socket(), "make a socket");
  const int code = is_private_folder(socket.parent_path())
                       ? bind_or_connect(socket, connection->socket(), ::connect)
                       : ENOENT;
  if (code == ENOENT || code == ECONNREFUSED) return nullptr;
  if (code != 0) fail("connect to " + socket.string(), code);
  return connection;
}

}  // namespace stillwell::detail
