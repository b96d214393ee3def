#include "io/avro/schema.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "state/format/from_json.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::avro {
namespace {

/// In the order of `Kind`.
constexpr std::array<std::string_view, 13> kKindNames{
    "null",   "boolean", "int",  "long",  "float", "double", "bytes",
    "string", "record",  "enum", "fixed", "array", "map"};

Kind kind_named(std::string_view name) {
  return static_cast<Kind>(std::ranges::find(kKindNames, name) - kKindNames.begin());
}

const char* part_name(Kind kind) { return kind == Kind::Array ? "items" : "values"; }

std::size_t count_in(const Value& json) {
  return json.is<std::int64_t>() && json.as_integer() > 0
             ? static_cast<std::size_t>(json.as_integer())
             : 0;
}

/// As the specification asks, a logical type that is unknown or invalid is ignored.
void set_logical(Type& type, const Value& json) {
  using namespace std::chrono_literals;
  using enum Logical;
  struct Known {
    std::string_view name;
    Kind kind;
    Logical logical;
    Duration unit{};
  };
  constexpr std::array<Known, 12> kKnown{
      {{"date", Kind::Int, Date, 24h},
       {"time-millis", Kind::Int, TimeOfDay, 1ms},
       {"time-micros", Kind::Long, TimeOfDay, 1us},
       {"timestamp-millis", Kind::Long, Timestamp, 1ms},
       {"timestamp-micros", Kind::Long, Timestamp, 1us},
       {"timestamp-nanos", Kind::Long, Timestamp, 1ns},
       {"local-timestamp-millis", Kind::Long, LocalTimestamp, 1ms},
       {"local-timestamp-micros", Kind::Long, LocalTimestamp, 1us},
       {"local-timestamp-nanos", Kind::Long, LocalTimestamp, 1ns},
       {"decimal", Kind::Bytes, Decimal},
       {"decimal", Kind::Fixed, Decimal},
       {"uuid", Kind::Fixed, Uuid}}};
  const auto* const known = std::ranges::find_if(kKnown, [&](const Known& it) {
    return it.kind == type.kind && json["logicalType"] == Value{it.name};
  });
  if (known == kKnown.end()) return;
  constexpr std::size_t kUuidBytes = 16;
  constexpr std::size_t kLargestScale = 16'383;  // PostgreSQL's.
  type.precision = count_in(json["precision"]);
  type.scale = count_in(json["scale"]);
  const bool has_digits =
      type.precision > 0 && type.scale <= std::min(type.precision, kLargestScale);
  if (known->logical == Decimal && !has_digits) return;
  if (known->logical == Uuid && type.size != kUuidBytes) return;
  type.logical = known->logical;
  type.unit = known->unit;
}

bool is_integer(const Type& type) { return type.kind == Kind::Int || type.kind == Kind::Long; }
bool is_real(const Type& type) { return type.kind == Kind::Float || type.kind == Kind::Double; }
bool is_plain_number(const Type& type) {
  return (is_integer(type) || is_real(type)) && type.logical == Logical::None;
}
bool is_object(const Type& type) { return type.kind == Kind::Record || type.kind == Kind::Map; }
bool is_text(const Type& type) {
  if (type.logical != Logical::None) return type.logical != Logical::Decimal;
  return type.kind == Kind::String || type.kind == Kind::Bytes || type.kind == Kind::Fixed ||
         type.kind == Kind::Enum;
}

/// Whether a branch's JSON could be that of another. A time that is out of range is an integer.
bool needs_name(const Type& branch, const Type& other) {
  if (is_plain_number(branch)) return false;
  if (branch.logical == Logical::Decimal) {
    return is_integer(other) || is_real(other) || other.logical == Logical::Decimal;
  }
  return (is_text(branch) && is_text(other)) || (is_object(branch) && is_object(other)) ||
         (is_integer(branch) && is_integer(other));
}

std::vector<Spelling> spell_branches(const std::vector<const Type*>& branches) {
  const auto has_rival = [&](const Type* branch) {
    return std::ranges::any_of(branches, [&](const Type* other) {
      return other != branch && needs_name(*branch, *other);
    });
  };
  const auto has = [&](Kind kind) { return std::ranges::count(branches, kind, &Type::kind) > 0; };
  // Beside a wrapped branch, a record or a map could be taken for the wrapper.
  const bool has_wrapper = std::ranges::any_of(branches, has_rival);
  std::vector<Spelling> spellings;
  for (const Type* branch : branches) {
    if (has_wrapper && (is_object(*branch) || has_rival(branch))) {
      spellings.push_back(Spelling::Wrapped);
    } else {
      const bool is_wide = (branch->kind == Kind::Long && has(Kind::Int)) ||
                           (branch->kind == Kind::Double && has(Kind::Float));
      spellings.push_back(is_wide ? Spelling::Wide : Spelling::Plain);
    }
  }
  return spellings;
}

Value write_type(const Type& type, std::set<std::string>& defined) {
  Value::List inner;
  if (type.kind == Kind::Union) {
    for (const Type* branch : type.parts) inner.push_back(write_type(*branch, defined));
    return inner;
  }
  if (!type.name.empty() && !defined.insert(type.name).second) return type.name;
  const std::string_view kind = kKindNames.at(static_cast<std::size_t>(type.kind));
  if (type.attributes.is_null()) return kind;
  Value json = Value::object({{"type", kind}});
  if (!type.name.empty()) json.set("name", type.name);
  // A name with no dot would take the namespace of the enclosing record.
  if (!type.name.empty() && type.name.find('.') == std::string::npos && defined.size() > 1) {
    json.set("namespace", "");
  }
  for (const Member& member : type.attributes.as_object()) json.set(member.name, member.value);
  if (!type.parts.empty()) json.set(part_name(type.kind), write_type(*type.parts.front(), defined));
  for (const Field& field : type.fields) {
    inner.emplace_back(field.declaration).set("type", write_type(*field.type, defined));
  }
  if (type.kind == Kind::Record) json.set("fields", std::move(inner));
  return json;
}

}  // namespace

