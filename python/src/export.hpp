#pragma once

#include "values.hpp"

namespace stillwell::detail::python {

void bind_export(py::module_& module);

}  // namespace stillwell::detail::python
