// Picks the header line and the delimiter that match the job's column names.

#include <algorithm>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include "io/formats/columns.hpp"
#include "io/formats/csv.hpp"
#include "state/format/escapes.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

constexpr std::size_t kMaxTitleLines = 50;

/// A candidate header line. `found` counts the job's columns among its names.
struct HeaderLine {
  Pending text;
  std::int64_t lines_before = 0;
  char delimiter = ',';
  std::vector<std::string> names{};
  std::size_t found = 0;

  [[nodiscard]] std::size_t width() const {
    return names.size() - static_cast<std::size_t>(std::ranges::count(names, ""));
  }
};

bool is_padded(const std::vector<std::string>& cells) {
  const auto has_gap = [](const std::string& left, const std::string& right) {
    return left.ends_with(' ') || right.starts_with(' ');
  };
  return std::ranges::adjacent_find(cells, has_gap) != cells.end();
}

std::optional<ParsedRow> split_names(const Pending& text, const CsvStyle& style,
                                     std::vector<std::string>& names) {
  std::optional<ParsedRow> row = split_row(text, style, names);
  if (style.delimiter == kWhitespace && names.size() > 1 && names.front() == "#") {
    names.erase(names.begin());
  }
  return row;
}

bool has_number(const std::vector<std::string>& cells) {
  return std::ranges::any_of(cells, [](const auto& cell) {
    return !is_missing(parse_number(cell).value_or(kMissing)) || parse_time(cell);
  });
}

class HeaderSearch {
 public:
  HeaderSearch(TextInput& input, const HeaderHints& hints) : input_(&input), hints_(&hints) {}

  /// Returns nullopt if more text is needed to decide.
  std::optional<CsvHeader> find() {
    std::vector<HeaderLine> lines;
    HeaderLine next{input_->rest()};
    const std::string_view first = next.text.text.substr(0, next.text.text.find_first_of("\r\n"));
    const bool names_delimiter = first.size() == 5 && first.starts_with("sep=");  // As in Excel.
    delimiters_ =
        names_delimiter && hints_->delimiters.size() > 1 ? first.substr(4) : hints_->delimiters;
    if (names_delimiter && !next_nonblank(next)) return std::nullopt;
    if (!hints_->column_names.empty()) return use_given_names(next);
    if (delimiters_ == std::string{kWhitespace}) {
      if (const auto line = find_aligned(next)) return use_header(*line, next);
    }
    for (bool more = true; more && lines.size() <= kMaxTitleLines; more = next_nonblank(next)) {
      const std::optional<HeaderLine> line = read(next);
      if (!line) break;
      if (line->found == hints_->wanted.size() &&
          (lines.empty() || is_below_title(*line, lines[0]))) {
        return use_header(*line, lines.empty() ? *line : lines[0]);
      }
      lines.push_back(*line);
    }
    return lines.empty() ? std::nullopt : choose_among(lines);
  }

 private:
  /// Fallback for when no line has all of the job's columns.
  std::optional<CsvHeader> choose_among(const std::vector<HeaderLine>& lines) {
    if (is_row(lines[0])) return hints_->inherited;
    if (delimiters_.size() > 1 &&
        std::ranges::count(lines, 0U, &HeaderLine::found) == std::ssize(lines)) {
      if (const auto line = find_aligned(lines[0])) return use_header(*line, lines[0]);
      if (lines.size() == 1 && !input_->ended() && split_words(lines[0]).found > 0) {
        return std::nullopt;
      }
    }
    const auto is_misspelt = [&](const std::string& name) {
      return nearest(name, lines[0].names).has_value();
    };
    if (lines[0].found > 0 || std::ranges::any_of(hints_->wanted, is_misspelt))
      return use_header(lines[0], lines[0]);
    for (const HeaderLine& line : lines) {
      if (line.found > 0 && line.width() > lines[0].width()) return use_header(line, lines[0]);
    }
    const bool has_rows =
        lines.size() > 1 && lines.back().width() == lines[lines.size() - 2].width();
    if (!input_->ended() && !has_rows && lines.size() <= kMaxTitleLines) return std::nullopt;
    return use_header(lines[0], lines[0]);
  }

