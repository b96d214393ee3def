#include "state/evolve/state_compatibility.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/format.h>

#include "state/format/from_json.hpp"
#include "state/format/stored_tables.hpp"
#include "state/format/to_json.hpp"

namespace stillwell::detail {
namespace {

using enum StateCompatibility::Verdict;

void need(StateCompatibility& compatibility, StateCompatibility::Verdict verdict,
          std::string reason = {}) {
  if (verdict <= compatibility.verdict) return;
  compatibility.verdict = verdict;
  compatibility.reason = std::move(reason);
}

bool has_grown(const Value& before, const Value& now) {
  if (before.is_number() && now.is_number()) return now.as_number() >= before.as_number();
  if (!before.is<std::string>() || !now.is<std::string>()) return false;
  return parse_duration(now.as_string()) >= parse_duration(before.as_string());
}

Evolves rule_for(const OperatorInfo* info, const std::string& name) {
  if (name == "pick") return Evolves::Freely;
  if (info == nullptr) return Evolves::Never;
  const auto param = std::ranges::find(info->params, name, &ParamInfo::name);
  return param == info->params.end() ? Evolves::Never : param->evolves;
}

bool follows_default(const OperatorInfo* info, const std::string& name, const Value& before,
                     const Value& now) {
  return info != nullptr && std::ranges::any_of(info->params, [&](const ParamInfo& param) {
           return param.name == name && !before.is_null() && before == param.former_default &&
                  now == param.default_value;
         });
}

void compare_step_params(const Value& before, const Value& now, const OperatorInfo* info,
                         StateCompatibility& compatibility) {
  if (before["op"] != now["op"]) {
    need(compatibility, Never, "it is another operator");
    return;
  }
  std::set<std::string> names;
  for (const Value* step : {&before, &now}) {
    for (const Member& param : step->as_object()) names.insert(param.name);
  }
  const auto has_group = [&](const Value& step) {
    return std::ranges::any_of(step.as_object(), [&](const Member& param) {
      return rule_for(info, param.name) == Evolves::InGroup;
    });
  };
  if (has_group(before) != has_group(now)) need(compatibility, Never, "it is another method");
  for (const std::string& name : names) {
    if (before[name] == now[name] || follows_default(info, name, before[name], now[name])) continue;
    const Evolves rule = rule_for(info, name);
    if (rule == Evolves::Never) need(compatibility, Never, "its states depend on " + name);
    if ((rule == Evolves::Upward || rule == Evolves::Limit) &&
        !has_grown(before[name], now[name])) {
      need(compatibility, Never, name + " can only grow");
    }
    if (before[name].is_number() != now[name].is_number() && !before[name].is_null() &&
        !now[name].is_null() && (before[name].is<std::string>() || now[name].is<std::string>())) {
      need(compatibility, Never, name + " changes between rows and a duration");
    }
    need(compatibility, OnRequest);
  }
}

void compare_operators(const Value& before, const Signature& signature,
                       StateCompatibility& compatibility) {
  if (signature.emit_mode == EmitMode::Map && before["op"] == signature.description["op"]) return;
  if (signature.emit_mode == EmitMode::Silence && before["op"] == signature.description["op"]) {
    if (before != signature.description) need(compatibility, OnRequest);
    return;
  }
  if (signature.emit_mode == EmitMode::Window || signature.emit_mode == EmitMode::Lookup) {
    if (before != signature.description) need(compatibility, Never, "it has another definition");
    return;
  }
  const auto steps_of = [](const Value& op) {
    return op["op"] == Value{"chain"} ? op["steps"].as_list() : Value::List{op};
  };
  const Value::List old_steps = steps_of(before);
  const Value::List steps = steps_of(signature.description);
  if (old_steps.size() != steps.size()) need(compatibility, Never, "it is another operator");
  for (std::size_t i = 0; i < steps.size() && compatibility.verdict != Never; ++i) {
    // The output that a step picks is the next step's input.
    if (i + 1 < steps.size() && old_steps[i]["pick"] != steps[i]["pick"]) {
      need(compatibility, Never, "a step has another input");
    }
    compare_step_params(old_steps[i], steps[i],
                        i < signature.declared.size() ? signature.declared[i] : nullptr,
                        compatibility);
  }
}

/// Returns T if the schema is `[form, T]`, and otherwise null.
const Value* inside(const Value& schema, std::string_view form) {
  if (!schema.is<Value::List>()) return nullptr;
  const Value::List& list = schema.as_list();
  return list.size() == 2 && list.front() == Value{form} ? &list.back() : nullptr;
}

bool is_wider_number(const std::string& from, const std::string& to) {
  const auto bits = [](const std::string& type) {
    const std::size_t digits = type.find_first_of("123456789");
    return digits == std::string::npos ? 0 : std::stoi(type.substr(digits));
  };
  if (bits(from) == 0 || bits(to) == 0) return false;
  if (to == "float64") return true;
  if (from.starts_with("float") || to.starts_with("float")) return false;
  return bits(to) > bits(from) && (to.starts_with("int") || from.starts_with("uint"));
}

/// Whether every value of type `from` is also a value of type `to`.
bool widens(const Value& from, const Value& to) {
  if (from == to) return true;
  for (const char* form : {"optional", "loose"}) {
    if (const Value* const wrapped = inside(to, form)) {
      const Value* const old = inside(from, form);
      return widens(old != nullptr ? *old : from, *wrapped);
    }
  }
  // A float64 can represent Python's None, as a special NaN.
  if (const Value* const old = inside(from, "optional")) {
    return to == Value{"float64"} && widens(*old, to);
  }
  if (from.is<std::string>() && to.is<std::string>()) {
    return is_wider_number(from.as_string(), to.as_string());
  }
  if (from.is<Value::List>() && to.is<Value::List>()) {
    return std::ranges::equal(from.as_list(), to.as_list(), widens);
  }
  if (!from.is<Value::Object>() || !to.is<Value::Object>()) return false;
  return from.as_object().size() == to.as_object().size() &&
         std::ranges::all_of(from.as_object(), [&](const Member& field) {
           return widens(field.value, to[field.name]);
         });
}

/// The fields of a struct or of a nested dataclass, or null.
const Value* fields_of(const Value& schema) {
  const Value* const loose = inside(schema, "loose");
  const Value* const record = loose != nullptr ? loose : &schema;
  return record->is<Value::Object>() ? record : nullptr;
}

bool are_records(const Value& from, const Value& to) {
  return fields_of(from) != nullptr && fields_of(to) != nullptr &&
         from.is<Value::List>() == to.is<Value::List>();
}

void compare_state_fields(const Value& from, const Value& to, const std::string& path,
                          StateCompatibility& compatibility) {
  const std::size_t lost_before = compatibility.lost.size();
  for (const auto& [name, type] : from.as_object()) {
    if (to[name].is_null()) compatibility.lost.push_back(path + name);
  }
  const bool loses = compatibility.lost.size() > lost_before;
  for (const auto& [name, type] : to.as_object()) {
    const Value& old = from[name];
    if (old.is_null()) {
      if (loses) need(compatibility, OnRequest);  // It may be a new name for what is lost.
    } else if (are_records(old, type)) {
      compare_state_fields(*fields_of(old), *fields_of(type), path + name + ".", compatibility);
    } else if (!widens(old, type)) {
      need(compatibility, Never,
           fmt::format("the field {}{} has another type, which takes a higher version and an "
                       "upgrade function",
                       path, name));
    }
  }
}

std::map<std::string, std::string_view> split(const Value& fields, std::string_view bytes) {
  std::map<std::string, std::string_view> parts;
  ByteReader in{bytes};
  for (const auto& [name, type] : fields.as_object()) parts[name] = json::take_state(type, in);
  in.expect_end();
  return parts;
}

/// Converts a state or field to a new schema. `fresh` is the same field of a newly created state.
void convert(Buffer& out, const Value& from, std::string_view bytes, const Value& to,
             std::string_view fresh) {
  const bool is_loose = from.is<Value::List>();
  if (from == to || (are_records(from, to) && is_loose && bytes.front() != 0)) {
    out.append(bytes);
  } else if (are_records(from, to) && (!is_loose || fresh.front() == 0)) {
    const std::size_t flag = is_loose ? 1 : 0;
    out.append(bytes.substr(0, flag));
    auto old = split(*fields_of(from), bytes.substr(flag));
    auto defaults = split(*fields_of(to), fresh.substr(flag));
    for (const auto& [name, type] : fields_of(to)->as_object()) {
      if (old.contains(name)) {
        convert(out, (*fields_of(from))[name], old[name], type, defaults[name]);
      } else {
        out.append(defaults[name]);
      }
    }
  } else {
    Buffer text;
    ByteReader in{bytes};
    json::write_state(text, from, in);
    json::read_state(out, to, json::parse(text.view()));
  }
}

void compare_state_schemas(const Value& before, const AnyOperator& op,
                           StateCompatibility& compatibility) {
  const Signature& signature = op.signature();
  const Value& version = before["state_version"];
  const Value& schema = before["schema"];
  if (version != signature.state_version) {
    if (!signature.upgrade || !has_grown(version, signature.state_version)) {
      need(compatibility, Never,
           signature.upgrade ? "the stored states are of a later version"
                             : "a new state version takes an upgrade function");
      return;
    }
    compatibility.convert = [upgrade = signature.upgrade, from = version.as_integer(),
                             schema](auto bytes) { return upgrade(from, schema, bytes); };
  } else if (schema != signature.schema) {
    compare_state_fields(schema, signature.schema, "", compatibility);
    compatibility.convert = [schema, op](std::string_view bytes) {
      Buffer out;
      convert(out, schema, bytes, op.signature().schema, op.initial_state());
      return std::string{out.view()};
    };
  }
}

}  // namespace

StateCompatibility check_compatibility(const Value& before, const Value& now,
                                       const AnyOperator& op) {
  if (before["by"] != now["by"]) return {Never, "its states are of another key"};
  if (describes_lookup(before) && before["schema"] != now["schema"]) {
    return {Never, "its table has other columns"};
  }
  StateCompatibility compatibility;
  if (const Value none = Value::object({}); before["schema"] == none && now["schema"] == none &&
                                            op.signature().emit_mode == EmitMode::Row) {
    const auto meaning = [](const Value& stage) { return stage.without({"table", "outputs"}); };
    return {meaning(before) == meaning(now) ? Freely : OnRequest};
  }
  if (before["when"] != now["when"]) need(compatibility, OnRequest);
  compare_operators(before["operator"], op.signature(), compatibility);
  if (before["input"] != now["input"] || before["target"] != now["target"]) {
    need(compatibility, Never, "its states are of other columns");
  }
  if (before["timed"] != now["timed"]) {
    need(compatibility, Never, "it changes between rows and time");
  }
  if (compatibility.verdict != Never) compare_state_schemas(before, op, compatibility);
  return compatibility;
}

}  // namespace stillwell::detail
