#include <algorithm>

#include <fmt/format.h>

#include "frames.hpp"
#include "state/job/plan.hpp"
#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/key_step.hpp"

namespace stillwell::detail::python {
namespace {

py::object types_by_name(const std::vector<OutputColumn>& outputs) {
  Value types = Value::object({});
  for (const OutputColumn& output : outputs) types.set(output.name, type_name(output.type));
  return to_python(types);
}

/// The type of each output that leaves, given the input columns that hold only numbers. An output
/// that may pass on the values of any other column is "repeated_text".
py::object output_types(const py::dict& settings, const std::vector<std::string>& numbers) {
  const Job job = job_from(settings);
  const Plan plan{job};
  const auto has_numbers = [&](std::size_t read) {
    return std::ranges::count(numbers, plan.reads[read].name) > 0;
  };
  py::object types = types_by_name(plan.outputs);
  for (std::size_t i = 0; i < plan.outputs.size(); ++i) {
    if (plan.outputs[i].type == OutputType::Number &&
        !std::ranges::all_of(plan.output_sources[i], has_numbers)) {
      types[to_str(plan.outputs[i].name)] = "repeated_text";
    }
  }
  return types;
}

/// The functions of `stillwell._records` and its neighbours that a `ListFrame` needs.
struct ListFunctions {
  py::function describe = package_function("_columns", "describe");
  py::function whole_cell = package_function("_columns", "whole_cell");
  py::function text = package_function("_records", "text");
};

/// A frame over a dict of lists of one length. It is read as a dict of object arrays would be.
class ListFrame final : public Frame {
 public:
  ListFrame(const py::dict& lists, const ListFunctions& functions)
      : lists_(lists), functions_(&functions), columns_(2 * lists.size()) {
    names_.reserve(lists.size());
    cells_.reserve(lists.size());
    for (const auto& [name, cells] : lists) {
      names_.emplace_back(name.cast<std::string_view>());
      cells_.push_back(cells.cast<py::list>());
      if (cells_.size() == 1) rows_ = cells_.front().size();
      if (cells_.back().size() != rows_) throw UsageError("the columns differ in length");
    }
  }

  [[nodiscard]] std::size_t rows() const override { return rows_; }
  [[nodiscard]] const std::vector<std::string>& names() const override { return names_; }
  [[nodiscard]] Column read(std::size_t column, std::size_t begin,
                            std::size_t count) const override {
    return imported(column, false).read(begin, count);
  }
  [[nodiscard]] Column read_whole(std::size_t column, std::size_t begin,
                                  std::size_t count) const override {
    return imported(column, true).read(begin, count);
  }
  [[nodiscard]] Value notes() const override {
    return Value::object(
        {{"kind", "dict"}, {"types", Value::List(names_.size(), Value{Value::List{Value{"|O"}}})}});
  }
  [[nodiscard]] std::string text(std::size_t row) const override {
    const py::gil_scoped_acquire acquire;
    return functions_->text(lists_, row).cast<std::string>();
  }

 private:
  ArrayColumn& imported(std::size_t column, bool is_whole) const try {
    std::shared_ptr<ArrayColumn>& cells = columns_[(2 * column) + (is_whole ? 1 : 0)];
    if (cells) return *cells;
    const py::gil_scoped_acquire acquire;
    cells = import_list(cells_[column], is_whole ? functions_->whole_cell : functions_->describe);
    return *cells;
  } catch (const py::error_already_set& error) {
    const py::gil_scoped_acquire acquire;
    if (!error.matches(package_function("_errors", "InputError"))) throw;
    throw InputError(
        fmt::format("column \"{}\": {}", names_[column], std::string{py::str(error.value())}));
  }

