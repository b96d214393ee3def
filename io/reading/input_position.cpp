#include "io/reading/input_position.hpp"

#include <limits>

namespace stillwell::detail {
namespace {

Prefix decode_prefix(const Value& value) {
  if (value.is_null()) return {};
  return {committed_length(value), value["fingerprint"].as_string()};
}

Value encode_prefix(const Prefix& prefix) {
  return Value::object({{"offset", prefix.length}, {"fingerprint", prefix.fingerprint}});
}

}  // namespace

InputPosition InputPosition::decode(const Value& value) {
  const auto text = [&](const char* name) {
    return value[name].is_null() ? "" : value[name].as_string();
  };
  const Value& modified = value["modified"];
  return {.path = value["path"].as_string(),
          .identity = value["identity"].as_string(),
          .taken = decode_prefix(value),
          .lead = decode_prefix(value["lead"]),
          .text = decode_prefix(value["text"]),
          .line = value["line"].as_integer(),
          .rows = value["rows"].as_integer(),
          .format = value["format"].as_string(),
          .columns = value["columns"].as_strings(),
          .style = value["style"],
          .input = text("input"),
          .rotated_from = text("rotated_from"),
          .modified =
              modified.is_null() ? std::numeric_limits<std::int64_t>::max() : modified.as_integer(),
          .tail = value["tail"] == Value{true},
          .replaced = value["replaced"] == Value{true},
          .imported = value["imported"] == Value{true}};
}

Value InputPosition::encode() const {
  Value value = Value::object({{"path", path},
                               {"offset", taken.length},
                               {"identity", identity},
                               {"fingerprint", taken.fingerprint},
                               {"line", line},
                               {"rows", rows},
                               {"format", format},
                               {"columns", Value::strings(columns)},
                               {"lead", encode_prefix(lead)},
                               {"modified", modified}});
  if (text.length > 0) value.set("text", encode_prefix(text));
  if (!style.is_null()) value.set("style", style);
  if (!input.empty()) value.set("input", input);
  if (!rotated_from.empty()) value.set("rotated_from", rotated_from);
  if (tail) value.set("tail", true);
  if (replaced) value.set("replaced", true);
  if (imported) value.set("imported", true);
  return value;
}

}  // namespace stillwell::detail
