// Opens a run's inputs and outputs through their connectors, and runs the pipeline between them.

#include "io/connect/run_files.hpp"

#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "io/connect/path_connector.hpp"
#include "io/connect/registry.hpp"
#include "io/messages/message_source.hpp"
#include "io/messages/publishing_sink.hpp"
#include "io/parts/location.hpp"
#include "state/kinds/stage_kinds.hpp"
#include "state/runtime/pipeline_access.hpp"

namespace stillwell {
namespace {

using detail::connector_for;

/// A run's connectors, of which the one for paths knows the store's positions.
class RunConnectors {
 public:
  explicit RunConnectors(const Pipeline& pipeline)
      : paths_(detail::file_connector(detail::positions_of(pipeline))) {}

  const Connector& operator()(const std::string& location) const {
    return detail::has_scheme(location) ? connector_for(location) : *paths_;
  }

 private:
  std::shared_ptr<const Connector> paths_;
};

template <class Variant>
Endpoint endpoint_of(const char* role, const Variant& given) {
  const auto* const location = std::get_if<std::string>(&given);
  if (location != nullptr) (void)connector_for(*location);
  return {role, location != nullptr ? *location : ""};
}

Endpoint endpoint_of(const Sink& rejects) {
  const auto* const publishing = dynamic_cast<const detail::PublishingSink*>(&rejects);
  return {"rejects", publishing != nullptr ? publishing->location() : rejects.name()};
}

void check_distinct(const Endpoint& earlier, const Endpoint& later) {
  if (earlier.location.empty() || later.location.empty()) return;
  const Connector* const connector = detail::find_connector(later.location);
  if (connector != nullptr && detail::find_connector(earlier.location) == connector) {
    connector->check_distinct(earlier, later);
  }
}

void check_endpoints(std::span<const Endpoint> all, const Job& job) {
  for (const Endpoint& later : all) {
    for (const Endpoint& earlier : std::span{all.data(), &later}) check_distinct(earlier, later);
  }
  for (const Stage& stage : job.stages) {
    if (stage.op.signature().emit_mode != detail::EmitMode::Lookup) continue;
    const Value settings = detail::stage_settings(stage);
    const Value& table = settings["table"];
    if (!table.is<std::string>()) continue;
    for (const Endpoint& written : all) {
      if (written.role != "input") check_distinct({"lookup table", table.as_string()}, written);
    }
  }
}

/// One output of a run. Without a format, it takes that of its location or of the first input.
struct RunOutput {
  OutputEnd end;
  std::optional<Format> format;
  bool overwrite = false;
};

std::vector<RunOutput> outputs_of(const Job& job, const FileRunOptions& options) {
  std::vector<RunOutput> outputs;
  for (const Destination& destination : job.destinations) {
    RunOutput& output = outputs.emplace_back(RunOutput{destination.to, options.sink.format});
    if (!destination.format.empty()) output.format = detail::parse_format(destination.format);
  }
  if (outputs.empty()) throw UsageError("the run was given no output, and its job has none");
  return outputs;
}

/// The run as the sink of `output` sees it: without the other outputs.
RunEndpoints seen_by(const Endpoint& output, RunEndpoints run) {
  std::erase_if(run.all, [&](const Endpoint& other) {
    return other.role == "output" && other.location != output.location;
  });
  return run;
}

std::vector<std::unique_ptr<Source>> make_sources(const RunConnectors& connector_of,
                                                  std::vector<InputEnd> inputs,
                                                  const SourceOptions& options,
                                                  const RunEndpoints& run,
                                                  std::optional<Format>& first_format) {
  std::vector<std::unique_ptr<Source>> sources;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (auto* const own = std::get_if<std::unique_ptr<Source>>(&inputs[i])) {
      sources.push_back(std::move(*own));
      continue;
    }
    sources.push_back(connector_of(run.all[i].location).source(run.all[i], options, run));
    const std::string_view syntax = sources.back()->syntax();
    if (!first_format && !syntax.empty()) first_format = detail::parse_format(syntax);
  }
  return sources;
}

/// Only a folder takes over a binary format from the input, and not a terminal or `out.txt`.
bool can_inherit(const std::string& output, const std::optional<Format>& format) {
  return (format != Format::Parquet && format != Format::Arrow) ||
         (!detail::has_scheme(output) && detail::PartSettings{output}.names_folder());
}

using RunBetween = std::function<void(Source&, std::span<Sink* const>, const RunOptions&)>;

/// Makes the merged source and a sink for each output, and passes them to `work`.
void with_ends(const Pipeline& pipeline, std::vector<InputEnd> inputs,
               std::vector<RunOutput> outputs, FileRunOptions options, const RunBetween& work) {
  if (inputs.empty()) throw UsageError("a run needs at least one input");
  options.source.keep_open |= options.source.follow || options.run.keep_open;
  options.run.keep_open = options.source.keep_open;
  const bool overwrites_all = options.sink.overwrite;
  const RunConnectors connector_of{pipeline};

  RunEndpoints run;
  for (const InputEnd& input : inputs) run.all.push_back(endpoint_of("input", input));
  for (RunOutput& output : outputs) {
    const std::string& to = run.all.emplace_back(endpoint_of("output", output.end)).location;
    if (!output.format) output.format = connector_of(to).format(to);
  }
  if (const Sink* rejects = pipeline.rejects()) run.all.push_back(endpoint_of(*rejects));
  run.output_format = outputs.front().format;
  // Must come first: creating a pipe source reads from the pipe.
  check_endpoints(run.all, pipeline.job());

  // An input's syntax need not name a format if every output has its own.
  const bool needs_format =
      std::ranges::any_of(outputs, [](const RunOutput& output) { return !output.format; });
  std::optional<Format> input_format = needs_format ? std::nullopt : run.output_format;
  auto sources = make_sources(connector_of, std::move(inputs), options.source, run, input_format);
  std::vector<Source*> each(sources.size());
  std::ranges::transform(sources, each.begin(), [](const auto& source) { return source.get(); });
  detail::check_inboxes(each, detail::positions_of(pipeline).all());

  std::vector<std::unique_ptr<Sink>> made;
  std::vector<Sink*> sinks;
  for (const RunOutput& output : outputs) {
    if (Sink* const* const own = std::get_if<Sink*>(&output.end)) {
      sinks.push_back(*own);
      continue;
    }
    const Endpoint to = endpoint_of("output", output.end);
    options.sink.format = output.format;
    if (!output.format && can_inherit(to.location, input_format)) {
      options.sink.format = input_format;
    }
    options.sink.overwrite = overwrites_all || output.overwrite ||
                             (!pipeline.has_store() && detail::is_overwritten_without_store(
                                                           to.location, options.sink.format));
    made.push_back(connector_of(to.location).sink(to, options.sink, seen_by(to, run)));
    sinks.push_back(made.back().get());
  }
  work(*merged_source(std::move(sources)), sinks, options.run);
}

}  // namespace

