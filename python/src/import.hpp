#pragma once

#include <memory>

#include <pybind11/numpy.h>

#include "array_column.hpp"
#include "values.hpp"

// Columns from Python. Each gives null for a type that it cannot read, and the caller then passes
// the cells as objects. The GIL must be held to make a column, and to destroy it.

namespace stillwell::detail::python {

/// `describe` turns an object of any other type than None, bool, int, float and str into one of
/// them, or into bytes that are its literal.
std::shared_ptr<ArrayColumn> import_numpy(const py::array& array, const py::function& describe);

/// Takes the capsule of `__arrow_c_stream__`.
std::shared_ptr<ArrayColumn> import_arrow(const py::capsule& capsule);

}  // namespace stillwell::detail::python
