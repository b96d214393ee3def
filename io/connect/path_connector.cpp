#include "io/connect/path_connector.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "io/columnar/dataset.hpp"
#include "io/connect/path_source.hpp"
#include "io/files/file_sink.hpp"
#include "io/formats/codec.hpp"
#include "io/parts/part_sink.hpp"
#include "io/parts/position.hpp"
#include "io/reading/file_names.hpp"
#include "state/store/location.hpp"

namespace stillwell::detail {
namespace {

bool is_url(const std::string& location) { return location.find(":/") != std::string::npos; }

std::string path_on_disk(const Endpoint& endpoint) {
  if (endpoint.location == "-") return endpoint.role == "input" ? "/dev/stdin" : "/dev/stdout";
  const bool is_written = endpoint.role == "output" || endpoint.role == "rejects";
  return is_written && !is_url(endpoint.location) ? PartSettings{endpoint.location}.path
                                                  : endpoint.location;
}

bool are_one_file(const std::string& a, const std::string& b) {
  const auto first = File::status(a);
  const auto second = File::status(b);
  if (first && second) return (first->regular || first->folder) && first->same_file(*second);
  return !first && !second && full_folder_path(a) == full_folder_path(b);
}

/// Whether a file, or a glob within one folder, could name parts of an output folder. An input that
/// spans folders is allowed, and leaves out the parts that the job has written.
bool reads_parts_of(const std::string& input, const std::string& output) {
  return (part_number(input) || !File::status(input)) &&
         are_one_file(folder_of(input) + '.', output);
}

/// Whether an output is below an input's folder, or the fixed part of its glob.
bool is_below(const std::string& input, const std::string& output) {
  if (input.empty() || is_url(input)) return false;
  const std::size_t wildcard = input.find_first_of("*?[");
  const bool is_glob = wildcard != std::string::npos && !File::status(input);
  const std::string root = is_glob ? folder_of(input.substr(0, wildcard)) + '.' : input;
  return full_path(output).starts_with(full_folder_path(root));
}

bool is_folder_output(const PartSettings& settings, Format format) {
  // Python's `Path` drops a slash at the end.
  const bool is_bare = settings.path != "-" && !File::status(settings.path) &&
                       !std::filesystem::path{settings.path}.has_extension();
  return settings.names_folder() || (is_bare && (is_columnar(format) || settings.has_settings));
}

class FileConnector final : public Connector {
 public:
  explicit FileConnector(Positions positions) : positions_(std::move(positions)) {}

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
    return make_path_source(input.location, options, outputs, has_rejects, positions_);
  }

  [[nodiscard]] std::unique_ptr<Sink> sink(const Endpoint& output, const SinkOptions& given,
                                           const RunEndpoints& run) const override {
    const bool is_rejects = output.role == "rejects";
    const SinkOptions options{given.format, given.overwrite, given.guard_formulas || is_rejects};
    PartSettings settings{output.location};
    // The rejects are made before the run, whose inputs they therefore do not know.
    settings.is_in_input =
        is_rejects || std::ranges::any_of(run.all, [&](const Endpoint& other) {
          return other.role == "input" && is_below(other.location, settings.path);
        });
    const Format kind =
        given.format ? *given.format : format(output.location).value_or(Format::Csv);
    const bool is_folder = is_folder_output(settings, kind);
    if (is_folder && is_store_folder(settings.path)) {
      throw UsageError(
          fmt::format("{} is a store, so it cannot be the {}", settings.path, output.role));
    }
    if (!settings.path.empty() && (is_folder || is_columnar(kind))) {
      return make_part_sink(settings, is_folder, kind, options);
    }
    return make_file_sink(output.location, options, is_rejects ? "rejects" : "output");
  }

  /// A folder goes on in the format of the parts that it has, or had.
  [[nodiscard]] std::optional<Format> format(const std::string& location) const override {
    const PartSettings settings{location};
    if (!settings.names_folder()) return format_from_path(settings.path);
    const auto parts = parts_in(settings.path);
    if (!parts.empty()) return format_from_path(parts.rbegin()->first);
    const auto known =
        positions_.all().find(part_position_name({settings.path, true, Format::Csv}));
    if (known != positions_.all().end() && !known->second["format"].is_null()) {
      return parse_format(known->second["format"].as_string());
    }
    return format_from_path(
        std::filesystem::path{settings.path + '/'}.lexically_normal().parent_path());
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

 private:
  Positions positions_;
};

}  // namespace

std::shared_ptr<const Connector> file_connector(Positions positions) {
  return std::make_shared<FileConnector>(std::move(positions));
}

bool is_written_in_parts(const std::string& location, std::optional<Format> format) {
  const Format kind = format ? *format : file_connector()->format(location).value_or(Format::Csv);
  return is_columnar(kind) || is_folder_output(PartSettings{location}, kind);
}

}  // namespace stillwell::detail
