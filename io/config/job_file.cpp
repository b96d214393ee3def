#include "stillwell/io/job_file.hpp"

#include <fcntl.h>

#include <fmt/format.h>
#include <toml++/toml.h>

#include "core/os/file.hpp"
#include "io/config/stage_text.hpp"
#include "io/reading/file_names.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace {

Value to_value(const toml::node& node) {
  if (const toml::table* table = node.as_table()) {
    Value object = Value::object({});
    for (const auto& [name, child] : *table) object.set(name.str(), to_value(child));
    return object;
  }
  if (const toml::array* array = node.as_array()) {
    Value::List items;
    for (const toml::node& child : *array) items.push_back(to_value(child));
    return items;
  }
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return integer->get();
  if (const auto* number = node.as_floating_point()) return number->get();
  if (const auto* flag = node.as_boolean()) return flag->get();
  throw UsageError("no setting accepts a TOML date or time of day");
}

// JSON strings, numbers and lists are valid TOML.
void write_operator(std::string& out, const Value& description) {
  for (const auto& [name, value] : description.as_object()) {
    if (name != "steps") out += fmt::format("{} = {}\n", name, value.json());
  }
  if (description["steps"].is_null()) return;
  for (const Value& step : description["steps"].as_list()) {
    out += "\n[[stage.steps]]\n";
    write_operator(out, step);
  }
}

}  // namespace

Job parse_job(std::string_view toml, const std::string& origin, const Catalogue& catalogue) {
  Job job;
  toml::source_index line = 0;
  try {
    const toml::table document = toml::parse(toml);
    for (const auto& [name, node] : document) {
      line = name.source().begin.line;
      if (name.str() != "stage") {
        job.set(name.str(), to_value(node));
      } else if (!node.is_array_of_tables()) {
        throw UsageError("each stage is a table that starts with [[stage]]");
      }
    }
    if (const toml::array* stages = document["stage"].as_array()) {
      for (const toml::node& stage : *stages) {
        line = stage.source().begin.line;
        job.stages.push_back(detail::make_stage(to_value(stage), catalogue));
      }
    }
  } catch (const toml::parse_error& error) {
    throw UsageError(
        fmt::format("{}, line {}: {}", origin, error.source().begin.line, error.description()));
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}, line {}: {}", origin, line, error.what()));
  }
  return job;
}

Job read_job(const std::string& path, const Catalogue& catalogue) {
  constexpr std::size_t kLongest = std::size_t{16} << 20;
  if (detail::format_from_path(path)) {
    throw UsageError(path +
                     " is named like a data file, not a job file. For several inputs, repeat "
                     "--input or put the glob in quotes");
  }
  std::string text;
  try {
    const detail::File file{path, O_RDONLY};
    std::string block(std::size_t{64} << 10, '\0');
    while (const std::size_t count = file.read(block)) {
      text.append(block, 0, count);
      if (text.size() > kLongest) throw UsageError(path + " is too long to be a job file");
    }
  } catch (const IoError& error) {
    throw UsageError(fmt::format("job file: {}", error.what()));
  }
  if (text.find('\r') != std::string::npos && text.find('\n') == std::string::npos) {
    throw UsageError(path + " has lines that end in CR alone, and TOML needs LF or CRLF");
  }
  return parse_job(text, path, catalogue);
}

std::string format_job(const Job& job) {
  std::string out;
  const Value settings = job.settings();
  for (const auto& [name, value] : settings.as_object()) {
    out += fmt::format("{} = {}\n", name, value.json());
  }
  for (const Stage& stage : job.stages) {
    if (stage.op.signature().emit_mode == detail::EmitMode::Map) {
      throw UsageError(fmt::format("stage {} is a stateful map, whose code no job file can hold",
                                   detail::quote(stage.name)));
    }
    out +=
        fmt::format("{}[[stage]]\nname = {}\n", out.empty() ? "" : "\n", Value{stage.name}.json());
    if (stage.inputs.size() == 1) out += "input = " + Value{stage.inputs.front()}.json() + "\n";
    if (stage.inputs.size() > 1) out += "input = " + Value::strings(stage.inputs).json() + "\n";
    if (!stage.target.empty()) out += "target = " + Value{stage.target}.json() + "\n";
    write_operator(out, stage.op.signature().description);
  }
  return out;
}

}  // namespace stillwell
