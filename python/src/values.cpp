#include "values.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <functional>
#include <type_traits>
#include <utility>

#include "array_column.hpp"
#include "core/data/convert.hpp"
#include "state/job/time_parser.hpp"

namespace stillwell::detail::python {
namespace {

/// Converts a text column. Equal texts, such as keys, mostly share one object.
py::array to_objects(const Column& column) {
  constexpr std::size_t kMostHashes = std::size_t{1} << 14;
  const auto texts = std::get<std::span<const std::string_view>>(column.cells);
  // The latest row with each hash.
  std::vector<std::size_t> latest(std::bit_ceil(std::min(texts.size(), kMostHashes)), texts.size());
  const py::array objects = py::module_::import("numpy").attr("empty")(column.size(), "O");
  auto* const cells = static_cast<PyObject**>(const_cast<void*>(objects.data()));
  const auto convert = [&](std::size_t row) -> py::object {
    if (column.kind(row) != CellKind::Plain) return to_python(column.cell(row));
    const std::size_t hash = std::hash<std::string_view>{}(texts[row]);
    const std::size_t before = std::exchange(latest[hash & (latest.size() - 1)], row);
    if (before >= row || texts[before] != texts[row]) return to_str(texts[row]);
    return py::reinterpret_borrow<py::object>(cells[before]);
  };
  for (std::size_t row = 0; row < texts.size(); ++row) {
    PyObject* const cell = convert(row).release().ptr();
    Py_XSETREF(cells[row], cell);
  }
  return objects;
}

/// Most literals are numbers, which need no JSON parser.
py::object from_literal(std::string_view text) {
  const char* const end = text.data() + text.size();
  const auto is_whole = [end](std::from_chars_result read) {
    return read.ec == std::errc{} && read.ptr == end;
  };
  if (std::int64_t integer = 0; is_whole(std::from_chars(text.data(), end, integer))) {
    return py::int_{integer};
  }
  if (double number = 0; text.find_first_of(".eE") != std::string_view::npos &&
                         is_whole(std::from_chars(text.data(), end, number))) {
    return py::float_{number};
  }
  return package_function("_cells", "from_literal")(to_str(text));
}

}  // namespace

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
  if (py::isinstance(object, py::module_::import("numpy").attr("datetime64"))) {
    return to_time(object);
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

py::object to_python(const Cell& cell) {
  return std::visit(
      []<class T>(const T& content) -> py::object {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return py::none();
        } else if constexpr (std::is_same_v<T, std::string_view>) {
          return to_str(content);
        } else if constexpr (std::is_same_v<T, Literal>) {
          return from_literal(content.text);
        } else if constexpr (std::is_same_v<T, Time>) {
          return to_python(Value{content});
        } else {
          return py::cast(content);
        }
      },
      cell);
}

py::array to_array(OwnedColumn column) {
  if (column.type() == OutputType::Text) return to_objects(column.view());
  constexpr std::array kTypes{"f8", "i1", "i8", "M8[ns]"};
  const py::dtype type{kTypes.at(static_cast<std::size_t>(column.type()))};
  auto owned = std::make_unique<OwnedColumn>(std::move(column));
  const Column view = owned->view();
  const auto rows = static_cast<py::ssize_t>(view.size());
  const void* const cells = owned->at(0);
  const py::capsule owner{owned.release(),
                          [](void* held) { delete static_cast<OwnedColumn*>(held); }};
  py::array array{type, {rows}, cells, owner};
  if (view.kinds == nullptr) return array;
  const py::array kinds{py::dtype::of<std::uint8_t>(), {rows}, view.kinds, owner};
  return py::module_::import("numpy.ma").attr("array")(array, py::arg("mask") = kinds);
}

py::list to_arrays(std::vector<OwnedColumn> columns) {
  py::list arrays;
  for (OwnedColumn& column : columns) arrays.append(to_array(std::move(column)));
  return arrays;
}

py::list to_names(const std::vector<std::string>& names) {
  py::list texts;
  for (const std::string& name : names) texts.append(to_str(name));
  return texts;
}

Time to_time(py::handle object, std::optional<Duration> unit, const TimeParser* parser) {
  if (object.is_none()) return kNoTime;
  std::int64_t count = 0;
  std::shared_ptr<ArrayColumn> imported;
  if (PyLong_CheckExact(object.ptr())) {
    count = to_value(object).as_integer();
  } else {
    imported = package_function("_columns", "import_column")("time", py::make_tuple(object))
                   .cast<std::shared_ptr<ArrayColumn>>();
  }
  const Column column =
      imported ? imported->read(0, 1) : Column{std::span<const std::int64_t>{&count, 1}};
  std::vector<Time> scratch;
  Problems problems;
  TimeScale scale{unit};
  const Time time = parser != nullptr ? *parser->read(column, "time", {}, scale, scratch, problems)
                                      : *read_times(column, "time", scale, scratch, problems);
  if (!problems.empty()) throw InputError(problems.front().text());
  return time;
}

py::tuple describe_results(Results results) {
  const py::object rows = results.aligned
                              ? py::object{py::none()}
                              : py::array{std::ssize(results.rows), results.rows.data()};
  py::list earlier;
  for (Results::Earlier& group : results.earlier) {
    earlier.append(py::make_tuple(to_names(group.names), to_arrays(std::move(group.columns)),
                                  to_python(group.notes), to_names(group.source_names)));
  }
  return py::make_tuple(to_names(results.names), to_arrays(std::move(results.columns)), rows,
                        earlier, py::array{std::ssize(results.causes), results.causes.data()},
                        results.summarises);
}

}  // namespace stillwell::detail::python
