#pragma once

#include "stillwell/state/row.hpp"
#include "values.hpp"

namespace stillwell::detail::python {

/// `stillwell.Row`. It reads the pipeline's row during a handler's call. If the handler keeps it,
/// it then becomes a copy.
struct PythonRow {
  /// Null in a copy.
  Row* live = nullptr;
  py::dict cells;
  py::object key = py::none();
  py::object time = py::none();

  void become_copy();
};

void bind_row(py::module_& module);

}  // namespace stillwell::detail::python
