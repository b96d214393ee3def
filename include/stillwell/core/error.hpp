#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

namespace stillwell {

/// The base of every exception that Stillwell throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An invalid call or job definition. Exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// A row or file that cannot be read. Exit status 3.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A rejectable row that stopped a run. The rows before it were processed.
class BadRowError : public InputError {
 public:
  explicit BadRowError(const std::string& message, bool is_held = false)
      : InputError(message), is_held_(is_held) {}

  /// Whether the row failed after it was buffered, in which case fixing the input does not help.
  [[nodiscard]] bool is_held() const { return is_held_; }

 private:
  bool is_held_;
};

/// A row for which a stateful map's handler threw.
class HandlerError : public BadRowError {
 public:
  HandlerError(const std::string& message, std::exception_ptr cause, bool is_held = false)
      : BadRowError(message, is_held), cause_(std::move(cause)) {}

  [[nodiscard]] std::exception_ptr cause() const { return cause_; }

 private:
  std::exception_ptr cause_;
};

/// Thrown by a handler or a source to stop processing without rejecting a row, even if rejects are
/// configured. A run commits before it rethrows this exception.
class Interrupt : public Error {
 public:
  using Error::Error;
};

/// A store that failed or is in use, or saved bytes that are damaged. Exit status 4.
class StoreError : public Error {
 public:
  using Error::Error;
};

/// Another writer has taken over a store or a topic, and this one has written nothing since.
class FencedError : public StoreError {
 public:
  using StoreError::StoreError;
};

/// A file operation that failed. Exit status 4.
class IoError : public Error {
 public:
  IoError(const std::string& message, int code) : Error(message), code_(code) {}

  /// The `errno` of the failure.
  [[nodiscard]] int code() const { return code_; }

 private:
  int code_;
};

}  // namespace stillwell
