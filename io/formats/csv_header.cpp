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

constexpr std::size_t kMostTitleLines = 50;

/// A line, read as a header.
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

  /// Nothing if the text so far does not settle it.
  std::optional<CsvHeader> look() {
    std::vector<HeaderLine> lines;
    HeaderLine next{input_->rest()};
    const std::string_view first = next.text.text.substr(0, next.text.text.find_first_of("\r\n"));
    const bool names_delimiter = first.size() == 5 && first.starts_with("sep=");  // As for Excel.
    delimiters_ =
        names_delimiter && hints_->delimiters.size() > 1 ? first.substr(4) : hints_->delimiters;
    if (names_delimiter && !step(next)) return std::nullopt;
    if (!hints_->column_names.empty()) return take_given_names(next);
    if (delimiters_ == std::string{kWhitespace}) {
      if (const auto line = find_aligned(next)) return take(*line, above(*line, next));
    }
    for (bool more = true; more && lines.size() <= kMostTitleLines; more = step(next)) {
      const std::optional<HeaderLine> line = read(next);
      if (!line) break;
      if (line->found == hints_->wanted.size() &&
          (lines.empty() || is_below_title(*line, lines[0]))) {
        return take(*line, lines);
      }
      lines.push_back(*line);
    }
    return lines.empty() ? std::nullopt : choose_among(lines);
  }

 private:
  /// For when no line has all of the job's columns.
  std::optional<CsvHeader> choose_among(const std::vector<HeaderLine>& lines) {
    if (is_row(lines[0])) return hints_->inherited;
    if (delimiters_.size() > 1 &&
        std::ranges::count(lines, 0U, &HeaderLine::found) == std::ssize(lines)) {
      if (const auto line = find_aligned(lines[0])) return take(*line, above(*line, lines[0]));
      if (lines.size() == 1 && !input_->ended() && count_words(lines[0]).found > 0) {
        return std::nullopt;
      }
    }
    if (lines[0].found > 0 || is_misspelt(lines[0])) return take(lines[0], {});
    for (const HeaderLine& line : lines) {
      if (line.found > 0 && line.width() > lines[0].width()) return take(line, lines);
    }
    const bool has_rows =
        lines.size() > 1 && lines.back().width() == lines[lines.size() - 2].width();
    if (!input_->ended() && !has_rows && lines.size() <= kMostTitleLines) return std::nullopt;
    return take(lines[0], {});
  }

  [[nodiscard]] CsvStyle style_of(const HeaderLine& line) const {
    return {.delimiter = line.delimiter, .padded = true, .quoting = hints_->quoting};
  }

  /// On to the next line that is not blank, if there is one.
  static bool step(HeaderLine& line) {
    const std::size_t end = line.text.text.find('\n');
    if (end == std::string_view::npos) return false;
    line.text.text.remove_prefix(end + 1);
    ++line.lines_before;
    return line.text.skip_blank_lines(line.lines_before);
  }

  /// By the delimiter that suits it best. Nothing if it is not whole.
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
    respell(names, hints_->wanted);
    std::set<std::string> plain;
    for (const std::string& name : names) plain.insert(plain_name(name));
    line.found = static_cast<std::size_t>(std::ranges::count_if(
        hints_->wanted, [&](const std::string& name) { return plain.contains(plain_name(name)); }));
  }

  /// The line, as cells that whitespace parts. It has none if it is not whole.
  [[nodiscard]] HeaderLine count_words(HeaderLine line) const {
    line.delimiter = kWhitespace;
    if (!split_names(line.text, style_of(line), line.names)) line.names.clear();
    count_found(line);
    return line;
  }

  /// A header of aligned columns. A title may have the columns' names among its words, so this is
  /// the last line above the first row of numbers that has the most of them, and as many cells.
  [[nodiscard]] std::optional<HeaderLine> find_aligned(HeaderLine next) const {
    std::vector<HeaderLine> lines;
    for (bool more = true; more && lines.size() <= kMostTitleLines; more = step(next)) {
      const HeaderLine line = count_words(next);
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

  static std::vector<HeaderLine> above(const HeaderLine& line, const HeaderLine& first) {
    return line.lines_before > first.lines_before ? std::vector{first} : std::vector<HeaderLine>{};
  }

  /// The first line is a row, unless it has just those names.
  std::optional<CsvHeader> take_given_names(const HeaderLine& first) {
    const std::vector<std::string>& names = hints_->column_names;
    std::optional<HeaderLine> line = read(first);
    if (!line) return std::nullopt;
    if (const HeaderLine words = count_words(first); delimiters_.size() > 1 &&
                                                     line->names.size() == 1 && names.size() > 1 &&
                                                     words.names.size() > 1) {
      line = words;
    }
    if (std::ranges::equal(line->names, names, {}, plain_name, plain_name)) {
      return take(*line, {});
    }
    input_->consume(input_->pending().size() - first.text.text.size(), first.lines_before);
    CsvHeader header{names, {.delimiter = line->delimiter, .quoting = hints_->quoting}};
    (void)split_row(first.text, header.style, line->names);
    header.style.padded = is_padded(line->names);
    return header;
  }

  /// A row of a file that lacks the columns might have their names as its cells.
  static bool is_below_title(const HeaderLine& line, const HeaderLine& first) {
    return line.width() > first.width() || std::ranges::none_of(line.names, [](const auto& name) {
             return !spells_missing(name) && parse_number(name);
           });
  }

  /// A writer whose file was cut under it does not know that it should repeat its header.
  [[nodiscard]] bool is_row(const HeaderLine& line) const {
    const CsvHeader& before = hints_->inherited;
    std::vector<std::string> cells;
    return !before.names.empty() && line.found == 0 && split_row(line.text, before.style, cells) &&
           cells.size() == before.names.size() &&
           std::ranges::find_first_of(cells, before.names) == cells.end();
  }

  [[nodiscard]] bool is_misspelt(const HeaderLine& line) const {
    return std::ranges::any_of(hints_->wanted, [&](const std::string& name) {
      return nearest(name, line.names).has_value();
    });
  }

  /// Nothing if the rows below the line do not show yet where the data starts.
  std::optional<CsvHeader> take(const HeaderLine& line, const std::vector<HeaderLine>& above) {
    CsvHeader header{.style = {.delimiter = line.delimiter, .quoting = hints_->quoting}};
    if (!above.empty()) {
      const std::string_view text = above[0].text.text;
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

    // The first row, if it is at hand, shows what the header's spaces and last delimiters mean.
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
    if (std::optional<CsvHeader> header = HeaderSearch{input, hints}.look()) return header;
  } while (!input.ended() && input.fill());
  return std::nullopt;
}

}  // namespace stillwell::detail