  [[nodiscard]] CsvStyle style_of(const HeaderLine& line) const {
    return {.delimiter = line.delimiter, .padded = true, .quoting = hints_->quoting};
  }

  /// Advances to the next non-blank line. Returns false if there is none.
  static bool next_nonblank(HeaderLine& line) {
    const std::size_t end = line.text.text.find('\n');
    if (end == std::string_view::npos) return false;
    line.text.text.remove_prefix(end + 1);
    ++line.lines_before;
    return line.text.skip_blank_lines(line.lines_before);
  }

  /// Splits the line by the best-matching delimiter. Returns nullopt if the line is incomplete.
  [[nodiscard]] std::optional<HeaderLine> read(HeaderLine line) const {
    std::optional<HeaderLine> best;
    for (const char delimiter : delimiters_) {
      line.delimiter = delimiter;
      if (!split_names(line.text, style_of(line), line.names)) {
        if (!best) return std::nullopt;
        continue;
      }
      count_found(line);
      const auto rank = [&](const HeaderLine& it) {
        return std::tuple{it.names.size() == hints_->column_names.size(), it.found,
                          it.names.size()};
      };
      if (!best || rank(line) > rank(*best)) best = line;
    }
    return best;
  }

  void count_found(HeaderLine& line) const {
    std::vector<std::string> names = line.names;
    match_column_names(names, hints_->wanted);
    std::set<std::string> plain;
    for (const std::string& name : names) plain.insert(normalised_name(name));
    line.found = static_cast<std::size_t>(std::ranges::count_if(
        hints_->wanted, [&](const auto& name) { return plain.contains(normalised_name(name)); }));
  }

  /// Splits the line at whitespace. An incomplete line yields no names.
  [[nodiscard]] HeaderLine split_words(HeaderLine line) const {
    line.delimiter = kWhitespace;
    if (!split_names(line.text, style_of(line), line.names)) line.names.clear();
    count_found(line);
    return line;
  }

  /// Finds a whitespace-aligned header above the first numeric row. A title may mention column
  /// names, so this picks the last line with that row's cell count and the most matching names.
  [[nodiscard]] std::optional<HeaderLine> find_aligned(HeaderLine next) const {
    std::vector<HeaderLine> lines;
    for (bool more = true; more && lines.size() <= kMaxTitleLines; more = next_nonblank(next)) {
      const HeaderLine line = split_words(next);
      std::optional<HeaderLine> best;
      for (const HeaderLine& earlier : lines) {
        if (earlier.names.size() == line.names.size() &&
            earlier.found >= (best ? best->found : 1)) {
          best = earlier;
        }
      }
      if (best && line.found == 0 && has_number(line.names)) return best;
      lines.push_back(line);
    }
    return std::nullopt;
  }

  /// With configured column names, the first line is data unless it repeats exactly those names.
  std::optional<CsvHeader> use_given_names(const HeaderLine& first) {
    const std::vector<std::string>& names = hints_->column_names;
    std::optional<HeaderLine> line = read(first);
    if (!line) return std::nullopt;
    if (const HeaderLine words = split_words(first); delimiters_.size() > 1 &&
                                                     line->names.size() == 1 && names.size() > 1 &&
                                                     words.names.size() > 1) {
      line = words;
    }
    if (std::ranges::equal(line->names, names, {}, normalised_name, normalised_name)) {
      return use_header(*line, first);
    }
    input_->consume(input_->pending().size() - first.text.text.size(), first.lines_before);
    CsvHeader header{names, {.delimiter = line->delimiter, .quoting = hints_->quoting}};
    (void)split_row(first.text, header.style, line->names);
    header.style.padded = is_padded(line->names);
    return header;
  }

