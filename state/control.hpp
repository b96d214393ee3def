#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <thread>

#include <sys/types.h>

#include "stillwell/core/value.hpp"

// How a command reaches the pipeline that has a store open: by a Unix socket, in a folder that only
// its owner can enter. It is kept out of the store, so that a store's folder can always be copied.

namespace stillwell::detail {

/// Closes a descriptor.
class Descriptor {
 public:
  /// Throws `IoError`, with `errno` and the action, for a negative number.
  Descriptor(int number, const char* action);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  [[nodiscard]] int get() const { return number_; }

 private:
  int number_;
};

/// Answers requests, one at a time, on a thread of its own.
class ControlSocket {
 public:
  /// What it throws reaches the asker as a `UsageError`.
  using Answer = std::function<Value(const Value& request)>;

  /// The caller must be the store's one writer. Throws `IoError` if there can be no socket.
  ControlSocket(const std::string& location, Answer answer);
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

/// The answer of the pipeline that has the store open. Throws `UsageError` if there is none.
Value ask_pipeline(const std::string& location, const Value& request);

}  // namespace stillwell::detail