std::unique_ptr<Source> file_source(const std::string& path, const SourceOptions& options) {
  return connector_for(path).source({"input", path}, options, {});
}

std::unique_ptr<Sink> file_sink(const std::string& path, const SinkOptions& options) {
  return connector_for(path).sink({"output", path}, options, {});
}

std::unique_ptr<Sink> rejects_sink(const std::string& path, const SinkOptions& options) {
  return connector_for(path).sink({"rejects", path}, options, {});
}

void run_ends(Pipeline& pipeline, std::vector<InputEnd> inputs, const OutputEnd& output,
              FileRunOptions options) {
  std::vector<RunOutput> outputs{RunOutput{output, options.sink.format}};
  with_ends(pipeline, std::move(inputs), std::move(outputs), std::move(options),
            [&](Source& source, std::span<Sink* const> sinks, const RunOptions& run) {
              pipeline.run(source, *sinks.front(), run);
            });
}

void run_ends(Pipeline& pipeline, std::vector<InputEnd> inputs, FileRunOptions options) {
  std::vector<RunOutput> outputs = outputs_of(pipeline.job(), options);
  with_ends(pipeline, std::move(inputs), std::move(outputs), std::move(options),
            [&](Source& source, std::span<Sink* const> sinks, const RunOptions& run) {
              pipeline.run(source, sinks, run);
            });
}

bool detail::is_overwritten_without_store(const std::string& location,
                                          std::optional<Format> format) {
  return has_scheme(location) || !is_written_in_parts(location, format);
}

detail::RunCheck detail::check_ends(Pipeline& pipeline, std::vector<InputEnd> inputs,
                                    FileRunOptions options,
                                    const std::function<bool(const std::string&)>& may_mismatch,
                                    bool is_live) {
  std::vector<RunOutput> outputs = outputs_of(pipeline.job(), options);
  for (RunOutput& output : outputs) {
    output.overwrite = may_mismatch(std::get<std::string>(output.end));
  }
  RunCheck result;
  with_ends(pipeline, std::move(inputs), std::move(outputs), std::move(options),
            [&](Source& source, std::span<Sink* const> sinks, const RunOptions& run) {
              result = check_run(pipeline, source, sinks, run, is_live);
            });
  return result;
}

void run_files(Pipeline& pipeline, const std::vector<std::string>& inputs,
               const std::string& output, FileRunOptions options) {
  run_ends(pipeline, {inputs.begin(), inputs.end()}, output, std::move(options));
}

void run_files(Pipeline& pipeline, std::initializer_list<std::string> inputs,
               const std::string& output, FileRunOptions options) {
  run_files(pipeline, std::vector<std::string>{inputs}, output, std::move(options));
}

void run_files(Pipeline& pipeline, const std::string& input, const std::string& output,
               FileRunOptions options) {
  run_files(pipeline, {input}, output, std::move(options));
}

void run_files(Pipeline& pipeline, const std::vector<std::string>& inputs, FileRunOptions options) {
  run_ends(pipeline, std::vector<InputEnd>(inputs.begin(), inputs.end()), std::move(options));
}

void run_files(Pipeline& pipeline, std::initializer_list<std::string> inputs,
               FileRunOptions options) {
  run_files(pipeline, std::vector<std::string>{inputs}, std::move(options));
}

void run_files(Pipeline& pipeline, const std::string& input, FileRunOptions options) {
  run_files(pipeline, {input}, std::move(options));
}

}  // namespace stillwell
