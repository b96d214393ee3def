#pragma once

#include <memory>
#include <vector>

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "array_column.hpp"
#include "values.hpp"

namespace stillwell::python {

using Columns = std::vector<std::shared_ptr<ArrayColumn>>;

/// A float64 array, or for flags an int8 array of 1, 0 and -1 for missing. Nothing is copied.
py::array to_array(OwnedColumn column);

void bind_stream(py::module_& module);
void bind_pipeline(py::module_& module);

}  // namespace stillwell::python
