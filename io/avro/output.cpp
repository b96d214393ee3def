#include "io/avro/output.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include <fmt/format.h>

#include "io/avro/binary.hpp"
#include "io/avro/writer.hpp"
#include "io/formats/typed_cells.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::avro {
namespace {

Value timestamp_type(const char* name) {
  return Value::object({{"type", "long"}, {"logicalType", name}});
}

Value plain_type(OutputType cells) {
  // In the order of `OutputType`.
  static const std::array<Value, 5> kTypes{"double", "boolean", "long",
                                           timestamp_type("timestamp-micros"), "string"};
  return kTypes.at(static_cast<std::size_t>(cells));
}

/// The inverse of `plain_type`, for timestamps of either precision.
std::optional<OutputType> plain_cells(const Value& type) {
  using enum OutputType;
  if (type == timestamp_type("timestamp-nanos")) return Time;
  for (const OutputType cells : {Number, Flag, Integer, Time, Text}) {
    if (type == plain_type(cells)) return cells;
  }
  return std::nullopt;
}

/// Null comes first, because a union's default must be of its first branch.
Value nullable(const Value& type) {
  Value::List branches{"null"};
  for (const Value& branch : type.is<Value::List>() ? type.as_list() : Value::List{type}) {
    if (branch != Value{"null"} && branch != Value::object({{"type", "null"}})) {
      branches.push_back(branch);
    }
  }
  return branches;
}

std::string valid_name(std::string name) {
  std::ranges::replace_if(
      name, [](unsigned char c) { return c >= 0x80 || std::isalnum(c) == 0; }, '_');
  return name.empty() || (name.front() >= '0' && name.front() <= '9') ? '_' + name : name;
}

Cell cell_in(const Datum& datum) {
  if (datum.form <= Datum::Form::Nan) return {};
  return datum.form == Datum::Form::String ? Cell{std::string_view{datum.text}}
                                           : Literal{datum.text};
}

}  // namespace

AvroOutput::AvroOutput(std::unique_ptr<Registry> registry, Layout layout, const Value& position)
    : registry_(std::move(registry)), layout_(std::move(layout)) {
  const std::vector<std::string> columns = column_names(layout_);
  for (std::size_t i = 0; i < columns.size(); ++i) layout_places_.emplace(columns[i], i);
  for (const Value& field : position.is_null() ? Value::List{} : position.as_list()) {
    const std::string& column = field["column"].as_string();
    const Value known = known_type(column);
    const bool keeps_precision =
        known == plain_type(OutputType::Time) && plain_cells(field["type"]) == OutputType::Time;
    set_type(column, known.is_null() || keeps_precision ? field["type"] : known);
  }
  // An Avro input's fields are all there from the start, so that its versions give one schema.
  for (const std::string& column : layout_.columns) {
    if (!layout_.avro_type(column).empty()) set_type(column, known_type(column));
  }
  // The stages' columns are checked too, but take their places only with the first row.
  const std::size_t count = slots_.size();
  for (const std::string& column : layout_.added) {
    const Value known = known_type(column);
    if (!known.is_null() && !places_.contains(column)) set_type(column, known);
  }
  build_schema();
  registry_->check(record_->json());
  for (; slots_.size() > count; slots_.pop_back()) places_.erase(slots_.back().column);
  record_ = nullptr;
}

/// The input's Avro type for a column, or else the declared type, or else null.
Value AvroOutput::known_type(const std::string& column) const {
  if (const std::string passed = layout_.avro_type(column); !passed.empty())
    return parse_json(passed);
  const auto place = layout_places_.find(column);
  const auto declared =
      place == layout_places_.end() ? std::nullopt : declared_type(layout_, place->second);
  return declared ? plain_type(*declared) : Value{};
}

/// The type of a field's first value, or null if that value is missing.
Value AvroOutput::inferred_type(const Datum& first) const {
  const Cell cell = cell_in(first);
  if (first.form <= Datum::Form::Nan || (layout_.untyped && is_missing_marker(first.text)))
    return {};
  const Column column = column_of(cell);
  const Layout one{.columns = {first.name}, .untyped = layout_.untyped};
  return plain_type(infer_types(one, {.rows = 1, .cells = {&column, 1}}).front());
}

void AvroOutput::set_type(const std::string& column, Value type) {
  const auto [place, is_new] = places_.emplace(column, slots_.size());
  if (is_new) slots_.emplace_back();
  const auto in_layout = layout_places_.find(column);
  const auto cells = layout_.avro_type(column).empty() ? plain_cells(type) : std::nullopt;
  slots_[place->second] = {
      column, std::move(type), cells,
      in_layout != layout_places_.end() && in_layout->second == layout_.time_column};
  record_ = nullptr;
  id_.reset();
}

