#include "frames.hpp"

namespace stillwell::detail::python {

py::tuple describe_results(Results results) {
  const py::object rows = results.aligned
                              ? py::object{py::none()}
                              : py::array{std::ssize(results.rows), results.rows.data()};
  py::list earlier;
  for (Results::Earlier& group : results.earlier) {
    earlier.append(py::make_tuple(to_names(group.names), to_arrays(std::move(group.columns)),
                                  to_python(group.notes)));
  }
  return py::make_tuple(to_names(results.names), to_arrays(std::move(results.columns)), rows,
                        earlier, py::array{std::ssize(results.causes), results.causes.data()});
}

}  // namespace stillwell::detail::python
