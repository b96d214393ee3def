// One binding serves every operator: the package makes its classes from the catalogue.

#include <algorithm>
#include <ranges>

#include "bindings.hpp"
#include "errors.hpp"
#include "state/format/from_json.hpp"
#include "state/format/to_json.hpp"
#include "stillwell/core/catalogue.hpp"
#include "stream_input.hpp"

namespace stillwell::detail::python {
namespace {

/// Whether a few rows can take an operator, or a step of a chain, past its `max_rows`.
bool may_overflow(const Value& description) {
  const Value& steps = description["steps"];
  if (steps.is<Value::List>()) return std::ranges::any_of(steps.as_list(), may_overflow);
  const Value& most = description["max_rows"];
  return most.is_number() && most.as_number() < kMaxWindowRows;
}

class Stream {
 public:
  Stream(py::handle description, std::size_t inputs)
      : op_(builtin_catalogue().make(to_value(description), inputs)),
        states_(op_.make_states()),
        emitted_(signature().outputs) {
    names = named_inputs();
    states_->resize(1);
    for (const OutputColumn& output : signature().outputs) row_.emplace_back(output.type, 1);
    for (OwnedColumn& cell : row_) cells_.push_back(cell.at(0));
  }

  [[nodiscard]] const Signature& signature() const { return op_.signature(); }

  [[nodiscard]] py::list named_inputs() const {
    py::list names;
    for (const NamedInput& input : signature().named_inputs) names.append(to_str(input.name));
    return names;
  }

  /// The description, with a `col` for each parameter that is a column.
  [[nodiscard]] py::object description() const {
    py::object described = to_python(signature().description);
    if (signature().parameter_inputs.empty()) return described;
    py::object first = described;
    if (described.contains("steps")) first = py::object{described["steps"][py::int_{0}]};
    for (const ParamInfo& param : signature().declared.front()->params) {
      const py::object value = first.attr("get")(param.name);
      if (param.takes_column() && py::isinstance<py::str>(value)) {
        first[param.name.c_str()] = package_function("_col", "col")(value);
      }
    }
    return described;
  }

  /// The names by which to match the columns of a row or a table. Empty if any order will do.
  [[nodiscard]] py::object names_for(py::handle values) const {
    const std::vector<std::string>& parameters = signature().parameter_inputs;
    const OperatorInfo& info = *signature().declared.front();
    if ((parameters.empty() && info.inputs.empty()) || py::len(names) > 0) return names;
    py::object given = package_function("_col", "input_names")(values, to_names(parameters));
    const std::vector<std::string> columns = to_value(given).as_strings();
    std::vector<std::string> matched = info.match_inputs(columns);
    if (matched.empty()) return given;
    // Optional inputs have no usual names, so they are the columns that follow the others.
    const auto last = std::ranges::find_first_of(columns | std::views::reverse, matched).base();
    if (signature().arity.most > matched.size()) matched.insert(matched.end(), last, columns.end());
    return to_names(matched);
  }

  /// `target` is null unless the operator is a model.
  py::object update(py::handle x, py::handle target, py::handle when, bool learns) {
    const Exclusive exclusive{busy_};
    const Time time = to_time(when);
    BatchInput input{.rows = 1, .times = &time, .learns = learns};
    Scalar scalar;
    numbers_.clear();
    py::object in_order;
    py::object row_names;
    if (takes_columns() && !PyFloat_Check(x.ptr()) && !PyList_CheckExact(x.ptr()) &&
        !PyTuple_CheckExact(x.ptr()) && !py::isinstance<py::array>(x)) {
      const py::tuple arranged = package_function("_columns", "row_by_name")(x, names_for(x));
      x = in_order = arranged[0];
      row_names = arranged[1];
    }
    if (signature().identifier_inputs > 0) {
      input.columns = mixed_.read(x, target, signature(), time != kNoTime);
    } else if (signature().input == InputKind::Scalar) {
      scalar = to_scalar(x, text_);
      input.scalars = &scalar;
      signature().check_call(1, bool{target}, time != kNoTime);
    } else {
      read_row(x);
      signature().check_call(numbers_.size(), bool{target}, time != kNoTime);
      if (target) numbers_.push_back(to_number(target));
    }
    pointers_.clear();
    for (const double& number : numbers_) pointers_.push_back(&number);
    input.numbers = pointers_;
    if (signature().needs_time) check_order({&time, 1}, states_->clock(0));
    const bool waits = signature().emit_mode == EmitMode::LookAhead && learns;
    if (waits) {
      emitted_.clear();
      states_->feed(input, emitted_);
    } else if (gives_texts_) {
      states_->compute(input, row_);
    } else {
      states_->update(input, cells_);
    }
    if (row_names && learns) names = row_names;
    return waits ? due() : result(row_, 0);
  }

