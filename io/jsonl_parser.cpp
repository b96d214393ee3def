// One JSON object to a line. Numbers are kept as their text. NaN and Infinity, which Python writes,
// are read as missing values.

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <simdjson.h>

#include "io/codec.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

namespace ondemand = simdjson::ondemand;
static_assert(TextInput::kPadding >= simdjson::SIMDJSON_PADDING);

constexpr int kMaxDepth = 64;
/// The lines whose fields make up the columns.
constexpr std::size_t kSampleLines = 1000;

/// Why a line is not a row. It does not leave this file.
class Malformed : public Error {
 public:
  using Error::Error;
};

bool is_json_number(std::string_view text) {
  const auto skip = [&](char c) {
    const bool found = text.starts_with(c);
    if (found) text.remove_prefix(1);
    return found;
  };
  const auto digits = [&] {
    const std::size_t before = text.size();
    while (!text.empty() && text.front() >= '0' && text.front() <= '9') text.remove_prefix(1);
    return text.size() < before;
  };
  skip('-');
  if (!skip('0') && !digits()) return false;
  if (skip('.') && !digits()) return false;
  if (skip('e') || skip('E')) {
    if (!skip('+')) skip('-');
    if (!digits()) return false;
  }
  return text.empty();
}

std::string_view trim_json(std::string_view text) {
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t' || text.back() == '\r')) {
    text.remove_suffix(1);
  }
  return text;
}

struct JsonCell {
  std::string_view text;
  CellKind kind;
  /// Whether the text is in the parser's own memory, which the next line overwrites.
  bool borrowed = false;
};

/// Reads a value to its end. simdjson checks only what is read, so this leaves nothing out.
JsonCell read_json_cell(ondemand::value value, int depth) {
  if (depth > kMaxDepth) throw Malformed(fmt::format("is nested more than {} deep", kMaxDepth));
  const std::string_view token = trim_json(value.raw_json_token());
  if (token.starts_with('"')) {
    if (token.find('\\') != std::string_view::npos) {
      return {value.get_string(), CellKind::Plain, true};
    }
    (void)value.get_raw_json_string().value();
    return {token.substr(1, token.size() - 2), CellKind::Plain};
  }
  if (token.starts_with('{')) {
    for (ondemand::field field : value.get_object()) {
      (void)field.unescaped_key().value();
      read_json_cell(field.value(), depth + 1);
    }
  } else if (token.starts_with('[')) {
    for (const ondemand::value item : value.get_array()) read_json_cell(item, depth + 1);
  } else if (is_json_number(token) || token == "true" || token == "false") {
    return {token, CellKind::Literal};
  } else if (token == "null" || token == "NaN" || token == "Infinity" || token == "-Infinity") {
    return {{}, CellKind::Null};
  } else {
    throw Malformed(fmt::format("is not valid JSON: {} is no value", quote(token)));
  }
  return {trim_json({token.data(), value.current_location().value()}), CellKind::Literal};
}

/// Most names have no escape, and need no copy.
std::string_view name_of(ondemand::field& field) {
  const char* const first = field.key().raw();
  const char* end = first;
  while (*end != '"' && *end != '\\') ++end;
  if (*end == '"') return {first, end};
  return field.unescaped_key().value();
}

/// The next line, or nothing if it is not whole.
std::optional<ParsedRow> next_line(const Pending& input) {
  const std::string_view text = input.text;
  const std::size_t end = text.find('\n');
  if (end != std::string_view::npos) return ParsedRow{trim_json(text.substr(0, end)), end + 1};
  if (input.ended) return ParsedRow{trim_json(text), text.size(), 0};
  return std::nullopt;
}

class JsonlParser final : public RowParser {
 public:
  // A file is read on past the sample while a field that the job needs has not shown up. A pipe
  // cannot be read twice, so there the first line must do.
  std::optional<std::vector<std::string>> discover(TextInput& input,
                                                   const Demand& demand) override {
    std::vector<std::string> names;
    const auto is_absent = [&](const std::string& name) {
      return std::ranges::count(names, name) == 0;
    };
    std::size_t lines = 0;
    while (lines < kSampleLines || std::ranges::any_of(demand.reads, is_absent)) {
      const auto line = input.skip_blank_lines() ? next_line(input.rest()) : std::nullopt;
      if (!line && (input.ended() || !input.fill())) break;
      if (!line) continue;
      for_each_field(line->raw, [&](std::string_view name, const JsonCell&) {
        const bool counts = lines < kSampleLines || std::ranges::count(demand.reads, name) > 0;
        if (counts && std::ranges::count(names, name) == 0) names.emplace_back(name);
      });
      ++lines;
      if (!input.replayable()) break;
      input.consume(line->bytes, line->lines);
    }
    if (lines == 0 && !input.ended()) return std::nullopt;
    if (input.replayable()) input.seek({});

    expect_unseen(names, demand, !input.replayable() || input.growing());
    return names;
  }

  void sample(std::span<const std::string_view> lines, std::span<const std::string> filled,
              const Demand& demand, std::vector<std::string>& names) {
    const auto add = [&](std::string_view name) {
      if (std::ranges::count(names, name) == 0) names.emplace_back(name);
    };
    for (const std::string_view line : lines) {
      for_each_field(line, [&](std::string_view name, const JsonCell&) { add(name); });
    }
    std::ranges::for_each(filled, add);
    expect_unseen(names, demand, true);
  }

