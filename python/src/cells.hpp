#pragma once

#include <pybind11/numpy.h>

#include "stillwell/state/frame.hpp"
#include "values.hpp"

// Cells and columns as Python objects. The GIL must be held.

namespace stillwell::detail::python {

/// A literal cell is decoded into the object that it represents.
py::object to_python(const Cell& cell);

/// Numbers as float64, times as datetime64[ns] and texts as objects. Flags are an int8 array of 1,
/// 0 and -1 for missing. Integers are int64. Numbers and integers are masked if any is null. Only
/// texts are copied.
py::array to_array(OwnedColumn column);
py::list to_arrays(std::vector<OwnedColumn> columns);
py::list to_names(const std::vector<std::string>& names);

/// Converts a time argument of `update`. None gives `kNoTime`. A number is in `unit`, if given.
Time to_time(py::handle object, std::optional<Duration> unit = {});

}  // namespace stillwell::detail::python
