#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "io/codec.hpp"
#include "io/file_position.hpp"
#include "io/file_source.hpp"
#include "io/kafka/ends.hpp"

namespace stillwell {
namespace {

using detail::File;

struct End {
  std::string_view role;
  std::string path;
};

bool are_one_file(const std::string& a, const std::string& b) {
  const auto first = File::status(a);
  const auto second = File::status(b);
  if (first && second) return first->regular && first->same_file(*second);
  return !first && !second && detail::full_path(a) == detail::full_path(b);
}

std::string on_disk(const End& end) {
  if (end.path != "-") return end.path;
  return end.role == "input" ? "/dev/stdin" : "/dev/stdout";
}

void check_apart(const End& a, const End& b) {
  if (kafka::is_url(a.path) || kafka::is_url(b.path)) {
    if (!kafka::is_url(a.path) || !kafka::is_url(b.path)) return;
    const kafka::Address first{a.path};
    const kafka::Address second{b.path};
    // Positions go by the topic alone, so two inputs or two outputs may not share even its name.
    const bool are_alike = (a.role == "input") == (b.role == "input");
    if (first.topic != second.topic || (!are_alike && first.brokers != second.brokers)) return;
    throw UsageError(
        fmt::format("the {} and the {} are both the topic {}", a.role, b.role, first.topic));
  }
  const bool share_stdout = a.role != "input" && a.path == "-" && b.path == "-";
  if (share_stdout || are_one_file(on_disk(a), on_disk(b))) {
    throw UsageError(
        fmt::format("the {} {} and the {} {} are the same file", a.role, a.path, b.role, b.path));
  }
}

void check_inputs(const std::vector<InputEnd>& inputs, const std::vector<End>& written) {
  for (const InputEnd& input : inputs) {
    const auto* const path = std::get_if<std::string>(&input);
    if (path == nullptr) continue;
    for (const InputEnd& other : std::span{inputs.data(), &input}) {
      const auto* const earlier = std::get_if<std::string>(&other);
      if (earlier != nullptr && kafka::is_url(*path)) {
        check_apart({"input", *earlier}, {"input", *path});
      }
    }
    if (std::ranges::count(inputs, input) > 1) {
      throw UsageError(fmt::format("the input {} is given twice", *path));
    }
    for (const End& end : written) check_apart({"input", *path}, end);
  }
}

/// A job is known to Kafka by its topics.
kafka::Address address_of(const std::string& url, const std::vector<InputEnd>& inputs,
                          const OutputEnd& output) {
  kafka::Address address{url};
  address.job = "stillwell";
  for (const std::string* end :
       {std::get_if<std::string>(inputs.data()), std::get_if<std::string>(&output)}) {
    if (end != nullptr && kafka::is_url(*end)) address.job += '-' + kafka::Address{*end}.topic;
  }
  return address;
}

std::unique_ptr<Sink> sink_at(const std::string& location, const std::vector<InputEnd>& inputs,
                              const SinkOptions& options) {
  if (!kafka::is_url(location)) return file_sink(location, options);
  return kafka::make_sink(address_of(location, inputs, location), options);
}

}  // namespace

std::unique_ptr<Source> kafka_source(const std::string& url, const SourceOptions& options) {
  return kafka::make_source(kafka::Address{url}, options);
}

std::unique_ptr<Sink> kafka_sink(const std::string& url, const SinkOptions& options) {
  return kafka::make_sink(kafka::Address{url}, options);
}

void run_ends(Pipeline& pipeline, std::vector<InputEnd> inputs, const OutputEnd& output,
              FileRunOptions options) {
  if (inputs.empty()) throw UsageError("a run needs at least one input");
  options.source.keep_open |= options.source.follow || options.run.keep_open;
  options.run.keep_open = options.source.keep_open;
  options.sink.overwrite |= !pipeline.has_store();

  std::vector<End> written;
  const auto* const output_path = std::get_if<std::string>(&output);
  if (output_path != nullptr) {
    written.push_back({"output", *output_path});
    if (!options.sink.format) {
      options.sink.format =
          kafka::is_url(*output_path) ? Format::Jsonl : detail::format_by_ending(*output_path);
    }
  }
  if (const Sink* rejects = pipeline.rejects()) written.push_back({"rejects", rejects->name()});
  if (written.size() == 2) check_apart(written.front(), written.back());
  check_inputs(inputs, written);  // First, since making a source of a pipe already reads from it.

  detail::Outputs outputs{.format = options.sink.format.value_or(Format::Csv)};
  for (const End& end : written) outputs.paths.push_back(on_disk(end));
  std::vector<std::unique_ptr<Source>> sources;
  sources.reserve(inputs.size());
  for (InputEnd& input : inputs) {
    const auto* const path = std::get_if<std::string>(&input);
    if (path == nullptr) {
      sources.push_back(std::move(std::get<std::unique_ptr<Source>>(input)));
    } else if (kafka::is_url(*path)) {
      sources.push_back(kafka::make_source(address_of(*path, inputs, output), options.source));
    } else {
      sources.push_back(detail::file_source(*path, options.source, outputs));
    }
    if (path != nullptr && !options.sink.format) {
      options.sink.format = parse_format(sources.back()->syntax());
    }
  }
  const auto file = output_path != nullptr ? sink_at(*output_path, inputs, options.sink) : nullptr;
  pipeline.run(*merged_source(std::move(sources)), file ? *file : *std::get<Sink*>(output),
               options.run);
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
