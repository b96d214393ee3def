#include <optional>
#include <utility>

#include <unistd.h>

#include "bindings.hpp"
#include "ends.hpp"
#include "errors.hpp"
#include "frames.hpp"
#include "io/connect/run_files.hpp"
#include "state/job/plan.hpp"
#include "state/runtime/stats.hpp"
#include "stillwell/io/kafka.hpp"

namespace stillwell::detail::python {
namespace {

/// Throws if a Python warning filter turns the warnings into errors.
void warn(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    package_function("_errors", "warn")(to_str(warning));
  }
}

/// On Ctrl-C, or a warning that is an error, the run still commits. The exception is saved in
/// `interrupt`, and raised after the commit.
FileRunOptions run_options_from(py::handle object, NewWarnings& warnings,
                                std::optional<py::error_already_set>& interrupt) {
  const Value given = to_value(object);
  const bool follow = given["follow"].as_bool();
  const auto keep_going = [&interrupt, &warnings, follow](const Stats& stats) {
    const py::gil_scoped_acquire acquire;
    try {
      if (PyErr_CheckSignals() != 0) throw py::error_already_set{};
      if (follow) warn(warnings.take(stats, /*after=*/1));
    } catch (const py::error_already_set& error) {
      interrupt = error;
    }
    return !interrupt;
  };
  const auto format = [](const Value& name) {
    return name.is_null() ? std::nullopt : std::optional{parse_format(name.as_string())};
  };
  const auto text = [&](const char* name) {
    return given[name].is_null() ? "" : given[name].as_string();
  };
  const bool keep_open = follow || given["keep_open"].as_bool();
  return {.source = {format(given["input_format"]),
                     given["new_input"].as_bool(),
                     keep_open,
                     follow,
                     {text("encoding"), text("delimiter"), text("decimal"),
                      given["missing"].as_strings(), text("quoting"),
                      given["column_names"].as_strings()}},
          .sink = {format(given["output_format"]), given["overwrite"].as_bool(),
                   given["guard_formulas"] == Value{true}},
          .run = {.commit_interval =
                      Extent{std::string_view{given["commit_interval"].as_string()}}.duration(),
                  .keep_going = keep_going,
                  .keep_open = keep_open}};
}

py::object run_as_member(const py::dict& settings, py::handle given_group,
                         py::handle given_options) {
  const Job job = job_from(settings);
  const Value given = to_value(given_group);
  Group group{given["name"].as_string(), given["store"].as_string(), given["input"].as_string(),
              given["output"].as_string()};
  if (!given["rejects"].is_null()) group.rejects = given["rejects"].as_string();
  group.change = {given["evolve"].as_bool(), given["reset"].as_strings()};
  std::optional<py::error_already_set> interrupt;
  NewWarnings warnings;
  const FileRunOptions options = run_options_from(given_options, warnings, interrupt);
  const Stats stats = without_gil([&] { return run_group(job, group, options); });
  if (interrupt) throw py::error_already_set{*interrupt};
  warn(warnings.take(stats));
  return to_python(stats.value());
}

class PythonPipeline {
 public:
  PythonPipeline(const py::dict& settings, const std::optional<std::string>& store,
                 const std::optional<std::string>& rejects, bool overwrite, bool evolve,
                 const std::vector<std::string>& reset) {
    Job job = job_from(settings);
    const py::gil_scoped_release release;
    overwrite |= rejects && !store && is_overwritten_without_store(*rejects);
    auto sink = rejects ? rejects_sink(*rejects, {.overwrite = overwrite}) : nullptr;
    if (store) store_ = open_store(*store);
    pipeline_.emplace(std::move(job), store_, std::move(sink), JobChange{evolve, reset});
  }
  PythonPipeline(const PythonPipeline&) = delete;
  PythonPipeline& operator=(const PythonPipeline&) = delete;

  // An edit in progress may need the GIL to finish.
  ~PythonPipeline() {
    if (is_inherited()) {
      abandon();
      return;
    }
    PyThreadState* const thread = PyEval_SaveThread();
    pipeline_.reset();
    PyEval_RestoreThread(thread);
  }

