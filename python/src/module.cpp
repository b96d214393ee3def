#include "bindings.hpp"
#include "errors.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace stillwell::detail::python;
  py::register_local_exception_translator(translate);
  module.attr("version") = STILLWELL_VERSION;
  py::class_<ArrayColumn, std::shared_ptr<ArrayColumn>>(module, "Column")
      .def("has_dates", &ArrayColumn::has_dates)
      .def("has_far_times", &ArrayColumn::has_far_times)
      .def("__len__", &ArrayColumn::size);
  module.def("import_numpy", import_numpy);
  module.def("import_arrow", import_arrow);
  module.def("encode_value", [](py::handle value) {
    return py::bytes{stillwell::detail::encode_value(to_value(value))};
  });
  module.def("decode_value", [](std::string_view bytes) {
    return to_python(stillwell::detail::decode_value(bytes));
  });
  bind_job(module);
  bind_row(module);
  bind_state(module);
  bind_step(module);
  bind_catalogue(module);
  bind_stream(module);
  bind_pipeline(module);
  // Pickle's oldest protocols would abort the process.
  for (const char* name : {"Column", "Pipeline", "Server", "StateReader", "Step", "Stream"}) {
    const py::object kind = module.attr(name);
    kind.attr("__reduce__") = py::cpp_function{
        [name](py::handle) { throw py::type_error(std::string{"cannot pickle a "} + name); },
        py::is_method{kind}};
  }
}