  /// A capsule with the stream's address, which keeps it alive.
  static py::capsule address(const py::object& stream) {
    const auto let_go = [](PyObject* it) { Py_DECREF(PyCapsule_GetContext(it)); };
    py::capsule capsule{stream.cast<Stream*>(), nullptr, +let_go};
    PyCapsule_SetContext(capsule.ptr(), stream.inc_ref().ptr());
    return capsule;
  }

  /// A fast `update(x, time=None)` method for objects whose `_address` points to a stream. A
  /// pybind11 binding would cost several times as much as updating an average. `general` handles
  /// calls that have keywords or invalid arguments.
  static py::object quick_update(const py::function& general) {
    static const std::string help = "update(self, x=None, time=None)\n--\n\n" +
                                    py::str{general.attr("__doc__")}.cast<std::string>();
    static PyMethodDef method{
        "update", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_update)),
        METH_FASTCALL | METH_KEYWORDS, help.c_str()};
    const auto function =
        py::reinterpret_steal<py::object>(PyCFunction_New(&method, general.ptr()));
    return py::reinterpret_steal<py::object>(PyInstanceMethod_New(function.ptr()));
  }

  py::list flush() {
    const Exclusive exclusive{busy_};
    emitted_.clear();
    states_->flush(0, emitted_);
    return due();
  }

  py::list update_many(const Columns& inputs, bool has_target, ArrayColumn* time, bool final) {
    const Exclusive exclusive{busy_};
    signature().check_call(inputs.size() - (has_target ? 1 : 0), has_target, time != nullptr);
    ArrayInput input{inputs, time, signature()};
    return to_arrays(without_gil([&] {
      // Validate all rows before processing any, so that a bad row leaves the state unchanged.
      Time newest = states_->clock(0);
      in_parts(input.may_be_bad() ? input.rows() : 0, [&](std::size_t first, std::size_t count) {
        const Time* const times = input.read(first, count).times;
        if (signature().needs_time) newest = check_order({times, count}, newest);
      });
      OutputArchive before;
      const bool is_saved = input.rows() > kFirstPart || may_overflow(signature().description);
      if (is_saved) states_->save(0, before);
      try {
        return signature().emit_mode == EmitMode::Row ? update_all(input, true)
                                                      : feed_all(input, final);
      } catch (...) {
        if (is_saved) states_ = op_.load_one(before.bytes.view());
        throw;
      }
    }));
  }

  py::list predict_many(const Columns& inputs, bool has_target, ArrayColumn* time) {
    const Exclusive exclusive{busy_};
    signature().check_call(inputs.size() - (has_target ? 1 : 0), has_target, time != nullptr);
    ArrayInput input{inputs, time, signature()};
    return to_arrays(without_gil([&] { return update_all(input, false); }));
  }

  py::object forecast(py::handle horizon) {
    const Exclusive exclusive{busy_};
    Extent extent;
    from_value(to_value(horizon), extent);
    signature().check_horizon(extent);
    return to_python(states_->forecast(0, extent));
  }

  void merge(Stream& other) {
    signature().check_merge(other.signature());
    const std::string saved = other.bare();
    const Exclusive exclusive{busy_};
    states_->merge(0, saved);
  }

  py::object show() {
    const Exclusive exclusive{busy_};
    return to_python(states_->show(0));
  }

  std::int64_t clock() {
    const Exclusive exclusive{busy_};
    return states_->clock(0).time_since_epoch().count();
  }

  py::bytes save() { return op_.seal(bare()); }

  void restore(std::string_view saved) {
    const Exclusive exclusive{busy_};
    states_ = op_.load_one(op_.unseal(saved));
  }

