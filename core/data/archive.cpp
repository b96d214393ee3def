#include "stillwell/core/archive.hpp"

#include <fmt/format.h>

#include "stillwell/core/error.hpp"
#include "stillwell/core/schema.hpp"

namespace stillwell::detail {
namespace {

constexpr int kMaxDepth = 64;

/// A value's first byte. The order is that of `Value::Variant`, and is part of the stored format.
enum class Tag : std::uint8_t { Null, Bool, Integer, Number, Text, Time, List, Object };

void write_value(OutputArchive& archive, const Value& value) {
  archive(static_cast<std::uint8_t>(value.variant().index()));
  std::visit(
      [&]<class T>(const T& content) {
        if constexpr (std::is_same_v<T, Value::List>) {
          append_length(archive.bytes, content.size());
          for (const Value& item : content) write_value(archive, item);
        } else if constexpr (std::is_same_v<T, Value::Object>) {
          append_length(archive.bytes, content.size());
          for (const Member& member : content) {
            archive(member.name);
            write_value(archive, member.value);
          }
        } else if constexpr (!std::is_same_v<T, std::monostate>) {
          archive(content);
        }
      },
      value.variant());
}

Value read_value(InputArchive& archive, int depth) {
  if (depth > kMaxDepth) throw StoreError("a value is nested too deeply");
  const auto tag = archive.read<std::uint8_t>();
  switch (static_cast<Tag>(tag)) {
    case Tag::Null:
      return {};
    case Tag::Bool:
      return archive.read<bool>();
    case Tag::Integer:
      return archive.read<std::int64_t>();
    case Tag::Number:
      return archive.read<double>();
    case Tag::Text:
      return archive.read<std::string>();
    case Tag::Time:
      return archive.read<Time>();
    case Tag::List: {
      Value::List items;
      for (auto n = archive.read_length(); n > 0; --n) {
        items.push_back(read_value(archive, depth + 1));
      }
      return items;
    }
    case Tag::Object: {
      Value::Object members;
      for (auto n = archive.read_length(); n > 0; --n) {
        members.push_back({archive.read<std::string>(), read_value(archive, depth + 1)});
      }
      return members;
    }
  }
  throw StoreError(fmt::format("a value has the unknown type {}", tag));
}

Value read_state(InputArchive& archive, const Value& schema);

/// A map with text keys becomes an object. Any other map becomes a list of pairs.
Value read_map(InputArchive& archive, const Value& keys, const Value& values) {
  Value::Object members;
  Value::List pairs;
  for (auto n = archive.read_length(); n > 0; --n) {
    const Value key = read_state(archive, keys);
    pairs.push_back(Value::list({key, read_state(archive, values)}));
    if (key.is<std::string>()) members.push_back({key.as_string(), pairs.back().as_list().back()});
  }
  const bool has_texts = keys == Value{"text"} || keys == Value::list({"loose", "text"});
  return has_texts && members.size() == pairs.size() ? Value{members} : Value(pairs);
}

std::optional<Value> read_compound(InputArchive& archive, const Value::List& form) {
  const auto is = [&](const char* name, std::size_t size) {
    return form.size() == size && form.front() == Value{name};
  };
  if (is("optional", 2)) return archive.read<bool>() ? Value{} : read_state(archive, form[1]);
  if (is("loose", 2)) return read_state(archive, archive.read<bool>() ? Value{"value"} : form[1]);
  if (is("map", 3)) return read_map(archive, form[1], form[2]);
  if (form.size() != 1 && !is("array", 3)) return std::nullopt;
  const auto count =
      form.size() == 1 ? archive.read_length() : static_cast<std::uint64_t>(form[1].as_integer());
  archive.bytes.expect(count);
  Value::List items;
  while (items.size() < count) items.push_back(read_state(archive, form.back()));
  return Value(items);
}

std::optional<Value> read_number(InputArchive& archive, std::string_view type) {
  if (type == "float64") return archive.read<double>();
  if (type == "float32") return static_cast<double>(archive.read<float>());
  if (type == "int64") return archive.read<std::int64_t>();
  if (type == "int32") return archive.read<std::int32_t>();
  if (type == "int16") return archive.read<std::int16_t>();
  if (type == "int8") return archive.read<std::int8_t>();
  if (type == "uint32") return archive.read<std::uint32_t>();
  if (type == "uint16") return archive.read<std::uint16_t>();
  if (type == "uint8") return archive.read<std::uint8_t>();
  if (type != "uint64") return std::nullopt;
  const auto number = archive.read<std::uint64_t>();
  return std::in_range<std::int64_t>(number) ? Value{number} : Value{std::to_string(number)};
}

std::optional<Value> read_simple(InputArchive& archive, std::string_view type) {
  if (type == "bool") return archive.read<bool>();
  if (type == "text") return archive.read<std::string>();
  if (type == "duration") return format_duration(archive.read<Duration>());
  if (type == "value") return decode_value(archive.bytes.take_text());
  if (type == "time") {
    const auto time = archive.read<Time>();
    return time == kNoTime ? Value{} : Value{time};
  }
  if (type == "bytes") {
    std::string digits;
    for (const char c : archive.bytes.take_text()) {
      digits += fmt::format("{:02x}", static_cast<unsigned char>(c));
    }
    return digits;
  }
  if (type == "pickle") {
    return fmt::format("<pickle of {} bytes>", archive.bytes.take_text().size());
  }
  return read_number(archive, type);
}

Value read_state(InputArchive& archive, const Value& schema) {
  if (schema.is<Value::Object>()) {
    Value::Object fields;
    for (const auto& [name, type] : schema.as_object()) {
      fields.push_back({name, read_state(archive, type)});
    }
    return fields;
  }
  std::optional<Value> value;
  if (schema.is<Value::List>()) value = read_compound(archive, schema.as_list());
  if (schema.is<std::string>()) value = read_simple(archive, schema.as_string());
  if (!value) throw StoreError("a schema has the unknown type " + schema.json());
  return std::move(*value);
}

}  // namespace

std::uint64_t ByteReader::take_varint() {
  std::uint64_t length = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<unsigned char>(take(1).front());
    length |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return length;
  }
  throw StoreError("a stored length has more than 64 bits");
}

