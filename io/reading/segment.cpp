#include "io/reading/segment.hpp"

#include <algorithm>
#include <utility>

#include "state/format/escapes.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {

Segment::Segment(const RowParser& prepared, const CellTable& model, std::size_t room)
    : parser(prepared.clone()), max_rows(room) {
  const auto allocate = [&](const auto& from, auto& to) {
    for (const auto& column : from) to.emplace_back(column.empty() ? 0 : room);
  };
  allocate(model.texts, table.texts);
  allocate(model.kinds, table.kinds);
  allocate(model.numbers, table.numbers);
  allocate(model.times, table.times);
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
  for (;;) {
    if (is_utf8) take_regular_rows(rest, line);
    if (rows() == max_rows || !rest.skip_blank_lines(line)) break;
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
  parse_cells();
}

void Segment::take_regular_rows(Pending& rest, std::int64_t& line) {
  const std::size_t first = rows();
  parser->parse_regular(rest.text, table, raw, max_rows);
  if (rows() == first) return;
  lines.resize(rows());
  ends.resize(rows());
  const char* const start = text.view().data();
  for (std::size_t row = first; row < rows(); ++row) {
    const char* const end = raw[row].data() + raw[row].size();
    lines[row] = line++;
    ends[row] = {static_cast<std::uint64_t>(end - start + (*end == '\r' ? 2 : 1)), line};
  }
  rest.text = text.view().substr(ends.back().offset);
}

void Segment::parse_cells() {
  for (std::size_t i = 0; i < table.numbers.size(); ++i) {
    if (table.numbers[i].empty()) continue;
    const std::span texts = std::span{table.texts[i]}.first(rows());
    std::ranges::transform(texts, table.numbers[i].begin(), parse_decimal);
    for (std::size_t row = 0; row < rows() && !table.times[i].empty(); ++row) {
      table.times[i][row] =
          is_missing(table.numbers[i][row]) ? parse_time(texts[row]).value_or(kNoTime) : kNoTime;
    }
  }
}

}  // namespace stillwell::detail
