#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include <sys/types.h>

#include "core/os/file.hpp"
#include "stillwell/core/value.hpp"

// A command reaches a running pipeline through a Unix socket in a folder that only its owner can
// enter. The socket is outside the store, so that a store's folder can always be copied.

namespace stillwell::detail {

/// One end of a connection, over which the two sides take turns to send values.
class ControlConnection {
 public:
  ControlConnection(int socket, const char* action) : socket_(socket, action) {}

  [[nodiscard]] int socket() const { return socket_.get(); }

  /// Both throw `IoError` if the peer has disconnected or the timeout expires.
  void send(const Value& value, std::chrono::seconds timeout) const;
  [[nodiscard]] Value receive(std::chrono::seconds timeout) const;

  /// Client side: sends a request and returns the answer. Rethrows an error from the pipeline.
  [[nodiscard]] Value ask(const Value& request,
                          std::chrono::seconds timeout = std::chrono::minutes{10}) const;
  /// Pipeline side: sends an answer. A handler calls this for all but its final answer.
  void answer(const Value& answer) const;

 private:
  Descriptor socket_;
};

/// Answers requests, one at a time, on a thread of its own.
class ControlSocket {
 public:
  /// The request handler. Returns the final answer. An `Error` that it throws reaches the client.
  using Answer = std::function<Value(const Value& request, const ControlConnection& connection)>;

  /// The caller must be the only writer of the store with this `Store::identity`. Throws `IoError`
  /// if the socket cannot be created.
  ControlSocket(const std::string& identity, Answer answer);
  ControlSocket(const ControlSocket&) = delete;
  ControlSocket& operator=(const ControlSocket&) = delete;
  ~ControlSocket();

 private:
  void serve() const;
  void serve_one() const;

  Answer answer_;
  std::filesystem::path path_;
  Descriptor listener_;
  pid_t process_;
  std::unique_ptr<std::thread> thread_;
};

std::filesystem::path socket_path(const std::string& identity);
/// Connects to the pipeline that listens on the socket. Returns null if none does.
std::unique_ptr<ControlConnection> connect_to_pipeline(const std::filesystem::path& socket);

}  // namespace stillwell::detail
