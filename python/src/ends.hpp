#pragma once

#include <memory>

#include "stillwell/state/publisher.hpp"
#include "values.hpp"

// Users' Python sources and sinks, each behind its adapter from `stillwell._ends`. The GIL must be
// held to make them and to destroy a sink or a publisher, and not to use them.

namespace stillwell::detail::python {

std::unique_ptr<Source> python_source(const py::object& adapter);
std::unique_ptr<Sink> python_sink(const py::object& adapter);
std::unique_ptr<Publisher> python_publisher(const py::object& adapter);

}  // namespace stillwell::detail::python
