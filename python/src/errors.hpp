#pragma once

#include <exception>
#include <string>

#include "stillwell/core/error.hpp"
#include "values.hpp"

namespace stillwell::python {

/// An exception from users' Python code, on its way through the pipeline and back to them.
struct Raised {
  py::error_already_set error;
};

/// Such as `ValueError: too warm`.
std::string summary(const py::error_already_set& error);

/// One that passes as a `Base`. The GIL must be held to make it.
template <class Base>
class RaisedAs final : public Base, public Raised {
 public:
  explicit RaisedAs(const py::error_already_set& raised) : Base(summary(raised)), Raised{raised} {}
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

/// Sets Python's exception for one of Stillwell's.
void translate(std::exception_ptr thrown);

}  // namespace stillwell::python
