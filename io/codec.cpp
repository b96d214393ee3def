#include "io/codec.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>

#include <fmt/format.h>

#include "io/rotation.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace {

using detail::unknown_name;

const std::vector<std::string>& format_names() {
  static const std::vector<std::string> names{"csv", "tsv", "jsonl"};
  return names;
}

}  // namespace

Format parse_format(std::string_view name) {
  const auto found = std::ranges::find(format_names(), name);
  if (found == format_names().end()) throw UsageError(unknown_name("format", name, format_names()));
  return static_cast<Format>(found - format_names().begin());
}

namespace detail {

void refuse_url(const std::string& path) {
  const std::size_t end = path.find_first_of(":/");
  if (end == 0 || end == std::string::npos || path.compare(end, 3, "://") != 0) return;
  // Only the scheme is shown: the rest may hold a password.
  throw UsageError(
      fmt::format("there is no input or output for {}://; give a path, or a kafka:// URL",
                  path.substr(0, end)));
}

std::string_view format_name(Format format) {
  return format_names()[static_cast<std::size_t>(format)];
}

std::optional<std::string> unpacked_name(const std::string& path) {
  for (const std::string_view ending : {".gz", ".GZ", ".zst", ".zstd"}) {
    if (path.ends_with(ending)) return path.substr(0, path.size() - ending.size());
  }
  return std::nullopt;
}

std::optional<Format> format_of_ending(std::string ending, const std::string& path) {
  constexpr std::array<std::string_view, 8> kNotText{".bz2",   ".xz",      ".zip", ".parquet",
                                                     ".arrow", ".feather", ".xls", ".xlsx"};
  // A rotated file may end in `.csv-20260101`.
  if (const std::size_t dash = ending.find_first_of("-_");
      dash != std::string::npos && is_rotation_suffix(std::string_view{ending}.substr(dash))) {
    ending.resize(dash);
  }
  for (char& c : ending) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (ending == ".csv") return Format::Csv;
  if (ending == ".tsv") return Format::Tsv;
  if (ending == ".jsonl" || ending == ".ndjson" || ending == ".json") return Format::Jsonl;
  if (std::ranges::count(kNotText, ending) > 0) {
    throw UsageError(
        fmt::format("{}: a file must be CSV, TSV or JSON Lines, plain or in gzip or zstd, not {}",
                    path, ending));
  }
  return std::nullopt;
}

std::optional<Format> format_by_ending(const std::string& path) {
  // Endings that say nothing are passed over, as in the rotated file `in.csv.1`.
  for (auto name = std::filesystem::path{path}.filename(); name.has_extension();
       name = name.stem()) {
    if (const auto format = format_of_ending(name.extension(), path)) return format;
  }
  return std::nullopt;
}

std::optional<Format> format_by_content(TextInput& input) {
  while (!input.skip_blank_lines() && !input.ended()) {
    if (!input.fill()) return std::nullopt;
  }
  return trim(input.pending()).starts_with('{') ? Format::Jsonl : Format::Csv;
}

std::unique_ptr<RowWriter> make_writer(Format format, bool guards_formulas, const Layout& layout) {
  if (format == Format::Jsonl) return jsonl_writer(layout);
  return csv_writer(format == Format::Tsv ? '\t' : ',', guards_formulas, layout);
}

}  // namespace detail
}  // namespace stillwell