  /// Guards against a data row whose cells happen to be the names of missing columns.
  static bool is_below_title(const HeaderLine& line, const HeaderLine& first) {
    return line.width() > first.width() || std::ranges::none_of(line.names, [](const auto& name) {
             return !is_missing_marker(name) && parse_number(name);
           });
  }

  /// Detects a missing header: a writer does not repeat its header after its file is truncated.
  [[nodiscard]] bool is_row(const HeaderLine& line) const {
    const CsvHeader& before = hints_->inherited;
    std::vector<std::string> cells;
    return !before.names.empty() && line.found == 0 && split_row(line.text, before.style, cells) &&
           cells.size() == before.names.size() &&
           std::ranges::find_first_of(cells, before.names) == cells.end();
  }

  /// Consumes `line` as the header. `first`, if it is an earlier line, is the title. Returns
  /// nullopt if more text is needed to find the first data row.
  std::optional<CsvHeader> use_header(const HeaderLine& line, const HeaderLine& first) {
    CsvHeader header{.style = {.delimiter = line.delimiter, .quoting = hints_->quoting}};
    if (line.lines_before > first.lines_before) {
      const std::string_view text = first.text.text;
      header.title = text.substr(0, text.find_first_of("\r\n"));
    }
    const ParsedRow row =
        split_names(line.text, style_of(line), header.names).value_or(ParsedRow{});
    Pending rest{line.text.text.substr(row.bytes), line.text.ended};
    std::int64_t unit_lines = 0;
    const auto units = skip_units(rest, unit_lines, {header.names, style_of(line)}, *hints_);
    if (!units) return std::nullopt;
    header.units = *units;

    input_->consume(input_->pending().size() - line.text.text.size(), line.lines_before);
    if (!json::is_utf8(row.raw) || row.raw.find('\0') != std::string_view::npos) {
      input_->fail(fmt::format("the header {}", kNotUtf8));
    }
    if (!row.fault.empty()) input_->fail(row.fault);
    if (line.found == 0 && !hints_->wanted.empty() && has_number(header.names)) {
      throw UsageError(fmt::format(
          "{}: {}\nIts first line looks like a row. If it has no header, give --column-names",
          input_->name(), unknown_name("column", hints_->wanted.front(), header.names)));
    }
    if (header.names.size() > kMaxColumns) {
      input_->fail("the header has more than " + counted(kMaxColumns, "column"));
    }
    header.has_quotes = hints_->quoting != Quoting::None &&
                        (row.raw.starts_with('"') ||
                         row.raw.find(std::string{line.delimiter, '"'}) != std::string_view::npos);
    input_->consume(line.text.text.size() - rest.text.size(), row.lines + unit_lines);

    // The first data row, if available, shows whether to trim spaces and drop trailing delimiters.
    std::vector<std::string> written;
    std::vector<std::string> cells;
    (void)split_row(line.text, header.style, written);
    std::int64_t blank = 0;
    const bool has_row = rest.skip_blank_lines(blank) && split_row(rest, header.style, cells);
    header.style.padded = is_padded(written) && (!has_row || is_padded(cells));
    while (header.names.size() > 1 && header.names.back().empty() &&
           (!has_row || cells.size() < header.names.size() ||
            trim(cells[header.names.size() - 1]).empty())) {
      header.names.pop_back();
    }
    return header;
  }

  TextInput* input_;
  const HeaderHints* hints_;
  std::string_view delimiters_;
};

}  // namespace

std::optional<CsvHeader> find_header(TextInput& input, const HeaderHints& hints) {
  do {
    if (!input.skip_blank_lines()) continue;
    if (std::optional<CsvHeader> header = HeaderSearch{input, hints}.find()) return header;
  } while (!input.ended() && input.fill());
  return std::nullopt;
}

}  // namespace stillwell::detail
