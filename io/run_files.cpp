#include <filesystem>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include "io/codec.hpp"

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
  std::error_code ignored;
  const auto resolve = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  };
  return !first && !second && resolve(a) == resolve(b);
}

void check_apart(const End& a, const End& b) {
  const auto on_disk = [](const End& end) -> std::string {
    if (end.path != "-") return end.path;
    return end.role == "input" ? "/dev/stdin" : "/dev/stdout";
  };
  const bool share_stdout = a.role != "input" && a.path == "-" && b.path == "-";
  if (share_stdout || are_one_file(on_disk(a), on_disk(b))) {
    throw UsageError(
        fmt::format("the {} {} and the {} {} are the same file", a.role, a.path, b.role, b.path));
  }
}

}  // namespace

void run_files(Pipeline& pipeline, const std::string& input, const std::string& output,
               FileRunOptions options) {
  const std::unique_ptr<Source> source = file_source(input, options.source);
  check_apart({"input", input}, {"output", output});
  if (const Sink* rejects = pipeline.rejects()) {
    check_apart({"input", input}, {"rejects", rejects->name()});
    check_apart({"output", output}, {"rejects", rejects->name()});
  }
  if (!options.sink.format) {
    options.sink.format = detail::format_by_ending(output).value_or(parse_format(source->syntax()));
  }
  options.sink.overwrite |= !pipeline.has_store();
  pipeline.run(*source, *file_sink(output, options.sink), options.run);
}

}  // namespace stillwell
