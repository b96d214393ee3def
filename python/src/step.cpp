#include "frames.hpp"
#include "state/job/plan.hpp"
#include "stillwell/core/catalogue.hpp"
#include "stillwell/state/key_step.hpp"

namespace stillwell::detail::python {
namespace {

class PythonStep {
 public:
  PythonStep(const py::dict& job, bool rejects, bool evolve, const std::vector<std::string>& reset)
      : job_(job_from(job)), options_{.rejects = rejects, .change = {evolve, reset}} {}

  [[nodiscard]] py::list reads() const { return to_names(Plan{job_}.read_names()); }
  [[nodiscard]] py::object outputs() const {
    Value types = Value::object({});
    for (const OutputColumn& output : job_.outputs()) {
      types.set(output.name, type_name(output.type));
    }
    return to_python(types);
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
      .def("call", &PythonStep::call);
  module.def("decode_state", [](std::string_view state) {
    return to_python(decode_state(state, &builtin_catalogue()));
  });
  module.def("parse_duration",
             [](std::string_view text) { return Extent{text}.duration().count(); });
}

}  // namespace stillwell::detail::python
