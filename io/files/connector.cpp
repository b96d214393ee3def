#include "io/files/connector.hpp"

#include <fmt/format.h>

#include "io/files/file_sink.hpp"
#include "io/files/file_source.hpp"
#include "io/reading/file_names.hpp"

namespace stillwell::detail {
namespace {

std::string path_on_disk(const Endpoint& endpoint) {
  if (endpoint.location != "-") return endpoint.location;
  return endpoint.role == "input" ? "/dev/stdin" : "/dev/stdout";
}

bool are_one_file(const std::string& a, const std::string& b) {
  const auto first = File::status(a);
  const auto second = File::status(b);
  if (first && second) return first->regular && first->same_file(*second);
  return !first && !second && full_path(a) == full_path(b);
}

class FileConnector final : public Connector {
 public:
  [[nodiscard]] std::unique_ptr<Source> source(const Endpoint& input, const SourceOptions& options,
                                               const RunEndpoints& run) const override {
    Outputs outputs;
    for (const Endpoint& other : run.all) {
      if (other.role == "input") continue;
      outputs.format = run.output_format.value_or(Format::Csv);
      if (!other.location.empty()) outputs.paths.push_back(path_on_disk(other));
    }
    return make_file_source(input.location, options, outputs);
  }

  [[nodiscard]] std::unique_ptr<Sink> sink(const Endpoint& output, const SinkOptions& options,
                                           const RunEndpoints& /*run*/) const override {
    if (output.role != "rejects") return make_file_sink(output.location, options, "output");
    return make_file_sink(output.location,
                          {options.format, options.overwrite, /*guard_formulas=*/true}, "rejects");
  }

  [[nodiscard]] std::optional<Format> format(const std::string& location) const override {
    return format_from_path(location);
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
  }
};

}  // namespace

std::shared_ptr<const Connector> file_connector() { return std::make_shared<FileConnector>(); }

}  // namespace stillwell::detail
