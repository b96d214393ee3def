// Opens a run's inputs and output through their connectors, and runs the pipeline between them.

#include <utility>

#include "io/connect/registry.hpp"

namespace stillwell {
namespace {

using detail::connector_for;

template <class Variant>
Endpoint endpoint_of(const char* role, const Variant& given) {
  const auto* const location = std::get_if<std::string>(&given);
  if (location != nullptr) (void)connector_for(*location);
  return {role, location != nullptr ? *location : ""};
}

void check_distinct(std::span<const Endpoint> all) {
  for (const Endpoint& later : all) {
    const Connector* const connector = detail::find_connector(later.location);
    if (later.location.empty() || connector == nullptr) continue;
    for (const Endpoint& earlier : std::span{all.data(), &later}) {
      if (!earlier.location.empty() && detail::find_connector(earlier.location) == connector) {
        connector->check_distinct(earlier, later);
      }
    }
  }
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
  if (inputs.empty()) throw UsageError("a run needs at least one input");
  options.source.keep_open |= options.source.follow || options.run.keep_open;
  options.run.keep_open = options.source.keep_open;
  options.sink.overwrite |= !pipeline.has_store();

  RunEndpoints run;
  for (const InputEnd& input : inputs) run.all.push_back(endpoint_of("input", input));
  const Endpoint to = run.all.emplace_back(endpoint_of("output", output));
  if (const Sink* rejects = pipeline.rejects()) run.all.push_back({"rejects", rejects->name()});
  const Connector& to_connector = connector_for(to.location);
  if (!options.sink.format) options.sink.format = to_connector.format(to.location);
  run.output_format = options.sink.format;
  check_distinct(run.all);  // Must come first: creating a pipe source reads from the pipe.

  std::vector<std::unique_ptr<Source>> sources;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (auto* const own = std::get_if<std::unique_ptr<Source>>(&inputs[i])) {
      sources.push_back(std::move(*own));
      continue;
    }
    sources.push_back(connector_for(run.all[i].location).source(run.all[i], options.source, run));
    const std::string_view syntax = sources.back()->syntax();
    if (!options.sink.format && !syntax.empty()) options.sink.format = detail::parse_format(syntax);
  }
  Sink* const* const own = std::get_if<Sink*>(&output);
  const auto made = own == nullptr ? to_connector.sink(to, options.sink, run) : nullptr;
  pipeline.run(*merged_source(std::move(sources)), own != nullptr ? **own : *made, options.run);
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

}  // namespace stillwell
