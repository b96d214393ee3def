#include "io/reading/segment.hpp"

#include <algorithm>
#include <utility>

#include "state/format/escapes.hpp"

namespace stillwell::detail {

Segment::Segment(const RowParser& prepared, const CellTable& model, std::size_t room)
    : parser(prepared.clone()), max_rows(room) {
  for (const auto& column : model.texts) table.texts.emplace_back(column.empty() ? 0 : room);
  for (const auto& column : model.kinds) table.kinds.emplace_back(column.empty() ? 0 : room);
}

void Segment::assign(std::uint64_t at, std::string_view bytes, bool is_last) {
  offset = at;
  ends_input = is_last;
  text.clear();
  char* const room = text.reserve(bytes.size() + TextInput::kPadding);
  std::fill_n(room + bytes.size(), TextInput::kPadding, '\n');
  text.append(bytes);
}

void Segment::parse() {
  table.unescaped.clear();
  table.occurrences.clear();
  raw.clear();
  lines.clear();
  ends.clear();
  malformed.clear();

  Pending rest{text.view(), ends_input};
  std::int64_t line = 0;
  const bool is_utf8 = json::is_utf8(rest.text);
  while (rows() < max_rows && rest.skip_blank_lines(line)) {
    const std::size_t row = rows();
    std::optional<ParsedRow> parsed = parser->parse(rest, table, row);
    if (!parsed) break;
    rest.text.remove_prefix(parsed->bytes);
    const std::int64_t first_line = std::exchange(line, line + parsed->lines);
    if (parsed->is_blank) continue;
    // UTF-16 without a byte order mark can be valid UTF-8, but is full of zeros.
    if ((!is_utf8 && !json::is_utf8(parsed->raw)) ||
        (!parsed->fault.empty() && parsed->raw.find('\0') != std::string_view::npos)) {
      parsed->fault = "the row " + std::string{kNotUtf8};
    }
    if (!parsed->fault.empty()) {
      malformed.push_back({row, std::move(parsed->fault)});
      for (auto& column : table.texts) {
        if (!column.empty()) column[row] = {};
      }
    }
    raw.emplace_back(parsed->raw.data(), parsed->raw.size());
    lines.push_back(first_line);
    ends.emplace_back(text.size() - rest.text.size(), line);
  }
  stop = {text.size() - rest.text.size(), line};
}

}  // namespace stillwell::detail
