#include "io/formats/codec.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <filesystem>

#include <fmt/format.h>

#include "stillwell/core/text.hpp"

namespace stillwell {
namespace {

using detail::unknown_name;

const std::vector<std::string>& format_names() {
  static const std::vector<std::string> names{"csv", "tsv", "jsonl"};
  return names;
}

}  // namespace

Format detail::parse_format(std::string_view name) {
  const auto found = std::ranges::find(format_names(), name);
  if (found == format_names().end()) throw UsageError(unknown_name("format", name, format_names()));
  return static_cast<Format>(found - format_names().begin());
}

namespace detail {

std::string_view format_name(Format format) {
  return format_names()[static_cast<std::size_t>(format)];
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
