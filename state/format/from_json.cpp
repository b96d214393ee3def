#include "state/format/from_json.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include <fmt/format.h>

#include "state/format/escapes.hpp"
#include "state/format/stored_tables.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::json {
namespace {

using simdjson::dom::element_type;
using simdjson::dom::key_value_pair;

[[noreturn]] void refuse(std::string_view wanted, Json found) {
  constexpr std::size_t kLongest = 80;
  std::string text = simdjson::minify(found);
  if (text.size() > kLongest) text = text.substr(0, kLongest) + "...";
  throw InputError(fmt::format("expected {}, found {}", wanted, text));
}

template <class T>
T expect(Json json, std::string_view wanted) {
  T value{};
  if (json.get(value) != simdjson::SUCCESS) refuse(wanted, json);
  return value;
}

/// Returns the content of `{"tag":content}`, or nullopt for any other JSON.
std::optional<Json> tagged(Json json, std::string_view tag) {
  simdjson::dom::object object;
  if (json.get(object) != simdjson::SUCCESS || object.size() != 1) return std::nullopt;
  if (object.begin().key() != tag) return std::nullopt;
  return object.begin().value();
}

std::pair<Json, Json> read_pair(Json json) {
  const simdjson::dom::array pair = read_list(json);
  if (pair.size() != 2) refuse("a pair", json);
  return {*pair.begin(), *++pair.begin()};
}

/// simdjson's `size` saturates at 2^24.
std::uint64_t length_of(simdjson::dom::array items) {
  std::uint64_t count = 0;
  for (auto at = items.begin(); at != items.end(); ++at) ++count;
  return count;
}

std::string read_hex(Json json) {
  constexpr std::string_view kWanted = "bytes in hexadecimal";
  std::optional<std::string> bytes = from_hex(expect<std::string_view>(json, kWanted));
  if (!bytes) refuse(kWanted, json);
  return std::move(*bytes);
}

bool read_bool(Json json) { return expect<bool>(json, "true or false"); }

template <class T>
T read_integer(Json json) {
  std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t> wide = 0;
  if (json.get(wide) != simdjson::SUCCESS || !std::in_range<T>(wide)) {
    refuse(fmt::format("a whole number from {} to {}", +std::numeric_limits<T>::min(),
                       +std::numeric_limits<T>::max()),
           json);
  }
  return static_cast<T>(wide);
}

template <class Float, class Bits>
Bits read_float(Json json, Bits usual_nan) {
  constexpr std::string_view kWanted = R"(a number, "inf", "-inf" or "nan")";
  using Limits = std::numeric_limits<Float>;
  if (!json.is_string()) {
    const auto x = expect<double>(json, kWanted);
    if (std::abs(x) > static_cast<double>(Limits::max())) refuse("a smaller number", json);
    return std::bit_cast<Bits>(static_cast<Float>(x));
  }
  const auto text = expect<std::string_view>(json, kWanted);
  if (text == "inf") return std::bit_cast<Bits>(Limits::infinity());
  if (text == "-inf") return std::bit_cast<Bits>(-Limits::infinity());
  if (text == "nan") return usual_nan;
  if (!text.starts_with("nan:")) refuse(kWanted, json);
  Bits bits = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + 4, end, bits, 16);
  if (stop != end || error != std::errc{} || !std::isnan(std::bit_cast<Float>(bits))) {
    refuse(kWanted, json);
  }
  return bits;
}

Time read_time(Json json) {
  if (json.is_null()) return kNoTime;
  const std::optional<Time> time = parse_time(expect<std::string_view>(json, "a time"));
  if (!time) refuse("a time", json);
  return *time;
}

Value read_tree(Json json);

Value read_object(Json json) {
  if (tagged(json, "$bytes")) return read_text(json);
  if (const auto time = tagged(json, "$time")) return read_time(*time);
  if (const auto x = tagged(json, "$float")) {
    return std::bit_cast<double>(read_float<double>(*x, kNan64));
  }
  Value::Object members;
  if (const auto pairs = tagged(json, "$object")) {
    for (const Json pair : read_list(*pairs)) {
      const auto [name, value] = read_pair(pair);
      members.push_back({read_text(name), read_tree(value)});
    }
    return members;
  }
  for (const auto [name, value] : expect<simdjson::dom::object>(json, "an object")) {
    members.push_back({std::string{name}, read_tree(value)});
  }
  if (members.size() == 1 && members.front().name.starts_with('$')) refuse("a known tag", json);
  return members;
}

