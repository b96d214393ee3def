// A stateful map whose states and handlers are Python's.

#include "stillwell/state/map.hpp"

#include <array>

#include <fmt/format.h>

#include "bindings.hpp"
#include "errors.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::python {
namespace {

/// Lookups by an interned name compare pointers, and hit CPython's attribute cache.
py::str interned(py::handle name) {
  PyObject* text = py::str(name).release().ptr();
  PyUnicode_InternInPlace(&text);
  return py::reinterpret_steal<py::str>(text);
}

/// Calls without a tuple of arguments.
py::object call_handler(py::handle handler, py::handle state, py::handle row) {
  const std::array arguments{state.ptr(), row.ptr()};
  PyObject* const result =
      PyObject_Vectorcall(handler.ptr(), arguments.data(), arguments.size(), nullptr);
  if (result == nullptr) throw py::error_already_set{};
  return py::reinterpret_steal<py::object>(result);
}

struct HandlerOutput {
  py::str name;
  OutputType type;
  /// Whether the output accepts any value, which is stored as a literal.
  bool is_literal;
};

/// The result of `stillwell._map.StatefulMap._parts`.
struct Handlers {
  explicit Handlers(const py::dict& parts)
      : make(parts["make"]),
        on_row(parts["on_row"]),
        on_timer(parts["on_timer"]),
        check(parts["check"]),
        encode(parts["encode"]),
        decode(parts["decode"]),
        upgrade(parts["upgrade"]),
        schema(to_value(parts["schema"])) {
    if (const py::object types = parts["exact_types"]; !types.is_none()) {
      for (const auto& [name, exact] : types.cast<py::dict>()) {
        fields.emplace_back(interned(name), exact.is_none() ? py::object{py::none()}
                                                            : py::object{exact.cast<py::tuple>()});
      }
      is_checked = true;
    }
    for (const auto& [name, type] : parts["output"].cast<py::dict>()) {
      HandlerOutput output{py::str(name), OutputType::Text, true};
      for (const auto known : {OutputType::Number, OutputType::Flag, OutputType::Integer,
                               OutputType::Time, OutputType::Text}) {
        if (type.cast<std::string>() == type_name(known)) output = {py::str(name), known, false};
      }
      outputs.push_back(output);
    }
  }

  /// True if `check` would change nothing. This test is far cheaper than calling `check`.
  [[nodiscard]] bool is_settled(py::handle state) const {
    if (!is_checked) return true;
    const py::object attributes = py::getattr(state, dict_name, py::none());
    if (!attributes.is_none() && py::len(attributes) != fields.size()) return false;
    return std::ranges::all_of(fields, [&](const auto& field) {
      if (field.second.is_none()) return true;
      const py::object value = py::getattr(state, field.first);
      int overflow = 0;
      if (PyLong_CheckExact(value.ptr())) PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
      const std::span types{PySequence_Fast_ITEMS(field.second.ptr()),
                            static_cast<std::size_t>(PyTuple_GET_SIZE(field.second.ptr()))};
      return overflow == 0 && std::ranges::count(types, py::type::handle_of(value).ptr()) > 0;
    });
  }

  /// As `StateType.exact_types`.
  std::vector<std::pair<py::str, py::object>> fields;
  bool is_checked = false;
  py::str dict_name = interned(py::str{"__dict__"});
  py::object make, on_row, on_timer, check, encode, decode, upgrade;
  Value schema;
  std::vector<HandlerOutput> outputs;
};

/// Nothing if the object is not of the type.
std::optional<Cell> to_cell(py::handle object, OutputType type) {
  if (type == OutputType::Time) return to_time(object);
  if (py::isinstance<py::str>(object) != (type == OutputType::Text)) return std::nullopt;
  if (type == OutputType::Text) return object.cast<std::string_view>();
  if (type == OutputType::Integer && PyIndex_Check(object.ptr()) != 0) {
    const std::int64_t integer = PyLong_AsLongLong(object.ptr());
    if (PyErr_Occurred() == nullptr) return integer;
  } else if (const double number = PyFloat_AsDouble(object.ptr()); PyErr_Occurred() == nullptr) {
    if (type == OutputType::Number) return number;
    if (std::isnan(number)) return Cell{};
    if (type == OutputType::Flag && (number == 0 || number == 1)) return number == 1;
    if (type == OutputType::Integer && number == std::trunc(number) && std::abs(number) <= 0x1p53) {
      return static_cast<std::int64_t>(number);
    }
  }
  PyErr_Clear();
  return std::nullopt;
}

void push(OwnedColumn& column, const HandlerOutput& output, py::handle object) {
  if (!object || object.is_none()) {
    column.push({});
  } else if (output.type == OutputType::Number && PyFloat_CheckExact(object.ptr())) {
    column.push(PyFloat_AS_DOUBLE(object.ptr()));
  } else if (output.is_literal) {
    const py::object literal = package_function("_columns", "json_text")(object);
    column.push(Literal{literal.cast<std::string_view>()});
  } else if (const auto cell = to_cell(object, output.type)) {
    column.push(*cell);
  } else {
    throw InputError(fmt::format("output {} is declared as {}, and cannot take {}",
                                 quote(std::string{output.name}), type_name(output.type),
                                 std::string{py::repr(object)}));
  }
}

class PythonMapStates final : public MapStates {
 public:
  explicit PythonMapStates(std::shared_ptr<const Handlers> handlers)
      : handlers_(std::move(handlers)), objects_(hold_with_gil<Objects>()) {}

  void resize(std::size_t slots) override { objects_->states.resize(slots); }
  [[nodiscard]] bool is_blank(Slot slot) const override { return !objects_->states[slot]; }

