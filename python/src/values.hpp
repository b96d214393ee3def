#pragma once

#include <memory>

#include <pybind11/numpy.h>

#include "stillwell/core/error.hpp"
#include "stillwell/core/value.hpp"
#include "stillwell/state/frame.hpp"

// Conversions between C++ and Python objects, which need the GIL, and helpers for releasing it.

namespace stillwell::detail {
class TimeParser;
}  // namespace stillwell::detail

namespace stillwell::detail::python {

namespace py = pybind11;

/// Takes None, bool, int, float, str and `numpy.datetime64`, and lists and dicts of them.
Value to_value(py::handle object);

/// A time becomes a `numpy.datetime64`.
py::object to_python(const Value& value);

/// Bytes that are not UTF-8 show as escapes.
py::str to_str(std::string_view text);

/// A literal cell is decoded into the object that it represents.
py::object to_python(const Cell& cell);

/// Numbers as float64, times as datetime64[ns] and texts as objects. Flags are an int8 array of 1,
/// 0 and -1 for missing. Integers are int64. Numbers and integers are masked if any is null. Only
/// texts are copied.
py::array to_array(OwnedColumn column);
py::list to_arrays(std::vector<OwnedColumn> columns);
py::list to_names(const std::vector<std::string>& names);

/// Converts a time argument. None gives `kNoTime`. A number is in `unit`, and a text is read by
/// `parser`, if they are given.
Time to_time(py::handle object, std::optional<Duration> unit = {},
             const TimeParser* parser = nullptr);

/// The arguments of `stillwell._frames.Results`.
py::tuple describe_results(Results results);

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

template <class Work>
auto without_gil(const Work& work) {
  const py::gil_scoped_release release;
  return work();
}

/// Rejects a second call while one runs without the GIL. Hold the GIL to create or destroy it.
class Exclusive {
 public:
  explicit Exclusive(bool& busy) : busy_(&busy) {
    if (busy) throw UsageError("this object is in the middle of another call");
    busy = true;
  }
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;
  ~Exclusive() { *busy_ = false; }

 private:
  bool* busy_;
};

}  // namespace stillwell::detail::python