Value read_tree(Json json) {
  if (json.is_null()) return {};
  if (json.is_bool()) return read_bool(json);
  if (json.is_string()) return read_text(json);
  if (json.is_object()) return read_object(json);
  if (json.type() == element_type::DOUBLE) return expect<double>(json, "a number");
  if (json.is_number()) return read_integer<std::int64_t>(json);
  Value::List items;
  for (const Json item : read_list(json)) items.push_back(read_tree(item));
  return items;
}

void read_members(Buffer& out, const Value::List& map, Json json) {
  Buffer members;
  std::uint64_t count = 0;
  for (const auto [name, value] : expect<simdjson::dom::object>(json, "an object")) {
    if (map[1].is<Value::List>()) append_raw(members, false);
    append_text_with_length(members, name);
    read_state(members, map[2], value);
    ++count;
  }
  append_length(out, count);
  out.append(members.view());
}

bool read_compound(Buffer& out, const Value::List& form, Json json) {
  const auto is = [&](const char* name, std::size_t size) {
    return form.size() == size && form.front() == Value{name};
  };
  if (is("optional", 2) || is("loose", 2)) {
    const std::optional<Json> loose = is("loose", 2) ? tagged(json, "$loose") : std::nullopt;
    const bool is_none = is("optional", 2) && json.is_null();
    append_raw(out, is_none || loose);
    if (loose) {
      read_state(out, "value", *loose);
    } else if (!is_none) {
      read_state(out, form[1], tagged(json, "$some").value_or(json));
    }
    return true;
  }
  const bool is_map = is("map", 3);
  const bool is_array = is("array", 3);
  if (form.size() != 1 && !is_map && !is_array) return false;
  if (is_map && has_text_keys(form) && json.is_object()) {
    read_members(out, form, json);
    return true;
  }
  const simdjson::dom::array items = read_list(json);
  if (!is_array) {
    append_length(out, length_of(items));
  } else if (std::cmp_not_equal(length_of(items), form[1].as_integer())) {
    refuse("a list of " + form[1].json(), json);
  }
  for (const Json item : items) {
    if (is_map) read_state(out, form[1], read_pair(item).first);
    read_state(out, form.back(), is_map ? read_pair(item).second : item);
  }
  return true;
}

template <class T>
bool read_if(bool is_type, Buffer& out, Json json) {
  if (is_type) append_raw(out, read_integer<T>(json));
  return is_type;
}

bool read_simple(Buffer& out, std::string_view type, Json json) {
  if (type == "float64") {
    append_raw(out, json.is_null() ? kNone64 : read_float<double>(json, kNan64));
  } else if (type == "float32") {
    append_raw(out, read_float<float>(json, kNan32));
  } else if (type == "bool") {
    append_raw(out, read_bool(json));
  } else if (type == "time") {
    append_raw(out, read_time(json));
  } else if (type == "text") {
    append_text_with_length(out, read_text(json));
  } else if (type == "bytes" || type == "pickle") {
    append_text_with_length(out, read_hex(json));
  } else if (type == "value") {
    append_text_with_length(out, encode_value(read_value(json)));
  } else {
    return read_if<std::int64_t>(type == "int64" || type == "duration", out, json) ||
           read_if<std::uint64_t>(type == "uint64", out, json) ||
           read_if<std::int32_t>(type == "int32", out, json) ||
           read_if<std::uint32_t>(type == "uint32", out, json) ||
           read_if<std::int16_t>(type == "int16", out, json) ||
           read_if<std::uint16_t>(type == "uint16", out, json) ||
           read_if<std::int8_t>(type == "int8", out, json) ||
           read_if<std::uint8_t>(type == "uint8", out, json);
  }
  return true;
}

Buffer read_cells(Json json) {
  Buffer cells;
  for (const Json cell : read_list(json)) {
    if (const auto literal = tagged(cell, "$literal")) {
      write_cell(cells, Literal{read_text(*literal)});
      continue;
    }
    std::visit(
        [&]<class T>(const T& content) {
          if constexpr (std::is_same_v<T, Value::List> || std::is_same_v<T, Value::Object>) {
            refuse("a cell", cell);
          } else {
            write_cell(cells, content);
          }
        },
        read_tree(cell).variant());
  }
  return cells;
}