  /// The state's fields, as a store has them.
  std::string bare() {
    const Exclusive exclusive{busy_};
    OutputArchive archive;
    states_->save(0, archive);
    return std::string{archive.bytes.view()};
  }

  /// The state's fields as JSON, without loss, and the inverse.
  std::string fields() {
    const std::string bytes = bare();
    ByteReader in{bytes};
    Buffer text;
    json::write_state(text, signature().schema, in);
    return std::string{text.view()};
  }
  void load_fields(std::string_view text) {
    const Exclusive exclusive{busy_};
    Buffer bytes;
    json::read_state(bytes, signature().schema, json::parse(text));
    states_ = op_.load_one(bytes.view());
  }

  /// Loads a `bare` state from the start of a buffer, and returns the number of bytes it took.
  std::size_t load_bare(const py::buffer& data) {
    const Exclusive exclusive{busy_};
    const py::buffer_info info = data.request();
    const auto size = static_cast<std::size_t>(info.size);
    InputArchive archive{{static_cast<const char*>(info.ptr), size}};
    states_->load(0, archive);
    return size - archive.bytes.take_rest().size();
  }

  /// Turns a tuple of several outputs into a named tuple.
  py::object make_result;
  /// The input names, once known. Rows and tables with named columns are matched by name.
  py::object names;

  [[nodiscard]] bool takes_columns() const {
    return signature().input >= InputKind::Numbers || !signature().named_inputs.empty();
  }

 private:
  static PyObject* call_update(PyObject* general, PyObject* const* arguments, Py_ssize_t count,
                               PyObject* keywords) {
    if (keywords != nullptr || count < 2 || count > 3) {
      return PyObject_Vectorcall(general, arguments, static_cast<std::size_t>(count), keywords);
    }
    static PyObject* const name = PyUnicode_InternFromString("_address");
    const auto address = py::reinterpret_steal<py::object>(PyObject_GetAttr(arguments[0], name));
    void* const stream = address ? PyCapsule_GetPointer(address.ptr(), nullptr) : nullptr;
    if (stream == nullptr) return nullptr;
    auto& self = *static_cast<Stream*>(stream);
    try {
      if (!self.is_simple_ || self.busy_ || count == 3 || !PyFloat_CheckExact(arguments[1])) {
        return self.update(arguments[1], {}, count == 3 ? arguments[2] : Py_None, true)
            .release()
            .ptr();
      }
      const double x = PyFloat_AS_DOUBLE(arguments[1]);
      const double* const column = &x;
      self.states_->update({.rows = 1, .numbers = {&column, 1}}, self.cells_);
      return PyFloat_FromDouble(*static_cast<const double*>(self.cells_[0]));
    } catch (...) {
      py::detail::try_translate_exceptions();
      return nullptr;
    }
  }

  void read_row(py::handle x) {
    if (x.is_none() && signature().arity.least == 0 && signature().text_use == TextUse::None)
      return;
    if (signature().input < InputKind::Numbers || PyUnicode_Check(x.ptr()) ||
        !py::isinstance<py::iterable>(x)) {
      numbers_.push_back(to_number(x));
      return;
    }
    if (py::isinstance<py::dict>(x)) {
      throw UsageError("expected a sequence of numbers, found a dict");
    }
    for (const py::handle item : x) numbers_.push_back(to_number(item));
  }

