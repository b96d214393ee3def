#pragma once

#include <memory>
#include <vector>

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "array_column.hpp"
#include "cells.hpp"
#include "stillwell/state/job.hpp"

namespace stillwell::detail::python {

using Columns = std::vector<std::shared_ptr<ArrayColumn>>;

/// Builds an operator from the result of `stillwell._map.StatefulMap._parts`.
AnyOperator make_map(const py::dict& parts);

/// A job is passed as a dict of its settings and `stages`. Each stage is a dict of `name`,
/// `inputs`, `target`, and either `operator`, which is a description, or the parts of a `map`.
Job job_from(const py::dict& job);

void bind_job(py::module_& module);
void bind_step(py::module_& module);
void bind_stream(py::module_& module);
void bind_pipeline(py::module_& module);

}  // namespace stillwell::detail::python
