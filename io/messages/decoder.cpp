#include "io/messages/decoder.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "state/format/escapes.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {

void MessageDecoder::clear() {
  messages_.clear();
  text_.clear();
  kept_.clear();
  keys_.clear();
  values_.clear();
  numbers_.clear();
  origins_.clear();
  faults_.clear();
}

bool MessageDecoder::is_full() const {
  return size() == kMaxRows || text_.size() >= std::size_t{4} << 20;
}

void MessageDecoder::add(const Message& message) {
  const std::string_view payload = message.payload;
  if (!message.fault.empty()) faults_[size()] = message.fault;
  messages_.push_back({text_.size(), payload.size()});
  char* const line = text_.reserve(payload.size() + 1);
  text_.append(payload);
  std::replace(line, line + payload.size(), '\n', ' ');
  text_.append('\n');
  keys_.push_back(kept_.keep(message.key));
  for (const std::optional<std::string_view>& value : message.attributes) {
    values_.push_back(value ? std::optional{kept_.keep(*value)} : std::nullopt);
  }
  numbers_.push_back(message.number);
  origins_.push_back(message.origin);
}

std::string_view MessageDecoder::line_of(const Entry& entry) const {
  return text_.view().substr(entry.begin, entry.size + 1);
}

std::size_t MessageDecoder::index_of(const std::string& column) const {
  return static_cast<std::size_t>(std::ranges::find(columns_, column) - columns_.begin());
}

const std::vector<std::string>& MessageDecoder::start(std::vector<std::string> known,
                                                      const ReadContext& context) {
  (void)text_.reserve(TextInput::kPadding);
  std::vector<std::string_view> sample;
  for (const Entry& entry : known.empty() ? messages_ : std::span<const Entry>{}) {
    sample.push_back(line_of(entry));
  }
  columns_ = std::move(known);
  const std::size_t known_count = columns_.size();
  std::vector<std::string> own;
  for (const Attribute& attribute : attributes_) {
    if (std::ranges::count(context.adds, attribute.column) > 0) {
      throw UsageError(
          fmt::format("{}: a stage adds the column {}", source_, quote(attribute.column)));
    }
    own.push_back(attribute.column);
  }
  parser_ = jsonl_parser(sample, own, context, columns_);
  if (context.unseen != nullptr && known_count > 0) {
    for (const std::string& column : std::span{columns_}.subspan(known_count)) {
      if (std::ranges::count(own, column) == 0) context.unseen->insert(column);
    }
  }
  attribute_columns_.clear();
  for (const std::string& column : own) attribute_columns_.push_back(index_of(column));

  table_ = {};
  for (const std::string& column : columns_) {
    const bool is_read =
        context.every_column || context.whole_rows ||
        std::ranges::count(context.reads, column) + std::ranges::count(own, column) > 0;
    table_.texts.emplace_back(is_read ? kMaxRows : 0);
  }
  table_.kinds.resize(columns_.size());
  parser_->prepare(columns_, context, table_);
  blank_.resize(kMaxRows);
  return columns_;
}

Rows& MessageDecoder::decode() {
  std::fill_n(text_.reserve(TextInput::kPadding), TextInput::kPadding, '\n');
  table_.unescaped.clear();
  table_.occurrences.clear();
  completed_.clear();
  raw_.clear();
  rows_ = {.cells = {}, .syntax = "jsonl", .lines = numbers_, .origins = origins_};
  for (const Entry& entry : messages_) {
    const std::size_t row = raw_.size();
    ParsedRow parsed = parser_->parse({line_of(entry)}, table_, row).value_or(ParsedRow{});
    raw_.push_back(parsed.raw);
    if (constexpr std::string_view kLine = "the line"; parsed.fault.starts_with(kLine)) {
      parsed.fault.replace(0, kLine.size(), "the message");
    }
    if (entry.size == 0) parsed.fault = "the message is empty";
    if (const auto given = faults_.find(row); given != faults_.end()) parsed.fault = given->second;
    if (parsed.fault.empty()) parsed.fault = add_attributes(row);
    if (parsed.fault.empty()) continue;
    rows_.malformed.push_back({row, std::move(parsed.fault)});
    for (auto& column : table_.texts) {
      if (!column.empty()) column[row] = {};
    }
  }
  for (const FieldOccurrence& occurrence : table_.occurrences) parser_->note(occurrence);
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const bool is_read = !table_.texts[i].empty();
    const std::span<const std::string_view> texts = is_read ? table_.texts[i] : blank_;
    rows_.cells.add(columns_[i],
                    Column{texts.first(raw_.size()), is_read ? table_.kinds[i].data() : nullptr});
  }
  rows_.raw = raw_;
  rows_.keys = keys_;
  return rows_;
}

/// Returns the error, or "" on success.
std::string MessageDecoder::add_attributes(std::size_t row) {
  for (std::size_t i = 0; i < attributes_.size(); ++i) {
    const Attribute& attribute = attributes_[i];
    const std::optional<std::string_view>& value = values_[(row * attributes_.size()) + i];
    if (!value) continue;
    if (!json::is_utf8(*value)) {
      return fmt::format("the message's {} is not text: {}", attribute.name, quote(*value));
    }
    const std::size_t column = attribute_columns_[i];
    const std::string_view field = table_.texts[column][row];
    if (table_.kinds[column][row] == CellKind::Null) {
      add_field(column, row, *value);
    } else if (attribute.clash == Attribute::Clash::Refuse) {
      return fmt::format("the message has the field {}, which {}= adds", quote(attribute.column),
                         attribute.name);
    } else if (attribute.clash == Attribute::Clash::RefuseUnlessEqual && field != *value) {
      return fmt::format("the message's {} is {}, but its field {} is {}", attribute.name,
                         quote(*value), quote(attribute.column), quote(field));
    }
  }
  return {};
}

void MessageDecoder::add_field(std::size_t column, std::size_t row, std::string_view text) {
  table_.texts[column][row] = text;
  table_.kinds[column][row] = CellKind::Plain;
  const std::string_view opening = raw_[row].substr(0, raw_[row].size() - 1);
  scratch_.clear();
  scratch_.append(opening);
  if (opening[opening.find_last_not_of(" \t\r")] != '{') scratch_.append(',');
  append_json_string(scratch_, columns_[column]);
  scratch_.append(':');
  append_json_string(scratch_, text);
  scratch_.append('}');
  raw_[row] = completed_.keep(scratch_.view());
}

std::vector<std::string> MessageDecoder::warnings() const {
  std::vector<std::string> all = parser_ ? parser_->warnings() : std::vector<std::string>{};
  for (std::string& warning : all) warning.insert(0, source_ + ": ");
  return all;
}

}  // namespace stillwell::detail