  py::tuple process(const py::object& reader, py::handle offsets, ArrayColumn* ids, bool final,
                    bool commit) {
    const PythonFrame frame{reader};
    ProcessOptions options{.final = final, .commit = commit, .check = SignalCheck{}};
    const Value given = to_value(offsets);
    for (const auto& [name, offset] : given.as_object()) options.offsets[name] = offset;
    if (ids != nullptr) options.ids = ids->read(0, ids->size());
    return describe_results(without_gil([&](Pipeline& it) { return it.process(frame, options); }));
  }

  py::tuple drain() {
    return describe_results(without_gil([](Pipeline& it) { return it.drain(); }));
  }
  /// `is_formatted` is false for a date or a time object, to which `time_format` does not apply.
  py::tuple advance(py::handle given, bool is_formatted, bool commit) {
    const std::optional<Duration> inferred = without_gil(&Pipeline::stats).time_unit;
    const Job& job = open().job();
    const TimeParser parser{is_formatted ? job.time_format : std::string{}, job.timezone,
                            job.ambiguous_time};
    const Time time = to_time(given, job.time_unit ? job.time_unit : inferred, &parser);
    if (time == kNoTime) throw UsageError("advance needs a time");
    return describe_results(without_gil([&](Pipeline& it) { return it.advance(time, commit); }));
  }
  py::tuple release_idle(bool commit) {
    return describe_results(without_gil([&](Pipeline& it) { return it.release_idle(commit); }));
  }
  py::tuple pending() { return describe_results(without_gil(&Pipeline::pending)); }
  void confirm(bool commit) {
    without_gil([&](Pipeline& it) { it.confirm(commit); });
  }
  void commit() { without_gil(&Pipeline::commit); }

  /// Each input and output is a path as bytes, or an adapter from `stillwell._ends`. An output of
  /// None stands for the job's destinations.
  void run(const py::list& inputs, const py::object& output, py::handle settings) {
    std::optional<py::error_already_set> interrupt;
    const FileRunOptions options = run_options_from(settings, warnings_, interrupt);
    std::vector<InputEnd> from;
    for (const py::handle input : inputs) {
      if (py::isinstance<py::bytes>(input)) {
        from.emplace_back(input.cast<std::string>());
      } else {
        from.emplace_back(std::make_unique<PythonSource>(input.cast<py::object>()));
      }
    }
    std::unique_ptr<Sink> sink;
    if (py::hasattr(output, "publish"))
      sink = outbox_sink(std::make_shared<PythonPublisher>(output));
    if (py::hasattr(output, "rewind")) sink = std::make_unique<PythonSink>(output);
    if (output.is_none()) {
      without_gil([&](Pipeline& pipeline) { run_ends(pipeline, std::move(from), options); });
    } else {
      const OutputEnd to = sink ? OutputEnd{sink.get()} : OutputEnd{output.cast<std::string>()};
      without_gil([&](Pipeline& pipeline) { run_ends(pipeline, std::move(from), to, options); });
    }
    if (interrupt) throw py::error_already_set{*interrupt};
  }

  void give_warnings() { warn(warnings_.take(without_gil(&Pipeline::stats))); }

  std::vector<std::string> reads() { return Plan{open().job()}.read_names(); }

  py::object offsets() {
    Value all = Value::object({});
    for (const auto& [name, offset] : without_gil(&Pipeline::offsets)) all.set(name, offset);
    return to_python(all);
  }

  py::object state(const std::vector<std::string>& key) {
    return to_python(without_gil([&](const Pipeline& pipeline) { return pipeline.state(key); }));
  }

  std::optional<py::bytes> save(const std::string& stage, const std::vector<std::string>& key) {
    return without_gil([&](const Pipeline& pipeline) { return pipeline.save(stage, key); });
  }

  py::object keys(const std::string& stage) {
    Value::List all;
    for (const auto& key : without_gil([&](const Pipeline& it) { return it.keys(stage); })) {
      all.push_back(Value::strings(key));
    }
    return to_python(all);
  }

