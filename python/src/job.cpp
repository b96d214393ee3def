#include "bindings.hpp"
#include "io/config/run_settings.hpp"
#include "io/connect/registry.hpp"
#include "state/job/settings.hpp"
#include "state/kinds/stage_kinds.hpp"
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

py::object describe_run_settings() {
  Value all;
  for (const RunSetting& setting : run_settings()) {
    all.set(setting.name,
            Value::object({{"placeholder", setting.placeholder}, {"help", setting.help}}));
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
    stages.push_back(stage_settings(stage));
    stages.back().set("name", stage.name);
  }
  Value::List outputs;
  for (const Destination& output : job.destinations) {
    outputs.push_back(Value::object({{"to", output.to},
                                     {"format", output.format},
                                     {"where", output.where},
                                     {"columns", Value::strings(output.columns)}}));
  }
  Value settings = job.settings();
  settings.set("stages", stages);
  settings.set("outputs", outputs);
  return to_python(settings);
}

/// The job, and those of the run's settings that the file gives.
py::tuple describe_file(const JobFile& file) {
  Value run = Value::object({});
  for (const RunSetting& setting : run_settings()) {
    if (Value value = setting.get(file.run); !value.is_null()) {
      run.set(setting.name, std::move(value));
    }
  }
  return py::make_tuple(describe(file.job), to_python(run));
}

std::string job_text(const py::dict& job, const py::dict& run) {
  const Value given = to_value(run);
  RunSettings settings;
  for (const RunSetting& setting : run_settings()) setting.set(settings, given[setting.name]);
  return format_job(job_from(job), settings);
}

Stage stage_from(py::handle settings) {
  if (settings["op"].cast<std::string>() != "stateful_map") {
    return read_stage(to_value(settings), builtin_catalogue());
  }
  const auto setting = [&](const char* name) { return to_value(settings.attr("get")(name)); };
  Stage stage{setting("name").as_string(), make_map(settings["parts"]),
              setting("input").as_strings()};
  if (settings.contains("by")) stage.by = setting("by").as_strings();
  if (settings.contains("when")) stage.when = setting("when").as_string();
  return stage;
}

Destination destination_from(const Value& output) {
  return {.to = output["to"].as_string(),
          .format = output["format"].as_string(),
          .where = output["where"].as_string(),
          .columns = output["columns"].as_strings()};
}

/// Whether an operator's stage has to name input columns.
bool needs_input(py::handle description) {
  return builtin_catalogue().make(to_value(description)).signature().needs_inputs();
}

}  // namespace

Job job_from(const py::dict& job) {
  Job made;
  for (const auto& [name, setting] : job) {
    const auto text = name.cast<std::string>();
    if (text == "stages") {
      for (const py::handle stage : setting) made.stages.push_back(stage_from(stage));
    } else if (text == "outputs") {
      for (const py::handle output : setting) {
        made.destinations.push_back(destination_from(to_value(output)));
      }
    } else {
      made.set(text, to_value(setting));
    }
  }
  made.check();
  return made;
}

void bind_job(py::module_& module) {
  module.def("settings", describe_settings);
  module.def("run_settings", describe_run_settings);
  module.def("counters", describe_counters);
  module.def("has_scheme", has_scheme);
  module.def("read_job", [](const std::string& path) {
    return describe_file(read_job_file(path, builtin_catalogue()));
  });
  module.def("parse_job", [](std::string_view text) {
    return describe_file(parse_job_file(text, "the job", builtin_catalogue()));
  });
  module.def("check_job", [](const py::dict& job) { (void)job_from(job); });
  module.def("check_stage", [](const py::dict& settings) { (void)stage_from(settings); });
  module.def("needs_input", needs_input);
  module.def("format_job", job_text);
}

}  // namespace stillwell::detail::python
