#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include <fmt/format.h>

#include "io/formats/csv.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

constexpr const char* kUnclosed =
    "a quote is never closed. If quotes are plain text here, give --quoting none";
constexpr const char* kAmbiguousQuote =
    "a quoted cell spans lines that look like separate rows. Give --quoting none if they are rows, "
    "or --quoting standard if they are one row";

/// The next `delimiter` or line feed, found eight bytes at a time. The padding ends the search.
const char* find_cell_end(const char* at, char delimiter) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  const auto zero_bytes = [](std::uint64_t x) { return (x - kOnes) & ~x & (kOnes << 7); };
  const std::uint64_t delimiters = kOnes * static_cast<unsigned char>(delimiter);
  for (;; at += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, at, sizeof word);
    const std::uint64_t hits = zero_bytes(word ^ delimiters) | zero_bytes(word ^ (kOnes * '\n'));
    if (hits != 0) return at + (std::countr_zero(hits) / 8);
  }
}

/// A bit for each of the next 64 bytes that is `delimiter`, a line feed or a quote.
std::uint64_t find_separators(const char* at, char delimiter) {
  std::array<std::uint8_t, 64> hits;
  for (std::size_t i = 0; i < hits.size(); ++i) {
    hits[i] =
        static_cast<std::uint8_t>(static_cast<int>(at[i] == delimiter) |
                                  static_cast<int>(at[i] == '\n') | static_cast<int>(at[i] == '"'));
  }
  std::uint64_t bits = 0;
  for (int shift = 0;
       const std::uint64_t word : std::bit_cast<std::array<std::uint64_t, 8>>(hits)) {
    bits |= (word * 0x0102040810204080) >> 56 << shift;  // Gathers each byte's lowest bit.
    shift += 8;
  }
  return bits;
}

bool is_space_or_tab(char c) { return c == ' ' || c == '\t'; }

const char* skip_spaces_and_tabs(const char* at) {
  while (is_space_or_tab(*at)) ++at;
  return at;
}

/// `find_cell_end` for whitespace-separated cells. Returns the last whitespace byte after the cell,
/// or the line feed if no cell follows.
const char* find_word_end(const char* at) {
  while (!is_space_or_tab(*at) && *at != '\n') ++at;
  at = skip_spaces_and_tabs(at);
  if (*at == '\r' && at[1] == '\n') ++at;
  return *at == '\n' ? at : at - 1;
}

std::string_view without_return(std::string_view text) {
  return text.ends_with('\r') ? text.substr(0, text.size() - 1) : text;
}

std::string undouble_quotes(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); i += text[i] == '"' ? 2 : 1) plain += text[i];
  return plain;
}

class CsvParser final : public RowParser {
 public:
  explicit CsvParser(const CsvStyle& style) : style_(style) {}

  [[nodiscard]] std::unique_ptr<RowParser> clone() const override { return csv_parser(style_); }

  std::optional<ParsedRow> parse(const Pending& input, CellTable& table, std::size_t row) override {
    const std::span<std::vector<std::string_view>> columns = table.texts;
    std::size_t count = 0;
    auto parsed = split(input, columns.size(), table.unescaped, [&](std::string_view cell) {
      if (count < columns.size() && !columns[count].empty()) columns[count][row] = cell;
      ++count;
    });
    const bool too_long = (parsed ? parsed->bytes : input.text.size()) > kMaxRowBytes;
    if (too_long || (parsed && !parsed->fault.empty() && parsed->fault != kAmbiguousQuote)) {
      // Reject only the first line, so that a stray quote does not swallow the following rows.
      const std::size_t end = input.text.find('\n');
      if (end != std::string_view::npos && (!parsed || end + 1 < parsed->bytes)) {
        parsed = ParsedRow{without_return(input.text.substr(0, end)), end + 1, 1, kUnclosed};
      }
    }
    if (!parsed || !parsed->fault.empty()) return parsed;
    const auto is_filler = [&](char c) { return c == style_.delimiter || is_space_or_tab(c); };
    parsed->is_blank = style_.skips_empty && std::ranges::all_of(parsed->raw, is_filler);
    if (count != columns.size()) fit(*parsed, count, columns.size());
    return parsed;
  }

  void parse_regular(std::string_view text, CellTable& table, std::vector<std::string_view>& raw,
                     std::size_t most) override {
    const char delimiter = style_.delimiter;
    if (delimiter == kWhitespace || style_.padded) return;
    const std::span<std::vector<std::string_view>> columns = table.texts;
    const char* const end = text.data() + std::min(text.size(), kMaxRowBytes);
    const char* at = text.data();
    const char* block = at;
    std::uint64_t bits = find_separators(block, delimiter);
    // A row that starts with a filler may be blank.
    for (std::size_t row = raw.size();
         row < most && static_cast<unsigned char>(*at) > ' ' && *at != delimiter; ++row) {
      const char* const start = at;
      for (std::vector<std::string_view>& column : columns) {
        while (bits == 0) bits = find_separators(block += 64, delimiter);
        const char* const stop = block + std::countr_zero(bits);
        bits &= bits - 1;
        const bool last = &column == &columns.back();
        if (*stop != (last ? '\n' : delimiter) || stop >= end) return;
        if (!column.empty())
          column[row] = last ? without_return({at, stop}) : std::string_view{at, stop};
        at = stop + 1;
      }
      const std::string_view line = without_return({start, at - 1});
      raw.emplace_back(line.data(), line.size());
    }
  }

