#include "io/messages/decoder.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "io/messages/filter_positions.hpp"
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

std::string MessageDecoder::how_to_forget_columns(std::string_view position) {
  return ". For a new output to have the fields of the next messages, stop the job and " +
         how_to_delete(position);
}

void MessageDecoder::prepare(const ReadContext& context, std::string advice) {
  advice_ = std::move(advice);
  awaited_.reset();
  std::vector<std::string> wanted = context.key;
  wanted.insert(wanted.end(), {context.time, context.time_of_day});
  std::erase_if(wanted, [&](const std::string& name) {
    return name.empty() || std::ranges::count(attributes_, name, &Attribute::column) > 0;
  });
  // Another column that the job reads must not pass for a loose spelling of one of these.
  const ReadContext reading = ReadContext::reading(context.reads);
  probe_ = jsonl_parser();
  required_.clear();
  for (const std::string& name : wanted) {
    if (std::ranges::count(required_, name) == 0) required_.push_back(name);
  }
  probed_ = {};
  probed_.texts.resize(required_.size(), {std::string_view{}});
  probed_.kinds.resize(required_.size());
  probe_->prepare(required_, reading, probed_);
}

std::optional<std::string> MessageDecoder::lacked_by(const Entry& entry) {
  probed_.unescaped.clear();
  probed_.occurrences.clear();
  const std::optional<ParsedRow> parsed = probe_->parse({line_of(entry)}, probed_, 0);
  if (!parsed || !parsed->fault.empty()) return "";
  for (std::size_t i = 0; i < required_.size(); ++i) {
    if (probed_.kinds[i][0] == CellKind::Null) return required_[i];
  }
  return std::nullopt;
}

bool MessageDecoder::has_sample() {
  std::fill_n(text_.reserve(TextInput::kPadding), TextInput::kPadding, '\n');
  const bool has_one =
      std::ranges::any_of(messages_, [&](const Entry& entry) { return !lacked_by(entry); });
  awaited_ = has_one || messages_.empty() ? std::nullopt : lacked_by(messages_.front());
  return has_one;
}

const std::vector<std::string>& MessageDecoder::start(std::vector<std::string> known, bool samples,
                                                      const ReadContext& context) {
  const bool takes_strays = !has_sample() && known.empty();
  awaited_.reset();
  std::vector<std::string_view> sample;
  for (const Entry& entry : samples ? messages_ : std::span<const Entry>{}) {
    if (takes_strays || !lacked_by(entry)) sample.push_back(line_of(entry));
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
  if (context.unseen != nullptr && known_count > 0 && sample.empty()) {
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
    if (!parsed.fault.empty()) reword(parsed.fault, entry);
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

/// The parser speaks of a file's lines.
void MessageDecoder::reword(std::string& fault, const Entry& entry) {
  if (constexpr std::string_view kLine = "the line"; fault.starts_with(kLine)) {
    fault.replace(0, kLine.size(), "the message");
  }
  constexpr std::string_view kOtherField = "lines, unless `columns` chooses them";
  if (!fault.ends_with(kOtherField)) return;
  if (const std::string lacked = lacked_by(entry).value_or(""); !lacked.empty()) {
    fault = "the message has no field " + quote(lacked);
    return;
  }
  fault.resize(fault.size() - kOtherField.size());
  fault += "messages, unless `columns` chooses them" + advice_;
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

std::vector<std::string> MessageDecoder::warnings(std::string_view if_no_object) const {
  std::vector<std::string> all = parser_ ? parser_->warnings() : std::vector<std::string>{};
  if (awaited_ && awaited_->empty()) {
    all.push_back(fmt::format("its first message is not a JSON object, so the job waits for one{}",
                              if_no_object));
  } else if (awaited_) {
    all.push_back(fmt::format(
        "its first message has no field {}, so the job waits for one that has", quote(*awaited_)));
  }
  for (std::string& warning : all) warning.insert(0, source_ + ": ");
  return all;
}

}  // namespace stillwell::detail