std::string_view Type::branch_name() const {
  return name.empty() ? kKindNames.at(static_cast<std::size_t>(kind)) : std::string_view{name};
}

Value Type::json() const {
  std::set<std::string> defined;
  return write_type(*this, defined);
}

OutputType Type::cell_type() const {
  if (kind == Kind::Union) {
    if (std::ranges::count(spellings, Spelling::Wrapped) > 0) return OutputType::Text;
    std::set<OutputType> types;
    for (const Type* branch : parts) {
      if (branch->kind != Kind::Null) types.insert(branch->cell_type());
    }
    if (types == std::set{OutputType::Integer, OutputType::Number}) return OutputType::Number;
    return types.size() == 1 ? *types.begin() : OutputType::Text;
  }
  constexpr std::size_t kDigitsOfDouble = 15;
  if (logical == Logical::Timestamp) return OutputType::Time;
  if (logical == Logical::Decimal && precision <= kDigitsOfDouble) return OutputType::Number;
  if (logical != Logical::None) return OutputType::Text;
  if (kind == Kind::Int || kind == Kind::Long) return OutputType::Integer;
  if (kind == Kind::Float || kind == Kind::Double) return OutputType::Number;
  return kind == Kind::Boolean ? OutputType::Flag : OutputType::Text;
}

const Type& Schema::parse(const Value& json, const std::string& space) try {
  if (json.is<std::string>()) return parse_name(json.as_string(), space);
  if (json.is<Value::List>()) {
    Type& type = types_.emplace_back(Type{Kind::Union});
    for (const Value& branch : json.as_list()) {
      type.parts.push_back(&parse(branch, space));
      if (type.parts.back()->kind == Kind::Union) throw InputError("a union contains a union");
    }
    type.spellings = spell_branches(type.parts);
    return type;
  }
  if (!json.is<Value::Object>()) throw InputError(quote(json.json()) + " is not a type");
  const Value& name = json["type"];
  const Kind kind = name.is<std::string>() ? kind_named(name.as_string()) : Kind::Union;
  if (kind == Kind::Union) return parse(name, space);

  Type& type = types_.emplace_back(Type{kind});
  type.attributes = json.without({"type", "name", "namespace", "fields", "items", "values"});
  type.size = count_in(json["size"]);
  set_logical(type, json);
  if (kind == Kind::Array || kind == Kind::Map) {
    type.parts.push_back(&parse(json[part_name(kind)], space));
  }
  const bool is_named = kind == Kind::Record || kind == Kind::Enum || kind == Kind::Fixed;
  return is_named ? parse_named(type, json, space) : type;
} catch (const UsageError& error) {
  throw InputError(error.what());
}

const Type& Schema::parse_name(const std::string& name, const std::string& space) {
  if (const Kind kind = kind_named(name); kind <= Kind::String) {
    return types_.emplace_back(Type{kind});
  }
  auto found = named_.find(name.find('.') == std::string::npos ? space + '.' + name : name);
  if (found == named_.end()) found = named_.find(name);
  if (found == named_.end()) throw InputError("the type " + quote(name) + " is not defined");
  return *found->second;
}

const Type& Schema::parse_named(Type& type, const Value& json, const std::string& space) {
  type.name = json["name"].as_string();
  const std::string& prefix = json["namespace"].is_null() ? space : json["namespace"].as_string();
  if (type.name.find('.') == std::string::npos && !prefix.empty()) {
    type.name.insert(0, prefix + '.');
  }
  const Type& first = *named_.emplace(type.name, &type).first->second;
  if (type.kind == Kind::Enum) type.symbols = json["symbols"].as_strings();
  if (type.kind != Kind::Record) return first;
  const std::size_t dot = type.name.rfind('.');
  const std::string inner = type.name.substr(0, dot == std::string::npos ? 0 : dot);
  for (const Value& field : json["fields"].as_list()) {
    const Type& its = parse(field["type"], inner);
    type.fields.push_back({field["name"].as_string(), &its, field.without({"type"})});
  }
  return first;
}

Value parse_json(std::string_view text) { return json::read_value(json::parse(text)); }

}  // namespace stillwell::detail::avro