  /// Calls `on_cell` for each cell of the next row. Cells past `width` come from extra delimiters.
  template <class OnCell>
  std::optional<ParsedRow> split(const Pending& input, std::size_t width,
                                 std::deque<std::string>& unescaped, const OnCell& on_cell) const {
    if (style_.delimiter == kWhitespace) [[unlikely]] {
      return split_by<true>(input, width, unescaped, on_cell);
    }
    return split_by<false>(input, width, unescaped, on_cell);
  }

 private:
  template <bool kWords, class OnCell>
  std::optional<ParsedRow> split_by(const Pending& input, std::size_t width,
                                    std::deque<std::string>& unescaped,
                                    const OnCell& on_cell) const {
    const std::string_view text = input.text;
    const char* const end = text.data() + text.size();
    // Built in place: moving it would cost a tenth of the parse.
    std::optional<ParsedRow> parsed{std::in_place};
    ParsedRow& row = *parsed;
    const char* at = kWords ? skip_spaces_and_tabs(text.data()) : text.data();
    std::size_t cells = 1;
    for (;; ++at, ++cells) {
      std::optional<std::string_view> quoted;
      while (style_.padded && *at == ' ') ++at;
      if (*at == '"' && style_.quoting != Quoting::None) {
        quoted = read_quoted(at, end, row, unescaped);
      }
      const char* const stop = kWords ? find_word_end(at) : find_cell_end(at, style_.delimiter);
      const bool last = *stop == '\n';
      const std::string_view bare = last ? without_return({at, stop}) : std::string_view{at, stop};
      if (quoted && !trim(bare).empty()) {
        row.fault = quote(bare) +
                    " follows a closing quote. If quotes are plain text here, give --quoting none";
      }
      on_cell(quoted.value_or(kWords || style_.padded ? trim(bare) : bare));
      at = stop;
      if (last) break;
    }
    row.raw = without_return({text.data(), at});
    row.bytes = std::min(static_cast<std::size_t>(at - text.data()) + 1, text.size());
    if (row.lines > 1 && row.fault.empty() && could_be_rows(row.raw, std::min(cells, width))) {
      row.fault = kAmbiguousQuote;
    }
    if (at == end) --row.lines;
    if (at == end && !input.ended) parsed.reset();
    return parsed;
  }

  /// Whether the first and last lines of a multi-line row each have a full row's cells. Two stray
  /// quotes produce this pattern, whereas a real multi-line cell seldom does.
  [[nodiscard]] bool could_be_rows(std::string_view raw, std::size_t cells) const {
    const auto is_delimiter = [&](char c) {
      return style_.delimiter == kWhitespace ? is_space_or_tab(c) : c == style_.delimiter;
    };
    const auto is_full = [&](std::string_view line) {
      return static_cast<std::size_t>(std::ranges::count_if(line, is_delimiter)) + 1 >= cells;
    };
    return style_.quoting == Quoting::Presumed && cells > 1 &&
           is_full(raw.substr(0, raw.find('\n'))) && is_full(raw.substr(raw.rfind('\n')));
  }

  /// Drops extra trailing delimiters, or marks the row malformed if the cell count is still wrong.
  void fit(ParsedRow& row, std::size_t count, std::size_t columns) const {
    std::string_view raw = row.raw;
    std::size_t left = count;
    for (; left > columns; --left) {
      const std::size_t last = raw.find_last_not_of(' ');
      if (last == std::string_view::npos || raw[last] != style_.delimiter) break;
      raw = raw.substr(0, last);
    }
    if (left == columns) {
      row.raw = raw;
    } else {
      row.fault = fmt::format("expected {} cells, as in the header, found {}", columns, count);
    }
  }

  static const char* find_quote(const char* from, const char* end) {
    const std::string_view text{from, end};
    return from + std::min(text.find('"'), text.size());
  }

  /// Moves `at` from an opening quote to just past its closing one, or to the end.
  static std::string_view read_quoted(const char*& at, const char* end, ParsedRow& row,
                                      std::deque<std::string>& unescaped) {
    const char* const first = at + 1;
    const char* close = find_quote(first, end);
    bool doubled = false;
    for (; close != end && close[1] == '"'; close = find_quote(close + 2, end)) doubled = true;
    if (close == end) row.fault = kUnclosed;
    at = close == end ? end : close + 1;
    row.lines += std::count(first, close, '\n');
    const std::string_view cell{first, close};
    return doubled ? unescaped.emplace_back(undouble_quotes(cell)) : cell;
  }

  CsvStyle style_;
};

}  // namespace

std::unique_ptr<RowParser> csv_parser(const CsvStyle& style) {
  return std::make_unique<CsvParser>(style);
}

std::optional<ParsedRow> split_row(const Pending& input, const CsvStyle& style,
                                   std::vector<std::string>& cells) {
  std::deque<std::string> unescaped;
  cells.clear();
  return CsvParser{style}.split(input, kMaxColumns + 1, unescaped, [&](std::string_view cell) {
    if (cells.size() <= kMaxColumns) cells.emplace_back(cell);
  });
}

}  // namespace stillwell::detail
