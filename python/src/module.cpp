#include <exception>
#include <type_traits>

#include "bindings.hpp"
#include "import.hpp"
#include "stillwell/core/error.hpp"

namespace stillwell::python {
namespace {

void raise(const char* type, const std::exception& error) {
  py::set_error(py::module_::import("stillwell._errors").attr(type), to_str(error.what()));
}

void translate(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(std::move(thrown));
  } catch (const UsageError& error) {
    raise("UsageError", error);
  } catch (const InputError& error) {
    raise("InputError", error);
  } catch (const StoreError& error) {
    raise("StoreError", error);
  } catch (const IoError& error) {
    // Given a code, OSError becomes FileNotFoundError and its like.
    py::set_error(PyExc_OSError, py::make_tuple(error.code(), to_str(error.what())));
  }
}

}  // namespace

py::array to_array(OwnedColumn column) {
  auto owned = std::make_unique<OwnedColumn>(std::move(column));
  const bool flags = std::holds_alternative<LargeVector<Flag>>(owned->cells());
  const auto rows = static_cast<py::ssize_t>(owned->view().size());
  const void* const cells = owned->at(0);
  const py::capsule owner{owned.release(),
                          [](void* held) { delete static_cast<OwnedColumn*>(held); }};
  return {flags ? py::dtype::of<std::int8_t>() : py::dtype::of<double>(), {rows}, cells, owner};
}

}  // namespace stillwell::python

PYBIND11_MODULE(_core, module) {
  using namespace stillwell::python;
  py::register_local_exception_translator(translate);
  module.attr("version") = STILLWELL_VERSION;
  py::class_<ArrayColumn, std::shared_ptr<ArrayColumn>>(module, "Column")
      .def("has_dates", &ArrayColumn::has_dates)
      .def("__len__", &ArrayColumn::size);
  module.def("import_numpy", import_numpy);
  module.def("import_arrow", import_arrow);
  bind_stream(module);
  bind_pipeline(module);
}
