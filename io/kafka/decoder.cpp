#include "io/kafka/decoder.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "state/format/escapes.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::kafka {

void Decoder::clear() {
  messages_.clear();
  faults_.clear();
  text_.clear();
  offsets_.clear();
  origins_.clear();
}

bool Decoder::is_full() const { return size() == kMaxRows || text_.size() >= std::size_t{4} << 20; }

void Decoder::add(const rd_kafka_message_t& message, std::string fault) {
  if (!fault.empty()) faults_[size()] = std::move(fault);
  const auto key_size = message.key != nullptr ? std::optional{message.key_len} : std::nullopt;
  const bool is_timed = !address_->time_column.empty();
  messages_.push_back({text_.size(), message.len, key_size,
                       is_timed ? rd_kafka_message_timestamp(&message, nullptr) : 0});
  char* const line = text_.reserve(message.len + 1);
  text_.append(message.payload, message.len);
  std::replace(line, line + message.len, '\n', ' ');
  text_.append('\n');
  text_.append(message.key, key_size.value_or(0));
  offsets_.push_back(message.offset);
  Origin& origin = partition_origins_[message.partition];
  if (origin.name.empty()) {
    origin = {.name = fmt::format("{}/{}", address_->name(), message.partition),
              .has_own_fields = true};
  }
  origins_.push_back(&origin);
}

std::string_view Decoder::line_of(const Entry& entry) const {
  return text_.view().substr(entry.begin, entry.size + 1);
}

std::string_view Decoder::key_of(const Entry& entry) const {
  return text_.view().substr(entry.begin + entry.size + 1, entry.key_size.value_or(0));
}

std::size_t Decoder::index_of(const std::string& column) const {
  return static_cast<std::size_t>(std::ranges::find(columns_, column) - columns_.begin());
}

const std::vector<std::string>& Decoder::start(std::vector<std::string> known,
                                               const ReadContext& context) {
  (void)text_.reserve(TextInput::kPadding);
  std::vector<std::string_view> sample;
  for (const Entry& entry : known.empty() ? messages_ : std::span<const Entry>{}) {
    sample.push_back(line_of(entry));
  }
  columns_ = std::move(known);
  std::vector<std::string> own;
  for (const std::string& column : {address_->key_column, address_->time_column}) {
    if (column.empty()) continue;
    if (std::ranges::count(context.adds, column) > 0) {
      throw UsageError(
          fmt::format("{}: a stage adds the column {}", address_->name(), quote(column)));
    }
    own.push_back(column);
  }
  parser_ = jsonl_parser(sample, own, context, columns_);
  key_index_ = index_of(address_->key_column);
  time_index_ = index_of(address_->time_column);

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

Rows& Decoder::decode() {
  std::fill_n(text_.reserve(TextInput::kPadding), TextInput::kPadding, '\n');
  table_.unescaped.clear();
  table_.occurrences.clear();
  completed_.clear();
  raw_.clear();
  keys_.clear();
  rows_ = {.cells = {}, .syntax = "jsonl", .lines = offsets_, .origins = origins_};
  for (const Entry& entry : messages_) {
    const std::size_t row = raw_.size();
    ParsedRow parsed = parser_->parse({line_of(entry)}, table_, row).value_or(ParsedRow{});
    raw_.push_back(parsed.raw);
    if (constexpr std::string_view kLine = "the line"; parsed.fault.starts_with(kLine)) {
      parsed.fault.replace(0, kLine.size(), "the message");
    }
    keys_.push_back(key_of(entry));
    if (entry.size == 0) parsed.fault = "the message is empty";
    if (const auto given = faults_.find(row); given != faults_.end()) parsed.fault = given->second;
    if (parsed.fault.empty()) parsed.fault = complete(entry, row);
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

/// Adds the message key and timestamp to the row. Returns the error, or "" on success.
std::string Decoder::complete(const Entry& entry, std::size_t row) {
  const auto has = [&](std::size_t column) { return table_.kinds[column][row] != CellKind::Null; };
  if (!address_->key_column.empty()) {
    if (!entry.key_size) return "the message has no key";
    const std::string_view key = key_of(entry);
    if (!json::is_utf8(key)) return "the message's key is not text: " + quote(key);
    if (!has(key_index_)) add_field(key_index_, row, key);
    if (const std::string_view field = table_.texts[key_index_][row]; field != key) {
      return fmt::format("the message's key is {}, but its field {} is {}", quote(key),
                         quote(address_->key_column), quote(field));
    }
  }
  if (address_->time_column.empty()) return {};
  if (has(time_index_)) {
    return fmt::format("the message has the field {}, which time= adds",
                       quote(address_->time_column));
  }
  constexpr auto kLatest = std::chrono::duration_cast<std::chrono::milliseconds>(Duration::max());
  const std::chrono::milliseconds since{entry.milliseconds};
  if (since.count() < 0 || since > kLatest) return "the message has no usable time";
  add_field(time_index_, row, completed_.keep(format_time(Time{since})));
  return {};
}

void Decoder::add_field(std::size_t column, std::size_t row, std::string_view text) {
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

std::vector<std::string> Decoder::warnings() const {
  return parser_ ? parser_->warnings() : std::vector<std::string>{};
}

}  // namespace stillwell::detail::kafka
