#include "io/segment.hpp"

#include <algorithm>
#include <utility>

namespace stillwell::detail {

Segment::Segment(const RowParser& prepared, const CellTable& model, std::size_t room)
    : parser(prepared.clone()), most_rows(room) {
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
  table.sightings.clear();
  raw.clear();
  lines.clear();
  ends.clear();
  malformed.clear();

  Pending rest{text.view(), ends_input};
  std::int64_t line = 0;
  for (std::size_t row = 0; row < most_rows && rest.skip_blank_lines(line); ++row) {
    std::optional<ParsedRow> parsed = parser->parse(rest, table, row);
    if (!parsed) break;
    if (!parsed->fault.empty()) {
      malformed.push_back({row, std::move(parsed->fault)});
      for (auto& column : table.texts) {
        if (!column.empty()) column[row] = {};
      }
    }
    raw.emplace_back(parsed->raw.data(), parsed->raw.size());
    lines.push_back(line);
    rest.text.remove_prefix(parsed->bytes);
    line += parsed->lines;
    ends.emplace_back(text.size() - rest.text.size(), line);
  }
  stop = {text.size() - rest.text.size(), line};
}

}  // namespace stillwell::detail
