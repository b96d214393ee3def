#include "io/connect/path_connector.hpp"

#include <fmt/format.h>

#include "io/connect/path_source.hpp"
#include "io/files/file_sink.hpp"
#include "io/parts/part_sink.hpp"
#include "io/reading/file_names.hpp"
#include "state/store/location.hpp"

namespace stillwell::detail {
namespace {

std::string path_on_disk(const Endpoint& endpoint) {
  if (endpoint.location == "-") return endpoint.role == "input" ? "/dev/stdin" : "/dev/stdout";
  const bool is_written = endpoint.role == "output" || endpoint.role == "rejects";
  const bool is_url = endpoint.location.find(":/") != std::string::npos;
  return is_written && !is_url ? PartSettings{endpoint.location}.path : endpoint.location;
}

bool are_one_file(const std::string& a, const std::string& b) {
  const auto first = File::status(a);
  const auto second = File::status(b);
  if (first && second) return (first->regular || first->folder) && first->same_file(*second);
  return !first && !second && full_path(a + "/.") == full_path(b + "/.");
}

/// Whether a file or a glob could name parts of an output folder.
bool reads_parts_of(const std::string& input, const std::string& output) {
  return (part_number(input) || !File::status(input)) &&
         are_one_file(folder_of(input) + '.', output);
}

class FileConnector final : public Connector {
 public:
  [[nodiscard]] std::unique_ptr<Source> source(const Endpoint& input, const SourceOptions& options,
                                               const RunEndpoints& run) const override {
    Outputs outputs;
    bool has_rejects = false;
    for (const Endpoint& other : run.all) {
      if (other.role == "input") continue;
      has_rejects |= other.role == "rejects";
      const Format format = run.output_format.value_or(Format::Csv);
      outputs.format = is_columnar(format) ? Format::Csv : format;
      if (!other.location.empty()) outputs.paths.push_back(path_on_disk(other));
    }
    return make_path_source(input.location, options, outputs, has_rejects);
  }

  [[nodiscard]] std::unique_ptr<Sink> sink(const Endpoint& output, const SinkOptions& given,
                                           const RunEndpoints& /*run*/) const override {
    const bool is_rejects = output.role == "rejects";
    const SinkOptions options{given.format, given.overwrite, given.guard_formulas || is_rejects};
    const PartSettings settings{output.location};
    const Format kind =
        given.format ? *given.format : format(output.location).value_or(Format::Csv);
    // Python's `Path` drops a slash at the end.
    const bool is_bare = settings.path != "-" && !File::status(settings.path) &&
                         !std::filesystem::path{settings.path}.has_extension();
    const bool is_folder =
        settings.names_folder() || (is_bare && (is_columnar(kind) || settings.has_settings));
    if (is_folder && is_store_folder(settings.path)) {
      throw UsageError(
          fmt::format("{} is a store, so it cannot be the {}", settings.path, output.role));
    }
    if (!settings.path.empty() && (is_folder || is_columnar(kind))) {
      return make_part_sink(settings, is_folder, kind, options);
    }
    return make_file_sink(output.location, options, is_rejects ? "rejects" : "output");
  }

  /// A folder goes on in the format of the parts that it has.
  [[nodiscard]] std::optional<Format> format(const std::string& location) const override {
    const PartSettings settings{location};
    if (!settings.names_folder()) return format_from_path(settings.path);
    const auto parts = parts_in(settings.path);
    return format_from_path(
        parts.empty()
            ? std::filesystem::path{settings.path + '/'}.lexically_normal().parent_path().string()
            : parts.rbegin()->first);
  }

  // Inputs that overlap in other ways are found later, when their files are listed.
  void check_distinct(const Endpoint& a, const Endpoint& b) const override {
    if (b.role == "input") {
      if (a.location == b.location) throw UsageError("the input " + a.location + " is given twice");
      return;
    }
    const bool share_stdout = a.role != "input" && a.location == "-" && b.location == "-";
    if (share_stdout || are_one_file(path_on_disk(a), path_on_disk(b))) {
      throw UsageError(fmt::format("the {} {} and the {} {} are the same file", a.role, a.location,
                                   b.role, b.location));
    }
    if (a.role == "input" && reads_parts_of(a.location, path_on_disk(b))) {
      throw UsageError(fmt::format("the input {} is in the {} folder {}. Name another folder",
                                   a.location, b.role, b.location));
    }
  }
};

}  // namespace

std::shared_ptr<const Connector> file_connector() { return std::make_shared<FileConnector>(); }

}  // namespace stillwell::detail
