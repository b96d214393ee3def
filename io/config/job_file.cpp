#include "stillwell/io/job_file.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include <fcntl.h>

#include <fmt/format.h>
#include <toml++/toml.h>

#include "core/os/file.hpp"
#include "io/config/run_settings.hpp"
#include "io/config/variables.hpp"
#include "io/logging/secrets.hpp"
#include "io/reading/file_names.hpp"
#include "state/job/settings.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace {

Value to_value(const toml::node& node) {
  if (const toml::table* table = node.as_table()) {
    // toml++ sorts a table by name, but the order of aggregates and of columns matters.
    std::multimap<std::pair<toml::source_index, toml::source_index>, Member> by_place;
    for (const auto& [name, child] : *table) {
      const toml::source_position place = name.source().begin;
      by_place.emplace(std::pair{place.line, place.column},
                       Member{std::string{name.str()}, to_value(child)});
    }
    Value::Object members;
    for (auto& entry : by_place) members.push_back(std::move(entry.second));
    return members;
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

Destination read_destination(const Value& settings, const std::string& folder) {
  const std::vector<std::string> known{"to", "format", "where", "columns"};
  Destination destination;
  for (const auto& [name, value] : settings.as_object()) {
    if (std::ranges::count(known, name) == 0) {
      throw UsageError("output: " + detail::unknown_name("setting", name, known));
    }
    try {
      if (name == "to") destination.to = detail::expand_variables(value.as_string(), folder);
      if (name == "where") destination.where = value.as_string();
      if (name == "columns") destination.columns = value.as_strings();
      if (name == "format") (void)detail::parse_format(destination.format = value.as_string());
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("output: {}: {}", name, error.what()));
    }
  }
  if (destination.to.empty()) {
    throw UsageError(R"(an output needs a file or a URL, such as to = "out.csv")");
  }
  return destination;
}

void read_run_setting(const detail::RunSetting& setting, const Value& value, RunSettings& run,
                      const std::string& folder) try {
  const auto expand = [&](const std::string& text) {
    if (text.empty()) throw UsageError("the text is empty");
    return detail::expand_variables(text, setting.has(detail::RunSetting::Path) ? folder : "",
                                    !setting.has(detail::RunSetting::Shown));
  };
  if (setting.expands() && value == Value::list({})) throw UsageError("the list is empty");
  setting.set(run, setting.expands() ? detail::map_texts(value, expand) : value);
  (void)run.options();
} catch (const UsageError& error) {
  throw UsageError(fmt::format("{}: {}", setting.name, error.what()));
}

void read_setting(std::string_view name, const Value& value, JobFile& file,
                  const std::string& folder) {
  if (const detail::RunSetting* const setting = detail::find_run_setting(name)) {
    read_run_setting(*setting, value, file.run, folder);
    return;
  }
  std::vector<std::string> known;
  for (const auto& setting : detail::settings()) known.emplace_back(setting.name);
  for (const auto& setting : detail::run_settings()) known.emplace_back(setting.name);
  known.insert(known.end(), {"stage", "output"});
  if (std::ranges::count(known, name) == 0) {
    throw UsageError(detail::unknown_name("setting", name, known));
  }
  file.job.set(name, value);
}

Job only_job(JobFile file, const std::string& origin) {
  for (const detail::RunSetting& setting : detail::run_settings()) {
    if (setting.get(file.run).is_null()) continue;
    throw UsageError(
        fmt::format("{} sets {}, which a Job cannot hold. Use read_job_file or parse_job_file",
                    origin, setting.name));
  }
  return std::move(file.job);
}

/// The folder that a job file's paths are relative to, or empty for the working folder.
std::string job_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  const bool is_stream = path == "/dev/stdin" || !std::filesystem::is_regular_file(path, ignored);
  if (is_stream || !path.has_parent_path()) return {};
  return std::filesystem::absolute(path.parent_path(), ignored).string();
}

}  // namespace

JobFile parse_job_file(std::string_view toml, const std::string& origin, const Catalogue& catalogue,
                       const std::string& folder) {
  JobFile file;
  Job& job = file.job;
  toml::source_index line = 0;
  try {
    const toml::table document = toml::parse(toml);
    for (const auto& [name, node] : document) {
      line = name.source().begin.line;
      if (name.str() != "stage" && name.str() != "output") {
        read_setting(name.str(), to_value(node), file, folder);
      } else if (!node.is_array_of_tables()) {
        throw UsageError(fmt::format("each {0} is a table that starts with [[{0}]]", name.str()));
      }
    }
    if (const toml::array* stages = document["stage"].as_array()) {
      for (const toml::node& stage : *stages) {
        line = stage.source().begin.line;
        job.stages.push_back(detail::read_stage(to_value(stage), catalogue, folder));
      }
    }
    if (const toml::array* outputs = document["output"].as_array()) {
      for (const toml::node& output : *outputs) {
        // A variable that is not set is reported at its own line.
        const toml::node* const to = output.at_path("to").node();
        line = (to != nullptr ? *to : output).source().begin.line;
        if (to != nullptr) (void)detail::expand_variables(to->value_or(std::string{}));
        line = output.source().begin.line;
        job.destinations.push_back(read_destination(to_value(output), folder));
      }
    }
  } catch (const toml::parse_error& error) {
    throw UsageError(
        fmt::format("{}, line {}: {}", origin, error.source().begin.line, error.description()));
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}, line {}: {}", origin, line, detail::redact(error.what())));
  }
  return file;
}

JobFile read_job_file(const std::string& path, const Catalogue& catalogue) {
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
  return parse_job_file(text, path, catalogue, job_folder(path));
}

Job parse_job(std::string_view toml, const std::string& origin, const Catalogue& catalogue,
              const std::string& folder) {
  return only_job(parse_job_file(toml, origin, catalogue, folder), origin);
}

Job read_job(const std::string& path, const Catalogue& catalogue) {
  return only_job(read_job_file(path, catalogue), path);
}

}  // namespace stillwell
