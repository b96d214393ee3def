#pragma once

#include "values.hpp"

namespace stillwell::python {

void bind_export(py::module_& module);

}  // namespace stillwell::python