  /// Python's objects are many times their stored size.
  [[nodiscard]] std::size_t memory(Slot slot) override { return 3 * MapStates::memory(slot); }

  void reset(Slot slot) override {
    if (!is_blank(slot)) with_gil<Error>([&] { objects_->states[slot] = py::object{}; });
  }

  void save(Slot slot, OutputArchive& archive) const override {
    with_gil<UsageError>([&] {
      const py::object bytes =
          handlers_->encode(is_blank(slot) ? handlers_->make() : objects_->states[slot]);
      archive.bytes.append(bytes.cast<std::string_view>());
    });
  }

  void load(Slot slot, InputArchive& archive) override {
    with_gil<StoreError>([&] {
      const std::string_view rest = ByteReader{archive.bytes}.take_rest();
      const py::tuple decoded =
          handlers_->decode(py::memoryview::from_memory(rest.data(), std::ssize(rest)));
      archive.bytes.take(decoded[1].cast<std::size_t>());
      objects_->states[slot] = decoded[0];
    });
  }

  /// Decodes by the schema alone, so that nothing is unpickled.
  [[nodiscard]] Value show(Slot slot) const override {
    OutputArchive archive;
    save(slot, archive);
    return decode_fields(handlers_->schema, archive.bytes.view());
  }

  void map(MapBatch& batch, std::size_t begin, std::size_t end, Emitted& emitted) override {
    with_gil<Error>([&] {
      for (std::size_t i = begin; i < end; ++i) call(handlers_->on_row, batch, i, emitted);
    });
  }

  void fire(MapBatch& batch, Emitted& emitted) override {
    with_gil<Error>([&] { call(handlers_->on_timer, batch, 0, emitted); });
  }

 private:
  struct Objects {
    /// Null for a key that has no state.
    std::vector<py::object> states;
    /// Reused for every row, until a handler keeps a reference to it.
    py::object row;
    PythonRow* row_itself = nullptr;
  };

  void call(const py::object& handler, MapBatch& batch, std::size_t i, Emitted& emitted) {
    batch.failed_row = i;
    py::object& state = objects_->states[batch.input.slots[i]];
    if (!state) state = handlers_->make();
    if (!objects_->row) {
      objects_->row = py::cast(PythonRow{});
      objects_->row_itself = objects_->row.cast<PythonRow*>();
    }
    Row row{batch, i};
    objects_->row_itself->live = &row;
    try {
      emit_all(call_handler(handler, state, objects_->row), i, emitted);
      if (!row.is_cleared() && !handlers_->is_settled(state)) handlers_->check(state);
    } catch (...) {
      take_row_back();
      throw;
    }
    take_row_back();
    if (row.is_cleared()) state = py::object{};
  }

  void take_row_back() {
    if (objects_->row.ref_count() == 1) {
      objects_->row_itself->live = nullptr;
      return;
    }
    const py::object kept = std::exchange(objects_->row, {});
    objects_->row_itself->become_copy();
  }

  void emit_all(const py::object& result, std::size_t row, Emitted& emitted) const {
    if (result.is_none()) return;
    if (!PyList_Check(result.ptr()) && !PyTuple_Check(result.ptr()) &&
        PyIter_Check(result.ptr()) == 0) {
      emit(result, row, emitted);
      return;
    }
    for (const py::handle each : result) emit(each, row, emitted);
  }

  void emit(py::handle result, std::size_t row, Emitted& emitted) const {
    const std::vector<HandlerOutput>& outputs = handlers_->outputs;
    emitted.causes.push_back(static_cast<std::uint32_t>(row));
    if (!PyDict_Check(result.ptr())) {
      if (outputs.size() > 1) {
        throw InputError("the handler must give a dict, a list of them or None, not " +
                         std::string{py::repr(result)});
      }
      push(emitted.columns[0], outputs[0], result);
      return;
    }
    std::size_t known = 0;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const py::handle cell = PyDict_GetItem(result.ptr(), outputs[i].name.ptr());
      known += cell ? 1 : 0;
      push(emitted.columns[i], outputs[i], cell);
    }
    if (known < py::len(result)) refuse_unknown(result);
  }

  [[noreturn]] void refuse_unknown(py::handle result) const {
    std::vector<std::string> names;
    names.reserve(handlers_->outputs.size());
    for (const HandlerOutput& output : handlers_->outputs) names.push_back(output.name);
    std::string unknown;
    for (const py::handle name : result) {
      if (std::ranges::count(names, std::string{py::str(name)}) == 0) unknown = py::str(name);
    }
    throw InputError(unknown_name("output", unknown, names));
  }

  std::shared_ptr<const Handlers> handlers_;
  std::shared_ptr<Objects> objects_;
};

}  // namespace

AnyOperator make_map(const py::dict& parts) {
  const std::shared_ptr<const Handlers> handlers = hold_with_gil<Handlers>(parts);
  std::vector<OutputColumn> outputs;
  outputs.reserve(handlers->outputs.size());
  for (const auto& output : handlers->outputs) outputs.push_back({output.name, output.type});
  Signature signature =
      map_signature(handlers->schema, std::move(outputs), !handlers->on_timer.is_none());
  signature.input = InputKind::Cells;
  signature.state_version = to_value(parts["version"]);
  if (!handlers->upgrade.is_none()) {
    signature.upgrade = [handlers](std::int64_t version, const Value& schema,
                                   std::string_view old) {
      std::string bytes;
      with_gil<UsageError>([&] {
        bytes = handlers->upgrade(version, to_python(schema), py::bytes{old}).cast<std::string>();
      });
      return bytes;
    };
  }
  return {std::move(signature), [handlers] { return std::make_unique<PythonMapStates>(handlers); }};
}

}  // namespace stillwell::detail::python
