#include "state/format/to_json.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/format.h>

#include "state/format/escapes.hpp"
#include "state/format/stored_tables.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::json {
namespace {

/// Writes a comma before each item but the first.
class Commas {
 public:
  explicit Commas(Buffer& out) : out_(&out) {}

  void next() {
    if (count_++ > 0) out_->append(',');
  }
  [[nodiscard]] std::uint64_t count() const { return count_; }

 private:
  Buffer* out_;
  std::uint64_t count_ = 0;
};

/// `{"tag":content}`.
template <class Content>
void write_tagged(Buffer& out, std::string_view tag, const Content& content) {
  out.append('{');
  append_json_string(out, tag);
  out.append(':');
  content();
  out.append('}');
}

void write_bool(Buffer& out, bool flag) { out.append(flag ? "true" : "false"); }

template <class T>
void write_integer(Buffer& out, T number) {
  const fmt::format_int digits{number};
  out.append(digits.data(), digits.size());
}

template <class Float, class Bits>
void write_float(Buffer& out, Bits bits, Bits usual_nan) {
  const auto x = std::bit_cast<Float>(bits);
  if (std::isfinite(x)) {
    append_number(out, static_cast<double>(x));
  } else if (std::isinf(x)) {
    out.append(x > 0 ? R"("inf")" : R"("-inf")");
  } else {
    out.append(bits == usual_nan ? R"("nan")" : fmt::format(R"("nan:{:x}")", bits));
  }
}

void write_time(Buffer& out, Time time) {
  if (time == kNoTime) {
    out.append("null");
  } else {
    append_json_string(out, format_time(time));
  }
}

void write_object(Buffer& out, const Value::Object& members) {
  const bool is_plain = std::ranges::all_of(members, is_utf8, &Member::name) &&
                        (members.size() != 1 || !members.front().name.starts_with('$'));
  out.append(is_plain ? "{" : R"({"$object":[)");
  Commas commas{out};
  for (const auto& [name, value] : members) {
    commas.next();
    if (!is_plain) out.append('[');
    write_text(out, name);
    out.append(is_plain ? ':' : ',');
    write_value(out, value);
    if (!is_plain) out.append(']');
  }
  out.append(is_plain ? "}" : "]}");
}

struct UntypedWriter {
  void operator()(std::monostate /*null*/) const { out->append("null"); }
  void operator()(bool flag) const { write_bool(*out, flag); }
  void operator()(std::int64_t number) const { write_integer(*out, number); }
  void operator()(std::string_view text) const { write_text(*out, text); }
  void operator()(const Value::Object& members) const { write_object(*out, members); }
  void operator()(double x) const {
    const auto content = [&] {
      write_float<double>(*out, std::bit_cast<std::uint64_t>(x), kNan64);
    };
    std::isfinite(x) ? content() : write_tagged(*out, "$float", content);
  }
  void operator()(Time time) const {
    write_tagged(*out, "$time", [&] { write_time(*out, time); });
  }
  void operator()(Literal literal) const {
    write_tagged(*out, "$literal", [&] { write_text(*out, literal.text); });
  }
  void operator()(const Value::List& items) const {
    out->append('[');
    Commas commas{*out};
    for (const Value& item : items) {
      commas.next();
      write_value(*out, item);
    }
    out->append(']');
  }

