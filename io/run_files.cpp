#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "io/codec.hpp"
#include "io/file_position.hpp"
#include "io/file_source.hpp"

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
    if (std::ranges::count(inputs, input) > 1) {
      throw UsageError(fmt::format("the input {} is given twice", *path));
    }
    for (const End& end : written) check_apart({"input", *path}, end);
  }
}

}  // namespace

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
    if (!options.sink.format) options.sink.format = detail::format_by_ending(*output_path);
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
    sources.push_back(path != nullptr ? detail::file_source(*path, options.source, outputs)
                                      : std::move(std::get<std::unique_ptr<Source>>(input)));
    if (path != nullptr && !options.sink.format) {
      options.sink.format = parse_format(sources.back()->syntax());
    }
  }
  const auto file = output_path != nullptr ? file_sink(*output_path, options.sink) : nullptr;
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
