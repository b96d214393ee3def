#pragma once

#include <pybind11/pybind11.h>

#include "stillwell/core/value.hpp"

namespace stillwell::detail::python {

namespace py = pybind11;

/// Takes None, bool, int, float and str, and lists and dicts of them.
Value to_value(py::handle object);

/// A time becomes a `numpy.datetime64`.
py::object to_python(const Value& value);

/// Bytes that are not UTF-8 show as escapes.
py::str to_str(std::string_view text);

/// A function or class of one of the package's private modules.
py::object package_function(const char* module, const char* name);

/// Creates an object that holds Python objects, but can be released without holding the GIL.
template <class T, class... Arguments>
std::shared_ptr<T> hold_with_gil(const Arguments&... arguments) {
  return {new T{arguments...}, [](T* held) noexcept {
            const PyGILState_STATE before = PyGILState_Ensure();
            delete held;
            PyGILState_Release(before);
          }};
}

/// Rejects a second call while one runs without the GIL. Hold the GIL to create or destroy it.
class Exclusive {
 public:
  explicit Exclusive(bool& busy);
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;
  ~Exclusive() { *busy_ = false; }

 private:
  bool* busy_;
};

}  // namespace stillwell::detail::python
