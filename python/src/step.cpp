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

/// Sets the stage's inputs as the member for each of its outputs that passes on their values.
void add_repeats(const Stage& stage, const std::string& prefix, Value& repeats) {
  std::vector<std::string> inputs;
  for (const NamedInput& input : stage.bound_inputs()) inputs.push_back(input.name);
  for (const OutputColumn& output : stage.outputs()) {
    if (output.passes_values) repeats.set(prefix + output.name, Value::strings(inputs));
  }
}

class PythonStep {
 public:
  PythonStep(const py::dict& job, bool rejects, bool evolve, const std::vector<std::string>& reset)
      : job_(job_from(job)), options_{.rejects = rejects, .change = {evolve, reset}} {
    check_single_key(job_, "A host");
  }

  [[nodiscard]] py::list reads() const { return to_names(Plan{job_}.read_names()); }
  /// The types of the outputs that leave.
  [[nodiscard]] py::object outputs() const { return types_by_name(job_.outputs()); }
  /// The types of all outputs, including those of the stages before a window.
  [[nodiscard]] py::object adds() const { return types_by_name(Plan{job_}.all_outputs); }
  /// For each output that passes on values, the columns that they may come from.
  [[nodiscard]] py::object repeats() const {
    const Plan plan{job_};
    Value all = Value::object({});
    for (const Plan::StagePlan& planned : plan.stages) {
      if (planned.aggregates.empty()) add_repeats(planned.stage, "", all);
      for (const Plan::Call& aggregate : planned.aggregates) {
        add_repeats(aggregate.stage, planned.stage.name + "_", all);
      }
    }
    return to_python(all);
  }

  [[nodiscard]] py::tuple call(const std::string& state, const py::object& reader, bool final,
                               bool idle, std::optional<std::int64_t> watermark) const {
    std::optional<PythonFrame> frame;
    if (!reader.is_none()) frame.emplace(reader);
    StepOptions options = options_;
    options.final = final;
    options.idle = idle;
    if (watermark) options.watermark = Time{Duration{*watermark}};
    StepResult result =
        without_gil([&] { return step(job_, state, frame ? &*frame : nullptr, options); });
    return py::make_tuple(py::bytes{result.state}, describe_results(std::move(result.rows)),
                          to_python(Value::List{result.timers.begin(), result.timers.end()}),
                          result.held, to_python(result.rejects));
  }

 private:
  Job job_;
  StepOptions options_;
};

}  // namespace

void bind_step(py::module_& module) {
  py::class_<PythonStep>(module, "Step")
      .def(py::init<py::dict, bool, bool, std::vector<std::string>>())
      .def("reads", &PythonStep::reads)
      .def("outputs", &PythonStep::outputs)
      .def("adds", &PythonStep::adds)
      .def("repeats", &PythonStep::repeats)
      .def("call", &PythonStep::call);
  module.def("decode_state", [](std::string_view state) {
    return to_python(decode_state(state, &builtin_catalogue()));
  });
  module.def("parse_duration",
             [](std::string_view text) { return Extent{text}.duration().count(); });
}

}  // namespace stillwell::detail::python