void ByteReader::expect_end() const {
  if (!done()) throw StoreError(fmt::format("{} stored bytes are left over", rest_.size()));
}

void ByteReader::fail(std::uint64_t count) const {
  throw StoreError(
      fmt::format("stored bytes are cut: expected {} more, found {}", count, rest_.size()));
}

std::string encode_value(const Value& value) {
  OutputArchive archive;
  write_value(archive, value);
  return std::string{archive.bytes.view()};
}

Value decode_value(std::string_view bytes) {
  InputArchive archive{bytes};
  Value value = read_value(archive, 0);
  archive.bytes.expect_end();
  return value;
}

std::optional<std::string> with_added_fields(const Value& from, std::string_view bytes,
                                             const Value& to, std::string_view fresh) {
  if (from == to) return std::string{bytes};
  if (!from.is<Value::Object>() || !to.is<Value::Object>()) return std::nullopt;
  const auto take = [](const Value& type, std::string_view& rest) {
    InputArchive archive{rest};
    read_state(archive, type);
    const std::string_view whole = std::exchange(rest, archive.bytes.take_rest());
    return whole.substr(0, whole.size() - rest.size());
  };
  std::string state;
  auto old = from.as_object().begin();
  for (const auto& [name, type] : to.as_object()) {
    std::optional<std::string> field{take(type, fresh)};
    if (old != from.as_object().end() && old->name == name) {
      field = with_added_fields(old->value, take(old->value, bytes), type, *field);
      ++old;
    }
    if (!field) return std::nullopt;
    state += *field;
  }
  if (old != from.as_object().end() || !bytes.empty()) return std::nullopt;
  return state;
}

Value decode_fields(const Value& schema, std::string_view bytes) {
  InputArchive archive{bytes};
  Value state = read_state(archive, schema);
  archive.bytes.expect_end();
  return state;
}

}  // namespace stillwell::detail
