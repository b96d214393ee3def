#include "io/formats/codec.hpp"

#include <algorithm>

#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

const std::vector<std::string>& format_names() {
  static const std::vector<std::string> names{"csv", "tsv", "jsonl", "parquet", "arrow"};
  return names;
}

}  // namespace

Format parse_format(std::string_view name) {
  const auto found = std::ranges::find(format_names(), name);
  if (found == format_names().end()) throw UsageError(unknown_name("format", name, format_names()));
  return static_cast<Format>(found - format_names().begin());
}

std::string_view format_name(Format format) {
  return format_names()[static_cast<std::size_t>(format)];
}

std::optional<Format> format_by_content(TextInput& input) {
  while (!input.skip_blank_lines() && !input.ended()) {
    if (!input.fill()) return std::nullopt;
  }
  return trim(input.pending()).starts_with('{') ? Format::Jsonl : Format::Csv;
}

}  // namespace stillwell::detail
