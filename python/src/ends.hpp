#pragma once

#include <memory>

#include "stillwell/state/publisher.hpp"
#include "values.hpp"

// Sources and sinks written in Python, wrapped in adapters from `stillwell._ends`. Hold the GIL to
// create them and to destroy a sink or a publisher. Do not hold it to use them.

namespace stillwell::detail::python {

std::unique_ptr<Source> python_source(const py::object& adapter);
std::unique_ptr<Sink> python_sink(const py::object& adapter);
std::unique_ptr<Publisher> python_publisher(const py::object& adapter);

}  // namespace stillwell::detail::python
