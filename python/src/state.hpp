#pragma once

#include "stillwell/io/server.hpp"
#include "stillwell/io/sql.hpp"
#include "values.hpp"

namespace stillwell::detail::python {

SqlOptions sql_options(py::handle parameters, bool dry_run);
/// The arguments of `stillwell._rows.Rows`.
py::tuple describe(const SqlResult& result);

void bind_state(py::module_& module);

/// A server that can be closed.
struct PythonServer {
  explicit PythonServer(Server started) : url(started.url()), server(std::move(started)) {}

  std::string url;
  std::optional<Server> server;
};

}  // namespace stillwell::detail::python
