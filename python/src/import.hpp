#pragma once

#include <memory>

#include <pybind11/numpy.h>

#include "array_column.hpp"
#include "values.hpp"

// Imports columns from Python. Each function returns null for a type that it cannot read, and the
// caller then passes the cells as objects. Hold the GIL to create or destroy a column.

namespace stillwell::detail::python {

/// `describe` converts any object that is not None, a bool, an int, a float or a str into one of
/// those types, or into the bytes of its literal.
std::shared_ptr<ArrayColumn> import_numpy(const py::array& array, const py::function& describe);

/// Takes the capsule of `__arrow_c_stream__`.
std::shared_ptr<ArrayColumn> import_arrow(const py::capsule& capsule);

}  // namespace stillwell::detail::python
