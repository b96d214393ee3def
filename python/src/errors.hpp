#pragma once

#include <chrono>
#include <exception>
#include <string>

#include "values.hpp"

namespace stillwell::detail::python {

/// Such as `ValueError: too warm`.
std::string summary(const py::error_already_set& error);

/// Carries an exception from user Python code through the pipeline as a `Base`, so that it can be
/// re-raised. Hold the GIL to create it.
template <class Base>
class RaisedAs final : public Base {
 public:
  explicit RaisedAs(const py::error_already_set& raised) : Base(summary(raised)), error(raised) {}

  py::error_already_set error;
};

/// Runs Python code for a pipeline that does not hold the GIL, and passes its exception on.
template <class Base, class Call>
void with_gil(const Call& call) {
  const py::gil_scoped_acquire acquire;
  try {
    call();
  } catch (const py::error_already_set& error) {
    if (error.matches(PyExc_Exception)) throw RaisedAs<Base>(error);
    throw RaisedAs<Interrupt>(error);
  }
}

/// Call this often in work that has released the GIL. It throws what a signal handler raises.
class SignalCheck {
 public:
  void operator()() {
    constexpr std::chrono::milliseconds kInterval{50};
    if (std::chrono::steady_clock::now() - last_ < kInterval) return;
    with_gil<Interrupt>([] {
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    });
    last_ = std::chrono::steady_clock::now();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

/// Translates a Stillwell exception into the current Python exception.
void translate(std::exception_ptr thrown);

}  // namespace stillwell::detail::python
