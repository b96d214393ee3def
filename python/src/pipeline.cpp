#include <optional>
#include <utility>

#include "bindings.hpp"
#include "stillwell/io/files.hpp"
#include "stillwell/io/job_file.hpp"

namespace stillwell::python {
namespace {

/// A frame that knows all its columns' names, and has the cells of those that the job reads.
class PythonFrame final : public Frame {
 public:
  PythonFrame(std::vector<std::string> names, Columns columns, py::function row_text)
      : names_(std::move(names)), columns_(std::move(columns)), row_text_(std::move(row_text)) {
    for (const auto& column : columns_) {
      if (column) rows_ = std::min(rows_.value_or(column->size()), column->size());
    }
  }

  [[nodiscard]] std::size_t rows() const override { return rows_.value_or(0); }
  [[nodiscard]] const std::vector<std::string>& names() const override { return names_; }
  [[nodiscard]] Column read(std::size_t column, std::size_t begin,
                            std::size_t count) const override {
    return columns_[column]->read(begin, count);
  }
  [[nodiscard]] std::string text(std::size_t row) const override {
    const py::gil_scoped_acquire acquire;
    return row_text_(row).cast<std::string>();
  }

 private:
  std::vector<std::string> names_;
  Columns columns_;
  py::function row_text_;
  std::optional<std::size_t> rows_;
};

// A job crosses as a dict of `key`, `time`, `time_unit` and `stages`. Each stage is a dict of
// `name`, `operator` (its description), `inputs` and `target`.

Job job_from(const Value& settings) {
  const auto text = [](const Value& value) { return value.is_null() ? "" : value.as_string(); };
  Job job{.key = settings["key"].as_strings(), .time = text(settings["time"])};
  if (const Value& unit = settings["time_unit"]; !unit.is_null()) {
    job.time_unit = parse_time_unit(unit.as_string());
  }
  for (const Value& stage : settings["stages"].as_list()) {
    job.stages.push_back({stage["name"].as_string(), builtin_catalogue().make(stage["operator"]),
                          stage["inputs"].as_strings(), text(stage["target"])});
  }
  job.check();
  return job;
}

py::object describe(const Job& job) {
  const auto text = [](const std::string& name) { return name.empty() ? Value{} : Value{name}; };
  Value::List stages;
  for (const Stage& stage : job.stages) {
    stages.push_back(Value::object({{"name", stage.name},
                                    {"operator", stage.op.signature().description},
                                    {"inputs", Value::strings(stage.inputs)},
                                    {"target", text(stage.target)}}));
  }
  return to_python(
      Value::object({{"key", Value::strings(job.key)},
                     {"time", text(job.time)},
                     {"time_unit", text(job.time_unit ? time_unit_name(*job.time_unit) : "")},
                     {"stages", stages}}));
}

Value describe(const Stats& stats) {
  const std::int64_t line = stats.source.resumed_at_line;
  return Value::object({{"rows_in", stats.rows_in},
                        {"rows_out", stats.rows_out},
                        {"rows_rejected", stats.rows_rejected},
                        {"rows_stepped_back", stats.rows_stepped_back},
                        {"rows_before", stats.rows_before},
                        {"keys", stats.keys},
                        {"commits", stats.commits},
                        {"folds", stats.folds},
                        {"time_unit", stats.time_unit ? time_unit_name(*stats.time_unit) : Value{}},
                        {"seconds", stats.seconds},
                        {"rows_per_second", stats.rows_per_second()},
                        {"bytes_read", stats.source.bytes_read},
                        {"resumed_at_line", line > 0 ? Value{line} : Value{}},
                        {"warnings", Value::strings(stats.source.warnings)}});
}

class PythonPipeline {
 public:
  PythonPipeline(py::handle settings, const std::optional<std::string>& store,
                 const std::optional<std::string>& rejects, bool overwrite) {
    Job job = job_from(to_value(settings));
    const py::gil_scoped_release release;
    auto sink = rejects ? rejects_sink(*rejects, {.overwrite = overwrite || !store}) : nullptr;
    pipeline_.emplace(std::move(job), store ? open_store(*store) : nullptr, std::move(sink));
  }