void read_row(Buffer& out, Fields& fields, const RowLimits& limits) {
  const std::string raw = fields.take("text", read_text);
  const Buffer cells = fields.take("cells", read_cells);
  const Record record{.schema = fields.take("shape", read_integer<std::uint32_t>),
                      .sequence = fields.take("sequence", read_count),
                      .line = fields.take("line", read_integer<std::int64_t>),
                      .from_timer = fields.take("from_timer", read_bool),
                      .raw = raw,
                      .cells = cells.view()};
  if (record.schema >= limits.shapes) {
    throw InputError(fmt::format("no earlier line has shape {}", record.schema));
  }
  // A timer that fires during a drain has the sequence number of the row that would come next.
  if (record.sequence >= limits.rows + (record.from_timer ? 1 : 0)) {
    throw InputError(fmt::format("a row has the sequence number {}, but the header counts only {}",
                                 record.sequence, counted(limits.rows, "row")));
  }
  const Buffer added = fields.take("added", read_cells);
  fields.finish();
  StoredRow{record, added.view()}.write(out);
}

}  // namespace

Fields::Fields(Json object) {
  for (const key_value_pair member : expect<simdjson::dom::object>(object, "an object")) {
    rest_.push_back(member);
  }
}

std::optional<Json> Fields::find(std::string_view name) {
  const auto found = std::ranges::find(rest_, name, &key_value_pair::key);
  if (found == rest_.end()) return std::nullopt;
  const Json value = found->value;
  rest_.erase(found);
  return value;
}

Json Fields::take(std::string_view name) {
  if (const std::optional<Json> found = find(name)) return *found;
  throw InputError(quote(name) + " is missing");
}

bool Fields::has(std::string_view name) const {
  return std::ranges::find(rest_, name, &key_value_pair::key) != rest_.end();
}

void Fields::finish() const {
  if (!rest_.empty()) throw InputError(quote(rest_.front().key) + " is unknown, or comes twice");
}

Json parse(std::string_view text) {
  thread_local simdjson::dom::parser parser;
  Json json;
  if (parser.parse(text.data(), text.size()).get(json) != simdjson::SUCCESS) {
    throw InputError("expected JSON, found " + quote(text));
  }
  return json;
}

simdjson::dom::array read_list(Json json) { return expect<simdjson::dom::array>(json, "a list"); }

std::uint64_t read_count(Json json) {
  // Counts are added up, and stored as signed numbers.
  const auto count = read_integer<std::uint64_t>(json);
  if (count >= std::uint64_t{1} << 62U) refuse("a smaller number", json);
  return count;
}

std::string read_text(Json json) {
  if (const auto hex = tagged(json, "$bytes")) return read_hex(*hex);
  return std::string{expect<std::string_view>(json, "a text")};
}

Value read_value(Json json) { return decode_value(encode_value(read_tree(json))); }

void read_state(Buffer& out, const Value& schema, Json json) {
  if (schema.is<Value::Object>()) {
    Fields fields{json};
    for (const Member& field : schema.as_object()) {
      fields.take(escape_bytes(field.name), [&](Json one) { read_state(out, field.value, one); });
    }
    fields.finish();
    return;
  }
  if (schema.is<Value::List>() && read_compound(out, schema.as_list(), json)) return;
  if (schema.is<std::string>() && read_simple(out, schema.as_string(), json)) return;
  throw InputError("a schema has the unknown type " + schema.json());
}

std::uint64_t read_buffer(Buffer& out, Json json, const RowLimits& limits) {
  Fields buffer{json};
  append_raw(out, buffer.take("drained", read_bool));
  const simdjson::dom::array rows = buffer.take("rows", read_list);
  buffer.finish();
  append_length(out, length_of(rows));
  for (const Json row : rows) {
    Fields fields{row};
    append_raw(out, fields.take("time", read_time));
    read_row(out, fields, limits);
  }
  return length_of(rows);
}

std::uint64_t read_rows(Buffer& out, Json json, const RowLimits& limits) {
  for (const Json row : read_list(json)) {
    Fields fields{row};
    read_row(out, fields, limits);
  }
  return length_of(read_list(json));
}

}  // namespace stillwell::detail::json