/// Fills in `members_`, and adds a slot for each new field whose type can be told.
void AvroOutput::match_fields() {
  members_.assign(slots_.size(), nullptr);
  first_new_slot_ = slots_.size();
  std::size_t slot = 0;
  for (const Datum& member : row_.items) {
    if (slot >= slots_.size() || slots_[slot].column != member.name) {
      if (!places_.contains(member.name)) {
        Value type = known_type(member.name);
        if (type.is_null()) type = inferred_type(member);
        if (type.is_null()) continue;
        set_type(member.name, std::move(type));
        members_.push_back(nullptr);
      }
      slot = places_.at(member.name);
    }
    members_[slot++] = &member;
  }
}

void AvroOutput::build_schema() {
  Value::List fields;
  std::set<std::string> taken;
  for (const Slot& slot : slots_) {
    const std::string stem = valid_name(slot.column);
    std::string name = stem;
    for (int copy = 2; !taken.insert(name).second; ++copy) name = fmt::format("{}_{}", stem, copy);
    fields.push_back(
        Value::object({{"name", name}, {"type", nullable(slot.type)}, {"default", Value{}}}));
  }
  // With no namespace of its own, the record leaves the names of the input's types as they are.
  schema_ = std::make_unique<Schema>();
  record_ = &schema_->add(
      Value::object({{"type", "record"}, {"name", "StillwellRow"}, {"fields", fields}}));
}

std::string_view AvroOutput::encode(const Output& output, std::size_t row, std::string_view json) {
  row_.parse(json);
  match_fields();
  body_.clear();
  const Time time = output.times.empty() ? kNoTime : output.times[row];
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    const Datum* const member = members_[slot];
    if (member == nullptr) {
      append_long(body_, 0);
    } else if (!write_field(slot, *member, time)) {
      throw InputError(fmt::format("column {}: {} does not fit its Avro type, {}",
                                   quote(member->name), quote(member->text),
                                   cut(slots_[slot].type.json(), 200)));
    }
  }
  if (record_ == nullptr) build_schema();
  if (!id_) id_ = registry_->add(record_->json());
  message_.clear();
  append_frame(message_, *id_);
  message_.append(body_.view());
  return message_.view();
}

bool AvroOutput::write_field(std::size_t slot, const Datum& datum, Time time) {
  if (record_ == nullptr) build_schema();
  if (const std::optional<OutputType> cells = slots_[slot].cells) {
    const bool is_event_time =
        cells == OutputType::Time && slots_[slot].is_time_column && time != kNoTime;
    const auto cell = is_event_time ? Cell{time} : convert_cell(cell_in(datum), *cells);
    return cell && write_cell(slot, *cell);
  }
  if (append_as_avro(body_, *record_->fields[slot].type, datum, Match::Exact)) return true;
  // The input may have a newer version of the type, such as an enum with more symbols.
  if (Value known = known_type(datum.name); !known.is_null() && known != slots_[slot].type) {
    set_type(datum.name, std::move(known));
    return write_field(slot, datum, time);
  }
  const Type& type = *record_->fields[slot].type;
  if (append_as_avro(body_, type, datum, Match::Promoted)) return true;
  // Another input, or a message's key, may spell the value as a text.
  if (datum.form == Datum::Form::String && is_missing_marker(datum.text)) {
    return append_as_avro(body_, type, {}, Match::Exact);
  }
  const Datum spelt{datum.form == Datum::Form::String ? Datum::Form::Literal : Datum::Form::String,
                    datum.text};
  return datum.form <= Datum::Form::String && append_as_avro(body_, type, spelt, Match::Promoted);
}

/// Writes a cell that has been converted for a slot with a plain type.
bool AvroOutput::write_cell(std::size_t slot, const Cell& cell) {
  const bool is_null = std::holds_alternative<std::monostate>(cell);
  append_long(body_, is_null ? 0 : 1);
  if (const std::string_view* text = text_in(cell)) append_bytes(body_, *text);
  if (const auto* number = std::get_if<double>(&cell)) body_.append(number, sizeof *number);
  if (const auto* integer = std::get_if<std::int64_t>(&cell)) append_long(body_, *integer);
  if (const auto* flag = std::get_if<bool>(&cell)) body_.append(static_cast<char>(*flag));
  const auto* const time = std::get_if<Time>(&cell);
  if (time == nullptr) return true;
  const Duration since = time->time_since_epoch();
  Duration unit = record_->fields[slot].type->parts.back()->unit;
  // Few readers know nanoseconds, so they are used only if a field's first value needs them.
  if (since % unit != Duration{} && slot >= first_new_slot_) {
    set_type(std::string{slots_[slot].column}, timestamp_type("timestamp-nanos"));
    unit = Duration{1};
  }
  append_long(body_, since / unit);
  return since % unit == Duration{};
}

Value AvroOutput::position() const {
  Value::List fields;
  for (const Slot& slot : slots_) {
    fields.push_back(Value::object({{"column", slot.column}, {"type", slot.type}}));
  }
  return fields;
}

}  // namespace stillwell::detail::avro
