// CSV as in RFC 4180, with LF or CRLF line ends. A quote inside an unquoted cell is an ordinary
// character.

#include <algorithm>
#include <bit>
#include <cstring>

#include <fmt/format.h>

#include "io/codec.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

constexpr const char* kUnclosed = "a quote is never closed";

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
  explicit CsvParser(char delimiter) : delimiter_(delimiter) {}

  std::optional<std::vector<std::string>> discover(TextInput& input,
                                                   const Demand& /*demand*/) override {
    do {
      if (!input.skip_blank_lines()) continue;
      std::vector<std::string> names;
      std::deque<std::string> unescaped;
      const auto header =
          split(input.rest(), unescaped, [&](std::string_view name) { names.emplace_back(name); });
      if (!header) continue;
      if (!header->fault.empty()) input.fail(header->fault);
      if (header->raw.find('\0') != std::string_view::npos) {
        input.fail("the header has zero bytes; the input must be plain text in UTF-8");
      }
      if (header->lines <= 1 && header->raw.find('\r') != std::string_view::npos) {
        input.fail("the header has a lone carriage return; lines must end in LF or CRLF");
      }
      input.consume(header->bytes, header->lines);
      return names;
    } while (!input.ended() && input.fill());
    return std::nullopt;
  }

  void prepare(const std::vector<std::string>& /*columns*/, const Demand& /*demand*/,
               CellTable& /*table*/) override {}

  [[nodiscard]] std::unique_ptr<RowParser> clone() const override { return csv_parser(delimiter_); }

  std::optional<ParsedRow> parse(const Pending& input, CellTable& table, std::size_t row) override {
    const std::span<std::vector<std::string_view>> columns = table.texts;
    std::size_t count = 0;
    auto parsed = split(input, table.unescaped, [&](std::string_view cell) {
      if (count < columns.size() && !columns[count].empty()) columns[count][row] = cell;
      ++count;
    });
    const bool too_long = (parsed ? parsed->bytes : input.text.size()) > kMaxRowBytes;
    if (too_long || (parsed && !parsed->fault.empty())) {
      // A stray quote must not take the rows after it along.
      const std::size_t end = input.text.find('\n');
      if (end != std::string_view::npos && (!parsed || end + 1 < parsed->bytes)) {
        parsed = ParsedRow{without_return(input.text.substr(0, end)), end + 1, 1, kUnclosed};
      }
    }
    if (parsed && count != columns.size() && parsed->fault.empty()) {
      parsed->fault =
          fmt::format("expected {} cells, as in the header, found {}", columns.size(), count);
    }
    return parsed;
  }

 private:
  /// Gives each cell of the next row to `take`.
  template <class Take>
  std::optional<ParsedRow> split(const Pending& input, std::deque<std::string>& unescaped,
                                 const Take& take) const {
    const std::string_view text = input.text;
    const char* const end = text.data() + text.size();
    // Built in place: moving it would cost a tenth of the parse.
    std::optional<ParsedRow> parsed{std::in_place};
    ParsedRow& row = *parsed;
    const char* at = text.data();
    for (;; ++at) {
      std::optional<std::string_view> quoted;
      if (*at == '"') quoted = read_quoted(at, end, row, unescaped);
      const char* const stop = find_cell_end(at, delimiter_);
      const bool last = *stop == '\n';
      const std::string_view bare = last ? without_return({at, stop}) : std::string_view{at, stop};
      if (quoted && !trim(bare).empty()) row.fault = quote(bare) + " follows a closing quote";
      take(quoted.value_or(bare));
      at = stop;
      if (last) break;
    }
    row.raw = without_return({text.data(), at});
    row.bytes = std::min(static_cast<std::size_t>(at - text.data()) + 1, text.size());
    if (at == end) --row.lines;
    if (at == end && !input.ended) parsed.reset();
    return parsed;
  }

  /// Moves `at` from an opening quote to just past its closing one, or to the end.
  static std::string_view read_quoted(const char*& at, const char* end, ParsedRow& row,
                                      std::deque<std::string>& unescaped) {
    const char* const first = at + 1;
    const char* close = std::find(first, end, '"');
    bool doubled = false;
    for (; close != end && close[1] == '"'; close = std::find(close + 2, end, '"')) doubled = true;
    if (close == end) row.fault = kUnclosed;
    at = close == end ? end : close + 1;
    row.lines += std::count(first, close, '\n');
    const std::string_view cell{first, close};
    return doubled ? unescaped.emplace_back(undouble_quotes(cell)) : cell;
  }

  char delimiter_;
};

}  // namespace

std::unique_ptr<RowParser> csv_parser(char delimiter) {
  return std::make_unique<CsvParser>(delimiter);
}

}  // namespace stillwell::detail
