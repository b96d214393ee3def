#include "bindings.hpp"
#include "io/connect/registry.hpp"
#include "state/job/settings.hpp"
#include "state/runtime/stats.hpp"
#include "stillwell/io/job_file.hpp"

namespace stillwell::detail::python {
namespace {

py::object describe_settings() {
  constexpr std::array kTypes{"text", "names", "flag", "duration", "count", "size", "workers"};
  Value all;
  for (const Setting& setting : detail::settings()) {
    all.set(setting.name,
            Value::object({{"type", kTypes.at(static_cast<std::size_t>(setting.access.type))},
                           {"placeholder", setting.placeholder},
                           {"help", setting.help},
                           {"has_flag", !setting.has(Setting::NoFlag)}}));
  }
  return to_python(all);
}

py::object describe_counters() {
  Value all;
  for (const Counter& counter : counters()) all.set(counter.name, counter.help);
  return to_python(all);
}

py::object describe(const Job& job) {
  Value::List stages;
  for (const Stage& stage : job.stages) {
    stages.push_back(Value::object({{"name", stage.name},
                                    {"operator", stage.op.signature().description},
                                    {"inputs", Value::strings(stage.inputs)},
                                    {"target", stage.target.empty() ? Value{} : stage.target}}));
  }
  Value settings = job.settings();
  settings.set("stages", stages);
  return to_python(settings);
}

}  // namespace

Job job_from(const py::dict& job) {
  Job made;
  for (const auto& [name, setting] : job) {
    if (name.cast<std::string>() != "stages") made.set(name.cast<std::string>(), to_value(setting));
  }
  for (const py::handle stage : job["stages"]) {
    const std::vector<std::string> inputs = to_value(stage["inputs"]).as_strings();
    const AnyOperator op = stage.contains("map") ? make_map(stage["map"])
                                                 : builtin_catalogue().make(
                                                       to_value(stage["operator"]), inputs.size());
    const Value target = to_value(stage["target"]);
    made.stages.push_back({to_value(stage["name"]).as_string(), op, inputs,
                           target.is_null() ? "" : target.as_string()});
  }
  made.check();
  return made;
}

void bind_job(py::module_& module) {
  module.def("settings", describe_settings);
  module.def("counters", describe_counters);
  module.def("has_scheme", has_scheme);
  module.def("read_job",
             [](const std::string& path) { return describe(read_job(path, builtin_catalogue())); });
  module.def("parse_job", [](std::string_view text) {
    return describe(parse_job(text, "the job", builtin_catalogue()));
  });
  module.def("format_job", [](const py::dict& job) { return format_job(job_from(job)); });
}

}  // namespace stillwell::detail::python
