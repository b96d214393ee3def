#include "bindings.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::python {
namespace {

py::object key_of(const PythonRow& row) {
  if (row.live == nullptr) return row.key;
  const py::list parts = to_names(row.live->key());
  if (parts.size() > 1) return py::tuple{parts};
  return parts.empty() ? py::none() : py::object{parts[0]};
}

py::object time_of(const PythonRow& row) {
  if (row.live == nullptr) return row.time;
  return row.live->time() == kNoTime ? py::none() : to_python(Value{row.live->time()});
}

/// Null if there is no such column. A missing number is None, as it is in a file.
py::object find(const PythonRow& row, py::handle name) {
  if (row.live == nullptr) return row.cells.contains(name) ? row.cells[name] : py::object{};
  const py::str text{name};
  Py_ssize_t size = 0;
  const char* const bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) throw py::error_already_set{};
  const auto cell = row.live->find({bytes, static_cast<std::size_t>(size)});
  if (!cell) return {};
  const auto* number = std::get_if<double>(&*cell);
  return number != nullptr && std::isnan(*number) ? py::none() : to_python(*cell);
}

py::dict cells_of(const PythonRow& row) {
  if (row.live == nullptr) return row.cells;
  py::dict cells;
  for (const py::handle name : to_names(row.live->columns())) cells[name] = find(row, name);
  return cells;
}

py::object get_item(const PythonRow& row, py::handle name) {
  if (py::object cell = find(row, name)) return cell;
  std::vector<std::string> names;
  for (const auto& [column, cell] : cells_of(row)) names.push_back(py::str(column));
  throw py::key_error(unknown_name("column", std::string{py::str(name)}, names));
}

/// `row[name]` as a slot of the type, since pybind11's dispatch costs more than most handlers. A
/// failure is repeated through the bound method, which translates its exception.
PyObject* subscript(PyObject* self, PyObject* name) noexcept {
  try {
    const auto held = reinterpret_cast<py::detail::instance*>(self)->get_value_and_holder();
    if (held.holder_constructed())
      return get_item(*held.value_ptr<PythonRow>(), name).release().ptr();
  } catch (...) {
    PyErr_Clear();
  }
  return PyObject_CallMethod(self, "__getitem__", "(O)", name);
}

Row& live(const PythonRow& row) {
  if (row.live == nullptr) throw UsageError("this row's handler has returned");
  return *row.live;
}

void set_timer(const PythonRow& row, py::handle at, py::handle after) {
  if (at.is_none() == after.is_none()) throw UsageError("give a timer one of at and after");
  if (after.is_none()) {
    live(row).set_timer(to_time(at, live(row).time_unit()));
    return;
  }
  const py::object text =
      py::isinstance<py::str>(after) ? py::str(after) : package_function("_values", "plain")(after);
  const auto span = parse_duration(std::string{py::str(text)});
  if (!span || live(row).time() > Time::max() - *span) {
    throw UsageError("after must be a duration such as 30s, not " + std::string{py::repr(after)});
  }
  live(row).set_timer(live(row).time() + *span);
}

}  // namespace

void PythonRow::become_copy() {
  cells = cells_of(*this);
  key = key_of(*this);
  time = time_of(*this);
  live = nullptr;
}

void bind_row(py::module_& module) {
  py::class_<PythonRow> row{module, "Row", "The row that a stateful map's handler is given."};
  row.def(py::init([](const py::dict& cells, const py::object& key, const py::object& time) {
            return PythonRow{nullptr, cells, key, time};
          }),
          py::arg("cells"), py::arg("key") = py::none(), py::arg("time") = py::none())
      .def_property_readonly("key", key_of, "The key's text, or a tuple for several columns.")
      .def_property_readonly("time", time_of, "A numpy.datetime64, or None with no time column.")
      .def("__getitem__", get_item)
      .def("__contains__",
           [](const PythonRow& self, py::handle name) { return bool{find(self, name)}; })
      .def("__iter__", [](const PythonRow& self) { return py::iter(cells_of(self)); })
      .def("__len__", [](const PythonRow& self) { return cells_of(self).size(); })
      .def("__eq__",
           [](const PythonRow& self, py::handle other) { return cells_of(self).equal(other); })
      .def("__repr__",
           [](const PythonRow& self) { return py::str("Row({!r})").format(cells_of(self)); })
      .def("__reduce__",
           [](py::handle self) {
             const auto& it = self.cast<const PythonRow&>();
             return py::make_tuple(py::type::of(self),
                                   py::make_tuple(cells_of(it), key_of(it), time_of(it)));
           })
      .def(
          "get",
          [](const PythonRow& self, py::handle name, const py::object& otherwise) {
            const py::object cell = find(self, name);
            return cell ? cell : otherwise;
          },
          py::arg("column"), py::arg("default") = py::none())
      .def(
          "text",
          [](const PythonRow& self, std::string_view name) {
            return to_str(live(self).text(name));
          },
          "A cell as it was written.")
      .def(
          "clear_state", [](const PythonRow& self) { live(self).clear_state(); },
          "Resets the key's state when the handler returns.")
      .def("set_timer", set_timer, py::arg("at") = py::none(), py::kw_only(),
           py::arg("after") = py::none(), "Sets a timer at a time, or after a duration.")
      .def("cancel_timer",
           [](const PythonRow& self, py::handle at) {
             live(self).cancel_timer(to_time(at, live(self).time_unit()));
           })
      .def("cancel_timers", [](const PythonRow& self) { live(self).cancel_timers(); });
  for (const char* view : {"keys", "values", "items"}) {
    row.def(view, [view](const PythonRow& self) { return cells_of(self).attr(view)(); });
  }
  // Otherwise `Row.__new__(Row)` would be memory with no row in it.
  row.attr("__new__") = py::staticmethod{
      py::cpp_function{[](py::handle kind, const py::args& given, const py::kwargs& named) {
        const py::type own = py::type::of<PythonRow>();
        py::object made = own.attr("__base__").attr("__new__")(kind);
        own.attr("__init__")(made, *given, **named);
        return made;
      }}};
  row.attr("__module__") = "stillwell";
  reinterpret_cast<PyTypeObject*>(row.ptr())->tp_as_mapping->mp_subscript = subscript;
  py::module_::import("collections.abc").attr("Mapping").attr("register")(row);
}

}  // namespace stillwell::detail::python
