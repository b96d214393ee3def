#include "values.hpp"

#include <type_traits>

#include "stillwell/core/error.hpp"

namespace stillwell::detail::python {

Value to_value(py::handle object) {
  if (object.is_none()) return {};
  if (py::isinstance<py::bool_>(object)) return object.cast<bool>();
  if (py::isinstance<py::float_>(object)) return object.cast<double>();
  if (py::isinstance<py::str>(object)) return object.cast<std::string>();
  if (py::isinstance<py::int_>(object)) {
    int overflow = 0;
    const std::int64_t number = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    if (overflow != 0) throw UsageError(std::string{py::str(object)} + " does not fit in 64 bits");
    return number;
  }
  if (py::isinstance<py::list>(object)) {
    Value::List items;
    for (const py::handle item : object) items.push_back(to_value(item));
    return items;
  }
  if (py::isinstance<py::dict>(object)) {
    Value::Object members;
    for (const auto& [name, item] : object.cast<py::dict>()) {
      members.push_back({to_value(name).as_string(), to_value(item)});
    }
    return members;
  }
  throw UsageError("expected a number, a text or a list, found " + std::string{py::repr(object)});
}

py::object to_python(const Value& value) {
  return std::visit(
      []<class T>(const T& content) -> py::object {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return py::none();
        } else if constexpr (std::is_same_v<T, std::string>) {
          return to_str(content);
        } else if constexpr (std::is_same_v<T, Time>) {
          const std::int64_t nanoseconds = content.time_since_epoch().count();
          return py::module_::import("numpy").attr("datetime64")(nanoseconds, "ns");
        } else if constexpr (std::is_same_v<T, Value::List>) {
          py::list items;
          for (const Value& item : content) items.append(to_python(item));
          return items;
        } else if constexpr (std::is_same_v<T, Value::Object>) {
          py::dict members;
          for (const Member& member : content) {
            members[to_str(member.name)] = to_python(member.value);
          }
          return members;
        } else {
          return py::cast(content);
        }
      },
      value.variant());
}

py::str to_str(std::string_view text) {
  PyObject* const decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (decoded == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(decoded);
}

py::object package_function(const char* module, const char* name) {
  return py::module_::import((std::string{"stillwell."} + module).c_str()).attr(name);
}

Exclusive::Exclusive(bool& busy) : busy_(&busy) {
  if (busy) throw UsageError("this object is in the middle of another call");
  busy = true;
}

}  // namespace stillwell::detail::python