  Buffer* out;
};

/// Writes the element of an optional or loose field. Wraps it in `$some` if it could be mistaken
/// for the field's other case, which starts with `other`.
void write_element(Buffer& out, const Value& schema, ByteReader& in, std::string_view other) {
  const std::size_t start = out.size();
  write_state(out, schema, in);
  const std::string_view written = out.view().substr(start);
  if (!written.starts_with(other) && !written.starts_with(R"({"$some":)")) return;
  const std::string element{written};
  out.truncate(start);
  write_tagged(out, "$some", [&] { out.append(element); });
}

/// Writes a map as an object. Returns false, with no effect, if a key is not a plain string.
bool write_members(Buffer& out, const Value::List& map, ByteReader& in) {
  const std::size_t start = out.size();
  ByteReader rest = in;
  const std::uint64_t count = rest.take_length();
  out.append('{');
  for (Commas commas{out}; commas.count() < count;) {
    commas.next();
    const std::size_t key = out.size();
    write_state(out, map[1], rest);
    if (out.view()[key] != '"') {
      out.truncate(start);
      return false;
    }
    out.append(':');
    write_state(out, map[2], rest);
  }
  out.append('}');
  in = rest;
  return true;
}

bool write_compound(Buffer& out, const Value::List& form, ByteReader& in) {
  const auto is = [&](const char* name, std::size_t size) {
    return form.size() == size && form.front() == Value{name};
  };
  if (is("optional", 2) || is("loose", 2)) {
    if (in.take_as<std::uint8_t>() == 0) {
      write_element(out, form[1], in, is("loose", 2) ? R"({"$loose":)" : "null");
    } else if (is("loose", 2)) {
      write_tagged(out, "$loose", [&] { write_state(out, "value", in); });
    } else {
      out.append("null");
    }
    return true;
  }
  const bool is_map = is("map", 3);
  const bool is_array = is("array", 3);
  if (form.size() != 1 && !is_map && !is_array) return false;
  if (is_map && has_text_keys(form) && write_members(out, form, in)) return true;
  const auto count = is_array ? static_cast<std::uint64_t>(form[1].as_integer()) : in.take_length();
  out.append('[');
  for (Commas commas{out}; commas.count() < count;) {
    commas.next();
    if (is_map) {
      out.append('[');
      write_state(out, form[1], in);
      out.append(',');
    }
    write_state(out, form.back(), in);
    if (is_map) out.append(']');
  }
  out.append(']');
  return true;
}

template <class T>
bool write_if(bool is_type, Buffer& out, ByteReader& in) {
  if (is_type) write_integer(out, +in.take_as<T>());
  return is_type;
}

bool write_simple(Buffer& out, std::string_view type, ByteReader& in) {
  if (type == "float64") {
    const auto bits = in.take_as<std::uint64_t>();
    bits == kNone64 ? out.append("null") : write_float<double>(out, bits, kNan64);
  } else if (type == "float32") {
    write_float<float>(out, in.take_as<std::uint32_t>(), kNan32);
  } else if (type == "bool") {
    write_bool(out, in.take_as<std::uint8_t>() != 0);
  } else if (type == "time") {
    write_time(out, in.take_as<Time>());
  } else if (type == "text") {
    write_text(out, in.take_text());
  } else if (type == "bytes" || type == "pickle") {
    append_json_string(out, to_hex(in.take_text()));
  } else if (type == "value") {
    write_value(out, decode_value(in.take_text()));
  } else {
    return write_if<std::int64_t>(type == "int64" || type == "duration", out, in) ||
           write_if<std::uint64_t>(type == "uint64", out, in) ||
           write_if<std::int32_t>(type == "int32", out, in) ||
           write_if<std::uint32_t>(type == "uint32", out, in) ||
           write_if<std::int16_t>(type == "int16", out, in) ||
           write_if<std::uint16_t>(type == "uint16", out, in) ||
           write_if<std::int8_t>(type == "int8", out, in) ||
           write_if<std::uint8_t>(type == "uint8", out, in);
  }
  return true;
}

void write_cells(Buffer& out, std::string_view cells) {
  out.append('[');
  Commas commas{out};
  for (ByteReader in{cells}; !in.done();) {
    commas.next();
    std::visit(UntypedWriter{&out}, read_cell(in));
  }
  out.append(']');
}

/// Writes a row's members, without the enclosing braces.
void write_row(Buffer& out, const StoredRow& row) {
  const Record& record = row.record;
  out.append(fmt::format(R"("shape":{},"sequence":{},"line":{},"from_timer":{},"text":)",
                         record.schema, record.sequence, record.line, record.from_timer));
  write_text(out, record.raw);
  out.append(R"(,"cells":)");
  write_cells(out, record.cells);
  out.append(R"(,"added":)");
  write_cells(out, row.added);
}

}  // namespace

void write_text(Buffer& out, std::string_view text) {
  if (is_utf8(text)) {
    append_json_string(out, text);
  } else {
    write_tagged(out, "$bytes", [&] { append_json_string(out, to_hex(text)); });
  }
}

void write_value(Buffer& out, const Value& value) {
  std::visit(UntypedWriter{&out}, value.variant());
}

void write_state(Buffer& out, const Value& schema, ByteReader& in) {
  if (schema.is<Value::Object>()) {
    out.append('{');
    Commas commas{out};
    for (const auto& [name, type] : schema.as_object()) {
      commas.next();
      append_json_string(out, escape_bytes(name));
      out.append(':');
      write_state(out, type, in);
    }
    out.append('}');
    return;
  }
  if (schema.is<Value::List>() && write_compound(out, schema.as_list(), in)) return;
  if (schema.is<std::string>() && write_simple(out, schema.as_string(), in)) return;
  throw StoreError("a schema has the unknown type " + schema.json());
}

std::string_view take_state(const Value& schema, ByteReader& in) {
  const std::string_view all = ByteReader{in}.take_rest();
  Buffer ignored;
  write_state(ignored, schema, in);
  return all.substr(0, all.size() - ByteReader{in}.take_rest().size());
}

std::uint64_t write_buffer(Buffer& out, ByteReader& in) {
  out.append(R"({"drained":)");
  write_bool(out, in.take_as<std::uint8_t>() != 0);
  out.append(R"(,"rows":[)");
  const std::uint64_t count = in.take_length();
  for (Commas commas{out}; commas.count() < count;) {
    commas.next();
    out.append(R"({"time":)");
    write_time(out, in.take_as<Time>());
    out.append(',');
    write_row(out, StoredRow::read(in));
    out.append('}');
  }
  out.append("]}");
  return count;
}

std::uint64_t write_rows(Buffer& out, ByteReader& in) {
  out.append('[');
  Commas commas{out};
  while (!in.done()) {
    commas.next();
    out.append('{');
    write_row(out, StoredRow::read(in));
    out.append('}');
  }
  out.append(']');
  return commas.count();
}

}  // namespace stillwell::detail::json