  std::vector<OwnedColumn> update_all(ArrayInput& input, bool learns) {
    std::vector<OwnedColumn> outputs;
    for (const OutputColumn& output : signature().outputs) {
      outputs.emplace_back(output.type, gives_texts_ ? 0 : input.rows());
    }
    std::vector<void*> cells(outputs.size());
    in_parts(
        input.rows(),
        [&](std::size_t first, std::size_t count) {
          BatchInput rows = input.read(first, count);
          rows.learns = learns;
          if (!learns && signature().needs_time) {
            const Time oldest = std::ranges::min(std::span{rows.times, count});
            check_order({&oldest, 1}, states_->clock(0));
          }
          if (gives_texts_) {
            states_->compute(rows, row_);
            for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].append(row_[i].view());
            return;
          }
          for (std::size_t i = 0; i < outputs.size(); ++i) cells[i] = outputs[i].at(first);
          states_->update(rows, cells);
        },
        input.longest_part());
    return outputs;
  }

  std::vector<OwnedColumn> feed_all(ArrayInput& input, bool final) {
    // Only the columns are returned, so the causes and times are kept for one part at a time.
    Emitted part{signature().outputs};
    std::vector<OwnedColumn> outputs;
    outputs.reserve(part.columns.size());
    for (const OwnedColumn& column : part.columns) {
      outputs.emplace_back(column.type()).reserve(input.rows());
    }
    const auto keep_part = [&] {
      for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].append(part.columns[i].view());
      part.clear();
    };
    const auto feed_part = [&](std::size_t first, std::size_t count) {
      states_->feed(input.read(first, count), part);
      keep_part();
    };
    constexpr std::size_t kFitsInCache = 8192;
    in_parts(input.rows(), feed_part, kFitsInCache);
    if (final) states_->flush(0, part);
    keep_part();
    return outputs;
  }

  [[nodiscard]] py::object result(const std::vector<OwnedColumn>& columns, std::size_t row) const {
    if (columns.size() == 1) return to_python(columns[0].view().cell(row));
    const py::tuple results{columns.size()};
    for (std::size_t i = 0; i < columns.size(); ++i) {
      results[i] = to_python(columns[i].view().cell(row));
    }
    return make_result(results);
  }

  [[nodiscard]] py::list due() const {
    py::list results;
    for (std::size_t row = 0; row < emitted_.size(); ++row) {
      results.append(result(emitted_.columns, row));
    }
    return results;
  }

  AnyOperator op_;
  std::unique_ptr<StateArray> states_;
  bool busy_ = false;
  /// A formula, which names its inputs, gives texts only in a pipeline.
  bool gives_texts_ = signature().named_inputs.empty() &&
                      std::ranges::any_of(signature().outputs, &OutputColumn::may_hold_texts);
  /// Whether the operator maps one number to one number, with no time and no look-ahead.
  bool is_simple_ = signature().input == InputKind::Number && !signature().needs_time &&
                    !gives_texts_ && signature().emit_mode == EmitMode::Row &&
                    signature().outputs.size() == 1 &&
                    signature().outputs[0].type == OutputType::Number;

  // Scratch for one `update`.
  Emitted emitted_;
  std::vector<OwnedColumn> row_;
  std::vector<void*> cells_;
  std::vector<double> numbers_;
  std::vector<const double*> pointers_;
  std::string text_;
  MixedRow mixed_;
};

}  // namespace

void bind_stream(py::module_& module) {
  py::class_<Stream>(module, "Stream")
      .def(py::init<py::handle, std::size_t>(), py::arg(), py::arg() = 0)
      .def_readwrite("make_result", &Stream::make_result)
      .def_readwrite("names", &Stream::names)
      .def("takes_columns", &Stream::takes_columns)
      .def("names_for", &Stream::names_for)
      .def("description", &Stream::description)
      .def("outputs",
           [](const Stream& self) {
             py::dict is_flag;
             for (const OutputColumn& output : self.signature().outputs) {
               is_flag[to_str(output.name)] = output.type == OutputType::Flag;
             }
             return is_flag;
           })
      .def_static("quick_update", &Stream::quick_update)
      .def("address", &Stream::address)
      .def("learn", [](Stream& self, py::handle x, py::handle y,
                       py::handle time) { return self.update(x, y, time, true); })
      .def("predict",
           [](Stream& self, py::handle x, py::handle time) {
             const bool is_model = self.signature().input == InputKind::Observation;
             return self.update(x, is_model ? py::handle{Py_None} : py::handle{}, time, false);
           })
      .def("named_inputs", &Stream::named_inputs)
      .def("predict_many", &Stream::predict_many)
      .def("forecast", &Stream::forecast)
      .def("merge", &Stream::merge)
      .def("update_many", &Stream::update_many)
      .def("flush", &Stream::flush)
      .def("clock", &Stream::clock)
      .def("show", &Stream::show)
      .def("identity", [](const Stream& self) { return to_python(self.signature().identity()); })
      .def("bare", [](Stream& self) { return py::bytes{self.bare()}; })
      .def("fields", &Stream::fields)
      .def("load_fields", &Stream::load_fields)
      .def("load_bare", &Stream::load_bare)
      .def("save", &Stream::save)
      .def("restore", &Stream::restore);
}

}  // namespace stillwell::detail::python