  py::tuple process(std::vector<std::string> names, Columns columns, py::function row_text,
                    py::handle offsets) {
    const PythonFrame frame{std::move(names), std::move(columns), std::move(row_text)};
    Offsets places;
    const Value given = to_value(offsets);
    for (const auto& [name, offset] : given.as_object()) places[name] = offset;
    Results results =
        without_gil([&](Pipeline& pipeline) { return pipeline.process(frame, places); });
    const py::dict arrays;
    for (std::size_t i = 0; i < results.names.size(); ++i) {
      arrays[to_str(results.names[i])] = to_array(std::move(results.columns[i]));
    }
    return py::make_tuple(arrays, results.rejected);
  }

  void run(const std::string& input, const std::string& output, py::handle settings) {
    const Value given = to_value(settings);
    const auto format = [](const Value& name) {
      return name.is_null() ? std::nullopt : std::optional{parse_format(name.as_string())};
    };
    // Ctrl-C lets the run commit, and is raised after that.
    std::optional<py::error_already_set> interrupt;
    const auto keep_going = [&](const Stats& /*stats*/) {
      const py::gil_scoped_acquire acquire;
      if (PyErr_CheckSignals() != 0) interrupt.emplace();
      return !interrupt;
    };
    const FileRunOptions options{
        .source = {format(given["input_format"]), given["new_input"].as_bool()},
        .sink = {format(given["output_format"]), given["overwrite"].as_bool()},
        .run = {Extent{std::string_view{given["commit_interval"].as_string()}}.duration(),
                keep_going}};
    without_gil([&](Pipeline& pipeline) { run_files(pipeline, input, output, options); });
    if (interrupt) throw py::error_already_set{*interrupt};
  }

  py::object offsets() {
    Value all = Value::object({});
    for (const auto& [name, offset] : without_gil(&Pipeline::offsets)) all.set(name, offset);
    return to_python(all);
  }

  py::object state(const std::vector<std::string>& key) {
    return to_python(without_gil([&](const Pipeline& pipeline) { return pipeline.state(key); }));
  }

  py::object stats() {
    return to_python(describe(pipeline_ ? without_gil(&Pipeline::stats) : last_stats_));
  }

  void close() {
    if (!pipeline_) return;
    without_gil([&](const Pipeline& pipeline) {
      last_stats_ = pipeline.stats();
      pipeline_.reset();
    });
  }

 private:
  template <class Call>
  std::invoke_result_t<Call, Pipeline&> without_gil(const Call& call) {
    const Exclusive exclusive{busy_};
    if (!pipeline_) throw UsageError("the pipeline is closed");
    Pipeline& pipeline = *pipeline_;
    const py::gil_scoped_release release;
    return std::invoke(call, pipeline);
  }

  std::optional<Pipeline> pipeline_;
  Stats last_stats_;
  bool busy_ = false;
};

}  // namespace

void bind_pipeline(py::module_& module) {
  module.def("read_job",
             [](const std::string& path) { return describe(read_job(path, builtin_catalogue())); });
  module.def("parse_job", [](std::string_view text) {
    return describe(parse_job(text, "the job", builtin_catalogue()));
  });
  module.def("format_job", [](py::handle job) { return format_job(job_from(to_value(job))); });
  py::class_<PythonPipeline>(module, "Pipeline")
      .def(py::init<py::handle, std::optional<std::string>, std::optional<std::string>, bool>())
      .def("process", &PythonPipeline::process)
      .def("run", &PythonPipeline::run)
      .def("offsets", &PythonPipeline::offsets)
      .def("state", &PythonPipeline::state)
      .def("stats", &PythonPipeline::stats)
      .def("close", &PythonPipeline::close);
}

}  // namespace stillwell::python