  py::tuple sql(const std::string& statement, py::handle parameters, bool dry_run) {
    const SqlOptions options = sql_options(parameters, dry_run);
    return python::describe(
        without_gil([&](Pipeline& it) { return stillwell::sql(it, statement, options); }));
  }

  py::object stats() {
    return to_python((pipeline_ ? without_gil(&Pipeline::stats) : last_stats_).value());
  }

  // These two methods keep the GIL, so they cannot race with `close`, which removes the pipeline.
  py::object rescale(py::handle workers) {
    return to_python(open().rescale(WorkerCount::from_value(to_value(workers))).value());
  }
  py::object workers() {
    return to_python((pipeline_ ? pipeline_->workers() : last_stats_.workers).value());
  }

  std::unique_ptr<PythonServer> serve(const std::string& listen, const std::string& token) {
    return std::make_unique<PythonServer>(Server{open(), {listen, token}});
  }

  void close(bool commit) {
    if (is_inherited()) abandon();
    if (!pipeline_) return;
    const Exclusive exclusive{busy_};
    auto taken = std::make_unique<Pipeline>(std::move(open()));
    pipeline_.reset();
    last_stats_ = python::without_gil([&] { return taken->stats(); });
    last_stats_ = python::without_gil([&] {
      const std::shared_ptr<Store> store = std::move(store_);
      std::unique_ptr<Pipeline> closing = std::move(taken);
      const bool commits = commit && !closing->has_failed();
      if (commits) closing->commit();
      Stats stats = closing->stats();
      closing.reset();
      if (commits && store) store->finish();
      return stats;
    });
  }

 private:
  /// Without a store, a forked child can keep using its copy.
  [[nodiscard]] bool is_inherited() const { return store_ && process_ != ::getpid(); }

  /// In a forked child, destroying the pipeline would wait for the parent's threads.
  void abandon() noexcept {
    if (pipeline_) abandoned_ = new (std::nothrow) Pipeline{std::move(*pipeline_)};
    pipeline_.reset();
  }

  Pipeline& open() {
    if (is_inherited()) {
      throw StoreError("this pipeline was opened before a fork; the parent has it");
    }
    if (!pipeline_) throw UsageError("the pipeline is closed");
    return *pipeline_;
  }

  template <class Call>
  std::invoke_result_t<Call, Pipeline&> without_gil(const Call& call) {
    Pipeline& pipeline = open();
    const Exclusive exclusive{busy_};
    const py::gil_scoped_release release;
    return std::invoke(call, pipeline);
  }

  std::shared_ptr<Store> store_;
  std::optional<Pipeline> pipeline_;
  Stats last_stats_;
  NewWarnings warnings_;
  bool busy_ = false;
  pid_t process_ = ::getpid();
  const Pipeline* abandoned_ = nullptr;
};

}  // namespace

void bind_pipeline(py::module_& module) {
  module.def("run_group", run_as_member);
  py::class_<PythonPipeline>(module, "Pipeline")
      .def(py::init<py::dict, std::optional<std::string>, std::optional<std::string>, bool, bool,
                    std::vector<std::string>>())
      .def("process", &PythonPipeline::process)
      .def("drain", &PythonPipeline::drain)
      .def("advance", &PythonPipeline::advance)
      .def("release_idle", &PythonPipeline::release_idle)
      .def("pending", &PythonPipeline::pending)
      .def("confirm", &PythonPipeline::confirm)
      .def("commit", &PythonPipeline::commit)
      .def("run", &PythonPipeline::run)
      .def("give_warnings", &PythonPipeline::give_warnings)
      .def("reads", &PythonPipeline::reads)
      .def("offsets", &PythonPipeline::offsets)
      .def("state", &PythonPipeline::state)
      .def("save", &PythonPipeline::save)
      .def("keys", &PythonPipeline::keys)
      .def("sql", &PythonPipeline::sql)
      .def("stats", &PythonPipeline::stats)
      .def("rescale", &PythonPipeline::rescale)
      .def("workers", &PythonPipeline::workers)
      .def("serve", &PythonPipeline::serve)
      .def("close", &PythonPipeline::close);
}

}  // namespace stillwell::detail::python
