#pragma once

#include <string>

#include <pybind11/pybind11.h>

#include "stillwell/core/value.hpp"

namespace stillwell::python {

namespace py = pybind11;

/// Takes None, bool, int, float and str, and lists and dicts of them.
Value to_value(py::handle object);

/// A time becomes a `numpy.datetime64`.
py::object to_python(const Value& value);

/// Bytes that are not UTF-8 show as escapes.
py::str to_str(std::string_view text);

/// Refuses a second call while one is in progress without the GIL. Hold the GIL to make or end it.
class Exclusive {
 public:
  explicit Exclusive(bool& busy);
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;
  ~Exclusive() { *busy_ = false; }

 private:
  bool* busy_;
};

}  // namespace stillwell::python
