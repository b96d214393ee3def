// One binding serves every operator: the package makes its classes from the catalogue.

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "bindings.hpp"
#include "errors.hpp"
#include "stillwell/core/catalogue.hpp"
#include "stillwell/core/convert.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::python {
namespace {

using detail::Buffer;
using detail::parse_number;
using detail::read_numbers;
using detail::read_scalars;
using detail::read_times;

constexpr std::size_t kFirstPart = 1024;

/// Calls `take(first, count)` for the parts of an array. They grow while they are quick, since long
/// ones are faster for some operators, and signals are seen only between them.
template <class Take>
void in_parts(std::size_t rows, const Take& take) {
  constexpr std::size_t kMostRows = std::size_t{1} << 16;
  constexpr std::chrono::milliseconds kQuick{5};
  SignalCheck check;
  for (std::size_t first = 0, most = kFirstPart; first < rows;) {
    const auto start = std::chrono::steady_clock::now();
    const std::size_t count = std::min(most, rows - first);
    take(first, count);
    first += count;
    if (std::chrono::steady_clock::now() - start < kQuick) most = std::min(8 * most, kMostRows);
    if (first < rows) check();
  }
}

/// An object as None, or a bool, int, float or str.
py::object plain_cell(py::handle object) {
  if (object.is_none() || PyUnicode_Check(object.ptr()) || PyLong_Check(object.ptr()) ||
      PyFloat_Check(object.ptr())) {
    return py::reinterpret_borrow<py::object>(object);
  }
  return package_function("_columns", "describe")(object);
}

double to_number(py::handle object) {
  if (PyFloat_Check(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
  const py::object cell = plain_cell(object);
  if (cell.is_none()) return kMissing;
  if (!PyUnicode_Check(cell.ptr())) return py::float_(cell);
  if (const auto number = parse_number(cell.cast<std::string>())) return *number;
  throw InputError(std::string{py::repr(object)} + " is not a number");
}

/// As `read_scalars` takes a cell. The result may point into `text`.
Scalar to_scalar(py::handle object, std::string& text) {
  const py::object cell = plain_cell(object);
  if (!PyUnicode_Check(cell.ptr())) {
    const double number = to_number(cell);
    if (!PyLong_Check(cell.ptr()) || std::abs(number) < 0x1p53) return number;
  }
  return text = py::str(cell);
}

/// The arrays of an `update_many`, read a part at a time.
class ArrayInput {
 public:
  ArrayInput(const Columns& inputs, ArrayColumn* time, bool as_scalars)
      : inputs_(&inputs), time_(time), as_scalars_(as_scalars), scratch_(inputs.size()) {
    const auto check = [&](const ArrayColumn& column) {
      if (column.size() == rows()) return;
      throw UsageError(
          fmt::format("the arrays differ in length: {} and {}", rows(), column.size()));
    };
    for (const auto& column : inputs) check(*column);
    if (time != nullptr) check(*time);
  }

  [[nodiscard]] std::size_t rows() const { return inputs_->front()->size(); }

  /// Throws `InputError` for a cell that cannot be read.
  BatchInput read(std::size_t first, std::size_t count) {
    BatchInput input{.rows = count};
    Problems problems;
    numbers_.clear();
    for (std::size_t i = 0; i < inputs_->size(); ++i) {
      const Column column = (*inputs_)[i]->read(first, input.rows);
      if (as_scalars_) {
        input.scalars = read_scalars(column, scalars_, digits_);
      } else {
        numbers_.push_back(read_numbers(column, std::to_string(i), scratch_[i], problems));
      }
    }
    input.numbers = numbers_;
    if (time_ != nullptr) {
      input.times = read_times(time_->read(first, input.rows), "time", unit_, times_, problems);
    }
    if (problems.empty()) return input;
    throw InputError(
        fmt::format("row {}: {}", first + problems.front().row, problems.front().text()));
  }

 private:
  const Columns* inputs_;
  ArrayColumn* time_;
  bool as_scalars_;
  std::vector<std::vector<double>> scratch_;
  std::vector<const double*> numbers_;
  std::vector<Scalar> scalars_;
  Buffer digits_;
  std::vector<Time> times_;
  std::optional<Duration> unit_;
};

class Stream {
 public:
  Stream(py::handle description, std::size_t inputs)
      : op_(builtin_catalogue().make(to_value(description), inputs)),
        states_(op_.make_states()),
        emitted_(signature().outputs) {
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

  /// `target` is null unless the operator is a model.
  py::object update(py::handle x, py::handle target, py::handle when, bool learns) {
    const Exclusive exclusive{busy_};
    const Time time = to_time(when);
    BatchInput input{.rows = 1, .times = &time, .learns = learns};
    Scalar scalar;
    numbers_.clear();
    py::object in_order;
    if (!signature().named_inputs.empty() && !PyFloat_Check(x.ptr())) {
      x = in_order = package_function("_operator", "row_by_name")(x, named_inputs());
    }
    if (signature().input == InputKind::Scalar) {
      scalar = to_scalar(x, text_);
      input.scalars = &scalar;
    } else if (signature().input >= InputKind::Numbers && !PyUnicode_Check(x.ptr()) &&
               py::isinstance<py::iterable>(x)) {
      if (py::isinstance<py::dict>(x)) {
        throw UsageError("expected a sequence of numbers, found a dict");
      }
      for (const py::handle item : x) numbers_.push_back(to_number(item));
    } else {
      numbers_.push_back(to_number(x));
    }
    signature().check_call(input.scalars != nullptr ? 1 : numbers_.size(), bool{target},
                           time != kNoTime);
    if (target) numbers_.push_back(to_number(target));
    pointers_.clear();
    for (const double& number : numbers_) pointers_.push_back(&number);
    input.numbers = pointers_;
    if (signature().pace == Pace::LookAhead && learns) {
      emitted_.clear();
      states_->feed(input, emitted_);
      return due();
    }
    states_->update(input, cells_);
    return result(row_, 0);
  }

  /// A capsule with the stream's address, which keeps it alive.
  static py::capsule address(const py::object& stream) {
    const auto let_go = [](PyObject* it) { Py_DECREF(PyCapsule_GetContext(it)); };
    py::capsule capsule{stream.cast<Stream*>(), nullptr, +let_go};
    PyCapsule_SetContext(capsule.ptr(), stream.inc_ref().ptr());
    return capsule;
  }

  /// A method `update(x, time=None)` for objects whose `_address` is a stream's. Binding it the
  /// usual way would cost several times as much as an average does. `general` takes the calls that
  /// have keywords, or are wrong.
  static py::object quick_update(const py::function& general) {
    static const std::string help =
        "update(self, x, time=None)\n--\n\n" + py::str{general.attr("__doc__")}.cast<std::string>();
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
    ArrayInput input{inputs, time, signature().input == InputKind::Scalar};
    std::vector<OwnedColumn> outputs;
    {
      const py::gil_scoped_release release;
      // All rows are read once before any is taken, so a bad one leaves the state as it was.
      in_parts(input.rows(),
               [&](std::size_t first, std::size_t count) { input.read(first, count); });
      OutputArchive before;
      if (input.rows() > kFirstPart) states_->save(0, before);
      try {
        outputs = signature().pace == Pace::Row ? update_all(input, true) : feed_all(input, final);
      } catch (const Interrupt&) {
        states_ = op_.load_one(before.bytes.view());
        throw;
      }
    }
    return to_arrays(std::move(outputs));
  }

  py::list predict_many(const Columns& inputs, bool has_target, ArrayColumn* time) {
    const Exclusive exclusive{busy_};
    signature().check_call(inputs.size() - (has_target ? 1 : 0), has_target, time != nullptr);
    ArrayInput input{inputs, time, signature().input == InputKind::Scalar};
    std::vector<OwnedColumn> outputs;
    {
      const py::gil_scoped_release release;
      outputs = update_all(input, false);
    }
    return to_arrays(std::move(outputs));
  }

  py::object forecast(py::handle horizon) {
    const Exclusive exclusive{busy_};
    Extent extent;
    detail::from_value(to_value(horizon), extent);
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

  py::bytes save() { return op_.seal(bare()); }

  void restore(std::string_view saved) {
    const Exclusive exclusive{busy_};
    states_ = op_.load_one(op_.unseal(saved));
  }

  /// Turns a tuple of several outputs into a named tuple.
  py::object make_result;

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

  std::string bare() {
    const Exclusive exclusive{busy_};
    OutputArchive archive;
    states_->save(0, archive);
    return std::string{archive.bytes.view()};
  }

  std::vector<OwnedColumn> update_all(ArrayInput& input, bool learns) {
    std::vector<OwnedColumn> outputs;
    for (const OutputColumn& output : signature().outputs) {
      outputs.emplace_back(output.type, input.rows());
    }
    std::vector<void*> cells(outputs.size());
    in_parts(input.rows(), [&](std::size_t first, std::size_t count) {
      for (std::size_t i = 0; i < outputs.size(); ++i) cells[i] = outputs[i].at(first);
      BatchInput rows = input.read(first, count);
      rows.learns = learns;
      states_->update(rows, cells);
    });
    return outputs;
  }

  std::vector<OwnedColumn> feed_all(ArrayInput& input, bool final) {
    Emitted all{signature().outputs};
    in_parts(input.rows(), [&](std::size_t first, std::size_t count) {
      states_->feed(input.read(first, count), all);
    });
    if (final) states_->flush(0, all);
    return std::move(all.columns);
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
  /// Whether it takes a number and no time, and gives a number at once.
  bool is_simple_ = signature().input == InputKind::Number && !signature().needs_time &&
                    signature().pace == Pace::Row && signature().outputs.size() == 1 &&
                    signature().outputs[0].type == OutputType::Number;

  // Scratch for one `update`.
  Emitted emitted_;
  std::vector<OwnedColumn> row_;
  std::vector<void*> cells_;
  std::vector<double> numbers_;
  std::vector<const double*> pointers_;
  std::string text_;
};

Value describe_param(const ParamInfo& param) {
  constexpr std::array kTypes{"number", "integer", "boolean", "choice", "extent", "array", "text"};
  return Value::object({{"name", param.name},
                        {"help", param.help},
                        {"accepts", param.accepts()},
                        {"type", kTypes.at(static_cast<std::size_t>(param.type))},
                        {"choices", Value::strings(param.choices)},
                        {"default", param.default_value},
                        {"required", param.required},
                        {"counts_inputs", param.counts_inputs}});
}

py::object describe_catalogue() {
  constexpr std::array kInputs{"number", "scalar", "numbers", "observation"};
  Value::List entries;
  for (const Catalogue::Entry& entry : builtin_catalogue().entries()) {
    const OperatorInfo& info = *entry.info;
    Value::List params;
    std::ranges::transform(info.params, std::back_inserter(params), describe_param);
    Value outputs;
    for (const OutputInfo& output : info.outputs) outputs.set(output.name, output.help);
    Value::List examples;
    for (const Example& example : info.examples) {
      examples.push_back(
          Value::object({{"arguments", example.arguments}, {"inputs", example.inputs}}));
    }
    entries.push_back(Value::object({{"name", info.name},
                                     {"help", info.help},
                                     {"details", info.details},
                                     {"input", kInputs.at(static_cast<std::size_t>(entry.input))},
                                     {"params", params},
                                     {"outputs", outputs},
                                     {"examples", examples}}));
  }
  return to_python(entries);
}

}  // namespace

void bind_stream(py::module_& module) {
  module.def("catalogue", describe_catalogue);
  py::class_<Stream>(module, "Stream")
      .def(py::init<py::handle, std::size_t>(), py::arg(), py::arg() = 0)
      .def_readwrite("make_result", &Stream::make_result)
      .def("description",
           [](const Stream& self) { return to_python(self.signature().description); })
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
      .def("show", &Stream::show)
      .def("save", &Stream::save)
      .def("restore", &Stream::restore);
}

}  // namespace stillwell::python
