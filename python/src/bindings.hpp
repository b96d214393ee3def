#pragma once

#include <memory>
#include <vector>

#include <pybind11/stl.h>

#include "array_column.hpp"
#include "stillwell/io/server.hpp"
#include "stillwell/io/sql.hpp"
#include "stillwell/state/job.hpp"
#include "stillwell/state/row.hpp"
#include "values.hpp"

namespace stillwell::detail::python {

using Columns = std::vector<std::shared_ptr<ArrayColumn>>;

// These two functions import a column. Each returns null for a type that it cannot read, and the
// caller then passes the cells as objects. Hold the GIL to create or destroy a column.

/// `describe` converts any object that is not None, a bool, an int, a float or a str into one of
/// those types, or into the bytes of its literal.
std::shared_ptr<ArrayColumn> import_numpy(const py::array& array, const py::function& describe);

/// As `import_numpy`, for a list of objects. Never null.
std::shared_ptr<ArrayColumn> import_list(const py::list& cells, const py::function& describe);

/// Takes the capsule of `__arrow_c_stream__`.
std::shared_ptr<ArrayColumn> import_arrow(const py::capsule& capsule);

/// Builds an operator from the result of `stillwell._map.StatefulMap._parts`.
AnyOperator make_map(const py::dict& parts);

/// A job is passed as a dict of its settings, `stages` and, optionally, `outputs`. Each stage has
/// its job-file form, except that a stateful map has its `parts` in place of parameters.
Job job_from(const py::dict& job);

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

SqlOptions sql_options(py::handle parameters, bool dry_run);
/// The arguments of `stillwell._rows.Rows`.
py::tuple describe(const SqlResult& result);

/// A server that can be closed.
struct PythonServer {
  explicit PythonServer(Server started) : url(started.url()), server(std::move(started)) {}

  std::string url;
  std::optional<Server> server;
};

void bind_job(py::module_& module);
void bind_row(py::module_& module);
void bind_state(py::module_& module);
void bind_step(py::module_& module);
void bind_catalogue(py::module_& module);
void bind_stream(py::module_& module);
void bind_pipeline(py::module_& module);

}  // namespace stillwell::detail::python
