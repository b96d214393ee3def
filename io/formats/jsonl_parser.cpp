// JSON Lines parser. Numbers keep their original text. NaN and Infinity, which Python writes, are
// read as missing values. A job addresses nested fields by a dotted path.

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>
#include <simdjson.h>

#include "io/formats/codec.hpp"
#include "io/formats/columns.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

namespace ondemand = simdjson::ondemand;
static_assert(TextInput::kPadding >= simdjson::SIMDJSON_PADDING);

constexpr int kMaxDepth = 64;
/// The number of lines sampled to infer the columns.
constexpr std::size_t kSampleLines = 1000;

/// Thrown for an invalid line, and always caught within this file.
class MalformedLine : public Error {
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

/// Reads a value in full, including nested values, because simdjson validates only what is read.
JsonCell read_json_cell(ondemand::value value, int depth) {
  if (depth > kMaxDepth) throw MalformedLine(fmt::format("is nested more than {} deep", kMaxDepth));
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
    throw MalformedLine(fmt::format("is not valid JSON: {} is not a value", quote(token)));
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

std::optional<ParsedRow> next_line(const Pending& input) {
  const std::string_view text = input.text;
  const std::size_t end = text.find('\n');
  if (end != std::string_view::npos) return ParsedRow{trim_json(text.substr(0, end)), end + 1};
  if (input.ended) return ParsedRow{trim_json(text), text.size(), 0};
  return std::nullopt;
}

class JsonlParser final : public RowParser {
 public:
  // Infers the columns. A file is scanned beyond the sample until every field that the job reads
  // has appeared. A pipe cannot be read twice, so only its first line is sampled.
  bool discover(TextInput& input, const ReadContext& context, std::vector<std::string>& names) {
    set_reads(context.reads);
    std::set<std::string, std::less<>> known;
    std::set<std::string> absent;
    for (const std::string& name : context.reads) absent.insert(normalised_name(name));
    std::size_t lines = 0;
    const auto note_field = [&](std::string_view name, const JsonCell&, bool) {
      if (known.contains(name)) return;
      if (absent.erase(normalised_name(name)) == 0 && lines >= kSampleLines) return;
      if (names.size() == kMaxColumns) {
        input.fail("there are more than " + counted(kMaxColumns, "field"));
      }
      names.push_back(*known.emplace(name).first);
    };
    while (lines < kSampleLines || !absent.empty()) {
      const auto line = input.skip_blank_lines() ? next_line(input.rest()) : std::nullopt;
      if (!line && (input.ended() || !input.fill())) break;
      if (!line) continue;
      for_each_field(line->raw, note_field);
      ++lines;
      if (!input.replayable()) break;
      input.consume(line->bytes, line->lines);
    }
    if (lines == 0 && !input.ended()) return false;
    if (input.replayable()) input.replay({});
    add_unseen(names, context, !input.replayable() || input.growing());
    return true;
  }

  /// Adds the fields that the job reads and the sample lacks, where they can still appear.
  void add_unseen(std::vector<std::string>& names, const ReadContext& context, bool more_lines) {
    match_column_names(names, context.reads);
    const std::vector<std::string> seen = names;
    expect_unseen(names, context, [&](const std::string& name) {
      const bool may_lack = more_lines || std::ranges::count(context.passes, name) > 0;
      return seen.empty() || (may_lack && !is_misspelt(name, seen, context));
    });
  }

  /// A topic's first messages may be unrepresentative, so no name is treated as a misspelling.
  void sample(std::span<const std::string_view> lines, std::span<const std::string> filled,
              const ReadContext& context, std::vector<std::string>& names) {
    set_reads(context.reads);
    std::set<std::string, std::less<>> known{names.begin(), names.end()};
    const auto add = [&](std::string_view name) {
      if (names.size() < kMaxColumns && known.emplace(name).second) names.emplace_back(name);
    };
    const auto add_field = [&](std::string_view name, const JsonCell&, bool) { add(name); };
    for (const std::string_view line : lines) for_each_field(line, add_field);
    std::ranges::for_each(filled, add);
    match_column_names(names, context.reads);
    expect_unseen(names, context, [](const std::string&) { return true; });
  }

  void prepare(const std::vector<std::string>& columns, const ReadContext& context,
               CellTable& table) override {
    set_reads(context.reads);
    plan_.every_column = context.every_column;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      table.kinds[i].resize(table.texts[i].size());
      plan_.places.emplace(columns[i], table.texts[i].empty() ? kUnread : i);
      if (table.texts[i].empty()) continue;
      plan_.kept.push_back(i);
      if (std::ranges::count(context.reads, columns[i]) > 0) {
        plan_.alike.emplace(normalised_name(columns[i]), i);
      }
    }
    for (const std::string& name : context.adds) plan_.places.emplace(name, kAdded);
    plan_.columns = columns;
  }

  [[nodiscard]] std::unique_ptr<RowParser> clone() const override {
    auto other = std::make_unique<JsonlParser>();
    other->plan_ = plan_;
    other->unseen_ = unseen_;
    return other;
  }

  std::optional<ParsedRow> parse(const Pending& input, CellTable& table, std::size_t row) override {
    std::optional<ParsedRow> line = next_line(input);
    if (!line) return line;
    if (row == 0) recent_.clear();  // Each table gets its own sightings.
    for (const std::size_t column : plan_.kept) {
      table.texts[column][row] = {};
      table.kinds[column][row] = CellKind::Null;
    }
    std::size_t position = 0;
    line->fault =
        for_each_field(line->raw, [&](std::string_view name, const JsonCell& cell, bool is_nested) {
          const auto [column, alike] = place_of(name, position++, table, row);
          if (column == kAdded) {
            throw MalformedLine("has the field " + quote(name) + ", which a stage adds");
          }
          if (column == kUnread && alike == kUnread && plan_.every_column) {
            throw MalformedLine(
                fmt::format("has the field {}, which is not among the output's columns: "
                            "those come from the first lines, unless `columns` chooses them",
                            quote(name)));
          }
          // A top-level field with the exact name wins over nested and loosely matched fields.
          const auto fill = [&](std::size_t place, bool is_fallback) {
            if (place == kUnread || (is_fallback && table.kinds[place][row] != CellKind::Null)) {
              return;
            }
            table.texts[place][row] =
                cell.borrowed ? table.unescaped.emplace_back(cell.text) : cell.text;
            table.kinds[place][row] = cell.kind;
          };
          fill(column, is_nested);
          fill(alike, true);
        });
    return line;
  }

  void note(const FieldOccurrence& occurrence) override {
    has_fields_ = true;
    std::erase(unseen_, occurrence.field);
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

  struct Place {
    std::size_t column = kUnread;
    /// A column that the job reads, whose name loosely matches the field's.
    std::size_t alike = kUnread;
  };

  struct FieldPlan {
    std::vector<std::string> columns;
    std::map<std::string, std::size_t, std::less<>> places;
    /// The columns that the job reads, by normalised name.
    std::map<std::string, std::size_t> alike;
    std::vector<std::size_t> kept;
    std::vector<std::string> reads;
    /// The `reads` that are dotted paths.
    std::vector<std::string> paths;
    bool every_column = false;
  };

  void set_reads(const std::vector<std::string>& reads) {
    plan_.paths = plan_.reads = reads;
    std::erase_if(plan_.paths,
                  [](const auto& name) { return name.find('.') == std::string::npos; });
  }

  /// Adds the unseen fields that the job reads and that may appear in later lines.
  template <class MayCome>
  void expect_unseen(std::vector<std::string>& names, const ReadContext& context,
                     const MayCome& may_come) {
    for (const std::string& name : context.reads) {
      if (std::ranges::count(names, name) == 0 && may_come(name)) {
        names.push_back(unseen_.emplace_back(name));
      }
    }
  }

  static bool is_misspelt(const std::string& name, std::vector<std::string> seen,
                          const ReadContext& context) {
    // A field that the job reads under its own name cannot be the intended one.
    std::erase_if(seen,
                  [&](const auto& field) { return std::ranges::count(context.reads, field) > 0; });
    return name.size() > 2 && nearest(name, seen).has_value();
  }

  /// Like `read_json_cell`, but also calls `on_cell` for the wanted fields nested in the value.
  template <class OnCell>
  JsonCell read_within(ondemand::value value, const std::string& path, int depth,
                       const OnCell& on_cell) {
    const std::string_view token = value.raw_json_token();
    const auto leads_there = [&](const std::string& it) { return it.starts_with(path + '.'); };
    if (!token.starts_with('{') || depth >= kMaxDepth ||
        std::ranges::none_of(plan_.paths, leads_there)) {
      return read_json_cell(value, depth);
    }
    for (ondemand::field field : value.get_object()) {
      const std::string inner = path + '.' + std::string{field.unescaped_key().value()};
      const JsonCell cell = read_within(field.value(), inner, depth + 1, on_cell);
      if (std::ranges::count(plan_.paths, inner) > 0) on_cell(inner, cell, true);
    }
    return {trim_json({token.data(), value.current_location().value()}), CellKind::Literal};
  }

  /// Calls `on_cell(name, cell, is_nested)` per field. Returns why the line is malformed, or "".
  template <class OnCell>
  std::string for_each_field(std::string_view line, const OnCell& on_cell) {
    try {
      if (!trim(line).starts_with('{')) {
        throw MalformedLine(trim(line).starts_with('[')
                                ? "is not a JSON object. `jq -c '.[]'` makes JSON Lines of an array"
                                : "is not a JSON object");
      }
      ondemand::document document =
          parser_.iterate(line.data(), line.size(), line.size() + TextInput::kPadding);
      for (auto found : document.get_object()) {
        // Converting `found` would copy the field, and the copy stalls on store forwarding.
        if (found.error() != simdjson::SUCCESS) throw simdjson::simdjson_error(found.error());
        ondemand::field& field = found.value_unsafe();
        const std::string_view name = name_of(field);
        on_cell(name,
                plan_.paths.empty() ? read_json_cell(field.value(), 1)
                                    : read_within(field.value(), std::string{name}, 1, on_cell),
                false);
      }
      if (document.current_location().error() == simdjson::SUCCESS) {
        throw MalformedLine("has more after its JSON object");
      }
      return {};
    } catch (const simdjson::simdjson_error& error) {
      return fmt::format("the line is not valid JSON: {}", error.what());
    } catch (const MalformedLine& error) {
      return fmt::format("the line {}", error.what());
    }
  }

  /// Looks up a field's column. Cached by position, since most lines repeat the same field order.
  Place place_of(std::string_view name, std::size_t position, CellTable& table, std::size_t row) {
    if (position < recent_.size() && recent_[position].first == name) {
      return recent_[position].second;
    }
    Place place;
    if (const auto exact = plan_.places.find(name); exact != plan_.places.end()) {
      place.column = exact->second;
    }
    const auto alike = plan_.alike.find(normalised_name(name));
    if (alike != plan_.alike.end() && std::ranges::count(plan_.reads, name) == 0) {
      place.alike = alike->second;
    }
    const std::string field =
        place.alike != kUnread ? plan_.columns[place.alike] : std::string{name};
    if (recent_.empty() || std::ranges::count(unseen_, field) > 0) {
      table.occurrences.push_back({row, field});
    }
    recent_.resize(std::max(recent_.size(), position + 1));
    recent_[position] = {std::string{name}, place};
    return place;
  }

  ondemand::parser parser_;
  FieldPlan plan_;
  std::vector<std::pair<std::string, Place>> recent_;
  std::vector<std::string> unseen_;
  bool has_fields_ = false;
};

}  // namespace

std::unique_ptr<RowParser> jsonl_parser() { return std::make_unique<JsonlParser>(); }

std::unique_ptr<RowParser> jsonl_parser(TextInput& input, const ReadContext& context,
                                        std::vector<std::string>& columns) {
  auto parser = std::make_unique<JsonlParser>();
  if (!parser->discover(input, context, columns)) return nullptr;
  return parser;
}

std::unique_ptr<RowParser> jsonl_parser(std::span<const std::string_view> sample,
                                        std::span<const std::string> filled,
                                        const ReadContext& context,
                                        std::vector<std::string>& columns) {
  auto parser = std::make_unique<JsonlParser>();
  parser->sample(sample, filled, context, columns);
  return parser;
}

}  // namespace stillwell::detail