  py::dict lists_;
  const ListFunctions* functions_;
  std::size_t rows_ = 0;
  std::vector<std::string> names_;
  std::vector<py::list> cells_;
  mutable Columns columns_;
};

/// A cell of a record. A missing number is None, and an output's time is a `datetime`.
py::object record_cell(const Cell& cell) {
  const auto* const number = std::get_if<double>(&cell);
  if (number != nullptr && std::isnan(*number)) return py::none();
  const py::object object = to_python(cell);
  return std::holds_alternative<Time>(cell) ? object.attr("astype")("M8[us]").attr("item")()
                                            : object;
}

template <class Convert>
py::dict to_lists(const Table& table, const Convert& convert) {
  py::dict lists;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    const Column column = table.columns[i].view();
    const py::list cells{column.size()};
    for (std::size_t row = 0; row < column.size(); ++row) cells[row] = convert(column.cell(row));
    lists[to_str(table.names[i])] = cells;
  }
  return lists;
}

/// The last three arguments of `stillwell._records.joined`.
py::tuple describe_lists(const Results& results) {
  py::list earlier;
  for (const Results::Earlier& group : results.earlier) {
    earlier.append(to_lists(group, [](const Cell& cell) { return to_python(cell); }));
  }
  return py::make_tuple(earlier, results.aligned ? py::none() : py::cast(results.rows),
                        to_lists(results, record_cell));
}

class PythonStep {
 public:
  PythonStep(const py::dict& job, bool rejects, bool evolve, const std::vector<std::string>& reset)
      : job_(job_from(job)),
        stepper_(job_),
        options_{.rejects = rejects, .change = {evolve, reset}} {}

  [[nodiscard]] py::list reads() const { return to_names(Plan{job_}.read_names()); }
  /// The types of the outputs that leave.
  [[nodiscard]] py::object outputs() const { return types_by_name(job_.outputs()); }
  /// The types of all outputs, including those of the stages before a window.
  [[nodiscard]] py::object adds() const { return types_by_name(Plan{job_}.all_outputs); }

  /// `rows` is None, a `Reader` or a dict of lists. For the last, the results are lists too.
  [[nodiscard]] py::tuple call(std::string_view state, const py::object& rows, bool final,
                               bool idle, std::optional<std::int64_t> watermark) const {
    // Another thread that took the GIL would keep it for far longer than a few rows take.
    constexpr std::size_t kFewRows = 64;
    const bool has_lists = PyDict_Check(rows.ptr());
    std::unique_ptr<Frame> frame;
    if (has_lists && py::len(rows) > 0) {
      frame = std::make_unique<ListFrame>(rows.cast<py::dict>(), functions_);
    } else if (!has_lists && !rows.is_none()) {
      frame = std::make_unique<PythonFrame>(rows);
    }
    StepOptions options = options_;
    options.final = final;
    options.idle = idle;
    if (watermark) options.watermark = Time{Duration{*watermark}};
    const auto run = [&] { return stepper_(state, frame.get(), options); };
    StepResult result = frame && frame->rows() > kFewRows ? without_gil(run) : run();
    return py::make_tuple(
        py::bytes{result.state},
        has_lists ? describe_lists(result.rows) : describe_results(std::move(result.rows)),
        to_python(Value::List{result.timers.begin(), result.timers.end()}), result.held,
        to_python(result.rejects));
  }

 private:
  Job job_;
  Stepper stepper_;
  StepOptions options_;
  ListFunctions functions_;
};

}  // namespace

void bind_step(py::module_& module) {
  py::class_<PythonStep>(module, "Step")
      .def(py::init<py::dict, bool, bool, std::vector<std::string>>())
      .def("reads", &PythonStep::reads)
      .def("outputs", &PythonStep::outputs)
      .def("adds", &PythonStep::adds)
      .def("call", &PythonStep::call);
  module.def("output_types", output_types);
  module.def("decode_state", [](std::string_view state) {
    return to_python(decode_state(state, &builtin_catalogue()));
  });
  module.def("parse_duration",
             [](std::string_view text) { return Extent{text}.duration().count(); });
}

}  // namespace stillwell::detail::python
