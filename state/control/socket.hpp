#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>

#include <sys/types.h>

#include "core/os/file.hpp"
#include "stillwell/core/value.hpp"

// How a command reaches the pipeline that has a store open: by a Unix socket, in a folder that only
// its owner can enter. It is kept out of the store, so that a store's folder can always be copied.

namespace stillwell::detail {

/// One end of a connection, over which the two sides take turns to send values.
class ControlConnection {
 public:
  ControlConnection(int socket, const char* action) : socket_(socket, action) {}

  [[nodiscard]] int socket() const { return socket_.get(); }

  /// Each throws `IoError` if the other side has gone, or takes too long.
  void send(const Value& value, std::chrono::seconds timeout) const;
  [[nodiscard]] Value receive(std::chrono::seconds timeout) const;

  /// The asker's turn: sends, and returns the answer. Throws the error that comes instead.
  [[nodiscard]] Value ask(const Value& request,
                          std::chrono::seconds timeout = std::chrono::minutes{10}) const;
  /// The pipeline's, short of the last.
  void answer(const Value& answer) const;

 private:
  Descriptor socket_;
};

/// Answers requests, one at a time, on a thread of its own.
class ControlSocket {
 public:
  /// Returns the last answer. What it throws reaches the asker.
  using Answer = std::function<Value(const Value& request, const ControlConnection& connection)>;

  /// The caller must be the one writer of the store with that `Store::identity`. Throws `IoError`
  /// if there can be no socket.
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
/// A line to the pipeline that listens there, or null if none does.
std::unique_ptr<ControlConnection> call_pipeline(const std::filesystem::path& socket);

}  // namespace stillwell::detail