  void prepare(const std::vector<std::string>& columns, const Demand& demand,
               CellTable& table) override {
    every_column_ = demand.every_column;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      table.kinds[i].resize(table.texts[i].size());
      if (table.texts[i].empty()) continue;
      places_.emplace(columns[i], i);
      kept_.push_back(i);
    }
    for (const std::string& name : demand.adds) places_.emplace(name, kAdded);
  }

  [[nodiscard]] std::unique_ptr<RowParser> clone() const override {
    auto other = std::make_unique<JsonlParser>();
    other->places_ = places_;
    other->kept_ = kept_;
    other->unseen_ = unseen_;
    other->every_column_ = every_column_;
    return other;
  }

  std::optional<ParsedRow> parse(const Pending& input, CellTable& table, std::size_t row) override {
    std::optional<ParsedRow> line = next_line(input);
    if (!line) return line;
    if (row == 0) recent_.clear();  // Each table gets its own sightings.
    for (const std::size_t column : kept_) {
      table.texts[column][row] = {};
      table.kinds[column][row] = CellKind::Null;
    }
    std::size_t position = 0;
    line->fault = for_each_field(line->raw, [&](std::string_view name, const JsonCell& cell) {
      const std::size_t column = place_of(name, position++, table, row);
      if (column == kAdded) {
        throw Malformed("has the field " + quote(name) + ", which a stage adds");
      }
      if (column == kUnread && every_column_) {
        throw Malformed(
            fmt::format("has the field {}, which is not among the output's columns: "
                        "those come from the first lines",
                        quote(name)));
      }
      if (column == kUnread) return;
      table.texts[column][row] =
          cell.borrowed ? table.unescaped.emplace_back(cell.text) : cell.text;
      table.kinds[column][row] = cell.kind;
    });
    return line;
  }

  void note(const Sighting& sighting) override {
    has_fields_ = true;
    std::erase(unseen_, sighting.field);
  }

  [[nodiscard]] std::vector<std::string> warnings() const override {
    std::vector<std::string> lines;
    for (const std::string& name : unseen_) {
      if (has_fields_) lines.push_back("no row had the field " + quote(name));
    }
    return lines;
  }

 private:
  static constexpr std::size_t kUnread = ~std::size_t{0};
  static constexpr std::size_t kAdded = kUnread - 1;

  /// Adds the fields that the job reads and that later lines may yet have.
  void expect_unseen(std::vector<std::string>& names, const Demand& demand, bool more_lines) {
    const std::vector<std::string> seen = names;
    for (const std::string& name : demand.reads) {
      if (std::ranges::count(names, name) > 0) continue;
      const bool may_lack = more_lines || std::ranges::count(demand.passes, name) > 0;
      if (seen.empty() || (may_lack && !is_misspelt(name, seen, demand))) {
        names.push_back(unseen_.emplace_back(name));
      }
    }
  }

  /// Whether a field that the job does not read has nearly that name.
  static bool is_misspelt(const std::string& name, std::vector<std::string> seen,
                          const Demand& demand) {
    std::erase_if(seen,
                  [&](const auto& field) { return std::ranges::count(demand.reads, field) > 0; });
    return name.size() > 2 && nearest(name, seen).has_value();
  }

  /// Calls `take(name, cell)` for each field. Returns why the line is malformed, or nothing.
  template <class Take>
  std::string for_each_field(std::string_view line, const Take& take) {
    try {
      if (!trim(line).starts_with('{')) throw Malformed("is not a JSON object");
      ondemand::document document =
          parser_.iterate(line.data(), line.size(), line.size() + TextInput::kPadding);
      for (auto found : document.get_object()) {
        // Converting it would copy it, which stalls on the stores that have just made it.
        if (found.error() != simdjson::SUCCESS) throw simdjson::simdjson_error(found.error());
        ondemand::field& field = found.value_unsafe();
        const std::string_view name = name_of(field);
        take(name, read_json_cell(field.value(), 1));
      }
      if (document.current_location().error() == simdjson::SUCCESS) {
        throw Malformed("has more after its JSON object");
      }
      return {};
    } catch (const simdjson::simdjson_error& error) {
      return fmt::format("the line is not valid JSON: {}", error.what());
    } catch (const Malformed& error) {
      return fmt::format("the line {}", error.what());
    }
  }

  /// Most lines have the fields of the line before, in the same order.
  std::size_t place_of(std::string_view name, std::size_t position, CellTable& table,
                       std::size_t row) {
    if (position < recent_.size() && recent_[position].first == name) {
      return recent_[position].second;
    }
    if (recent_.empty() || std::ranges::count(unseen_, name) > 0) {
      table.sightings.push_back({row, std::string{name}});
    }
    const auto found = places_.find(name);
    recent_.resize(std::max(recent_.size(), position + 1));
    recent_[position] = {std::string{name}, found == places_.end() ? kUnread : found->second};
    return recent_[position].second;
  }

  ondemand::parser parser_;
  std::map<std::string, std::size_t, std::less<>> places_;
  std::vector<std::pair<std::string, std::size_t>> recent_;
  std::vector<std::size_t> kept_;
  std::vector<std::string> unseen_;
  bool has_fields_ = false;
  bool every_column_ = false;
};

}  // namespace

std::unique_ptr<RowParser> jsonl_parser() { return std::make_unique<JsonlParser>(); }

std::unique_ptr<RowParser> jsonl_parser(std::span<const std::string_view> sample,
                                        std::span<const std::string> filled, const Demand& demand,
                                        std::vector<std::string>& columns) {
  auto parser = std::make_unique<JsonlParser>();
  parser->sample(sample, filled, demand, columns);
  return parser;
}

}  // namespace stillwell::detail
