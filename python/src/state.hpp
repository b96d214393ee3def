#pragma once

#include "stillwell/io/sql.hpp"
#include "values.hpp"

namespace stillwell::python {

SqlOptions sql_options(py::handle parameters, bool dry_run);
/// The arguments of `stillwell._rows.Rows`.
py::tuple describe(const SqlResult& result);

void bind_state(py::module_& module);

}  // namespace stillwell::python
