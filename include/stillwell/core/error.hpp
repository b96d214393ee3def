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

/// A wrong call or job. Exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// A row or file that cannot be read. Exit status 3.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A row that stopped a run, which could have gone to the rejects. The rows before it were taken.
class BadRowError : public InputError {
 public:
  explicit BadRowError(const std::string& message, bool is_held = false)
      : InputError(message), is_held_(is_held) {}

  /// Whether it was found bad only after it had been held, so that mending the input is of no use.
  [[nodiscard]] bool is_held() const { return is_held_; }

 private:
  bool is_held_;
};

/// A row for which a stateful map's handler threw.
class HandlerError : public BadRowError {
 public:
  HandlerError(const std::string& message, std::exception_ptr cause, bool is_held = false)
      : BadRowError(message, is_held), cause_(std::move(cause)) {}

  /// What it threw.
  [[nodiscard]] std::exception_ptr cause() const { return cause_; }

 private:
  std::exception_ptr cause_;
};

/// What a handler or a source throws to stop the work without blaming a row, even if there are
/// rejects. A run commits before it passes this on.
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
