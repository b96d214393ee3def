#include "io/avro/input.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "io/avro/binary.hpp"
#include "io/avro/datum.hpp"
#include "io/avro/reader.hpp"

namespace stillwell::detail::avro {
namespace {

[[noreturn]] void refuse_framed(std::string_view what, std::string_view framed,
                                const Error& cause) {
  throw InputError(fmt::format("the {} cannot be read as Avro with schema {}: {}", what,
                               schema_id(framed), cause.what()));
}

}  // namespace

AvroInput::AvroInput(std::unique_ptr<Registry> registry, const Value& position)
    : registry_(std::move(registry)) {
  follow_latest();
  for (const Value& id : position.is_null() ? Value::List{} : position.as_list()) {
    learn_if_usable(static_cast<std::uint32_t>(id.as_integer()));
  }
}

AvroInput::Version& AvroInput::version(std::uint32_t id) {
  if (const auto known = versions_.find(id); known != versions_.end()) return *known->second;
  if (const auto now = std::chrono::steady_clock::now();
      now - unusable_since_ > std::chrono::seconds{1}) {
    unusable_.clear();
    unusable_since_ = now;
  }
  if (const auto known = unusable_.find(id); known != unusable_.end())
    throw InputError(known->second);
  try {
    auto found = std::make_unique<Version>();
    for (const Value& json : registry_->schema(id)) found->type = &found->schema.add(json);
    return *(versions_[id] = std::move(found));
  } catch (const InputError& error) {
    unusable_[id] = error.what();
    throw;
  }
}

// Ids are shared by all subjects, so their order says nothing about versions.
void AvroInput::follow_latest() {
  const std::optional<std::uint32_t> latest = registry_->latest();
  if (latest && std::exchange(latest_, latest) != latest) learn_if_usable(*latest);
}

void AvroInput::learn_if_usable(std::uint32_t id) {
  try {
    learn_fields(id);
  } catch (const InputError&) {
    return;  // It matters only to a message that has this id.
  }
}

void AvroInput::learn_fields(std::uint32_t id) {
  Version& found = version(id);
  found.are_fields_known = true;
  std::erase(learnt_, id);
  learnt_.push_back(id);
  const auto learn = [&](const std::string& name, const Type* type) {
    const auto [entry, is_new] = types_.try_emplace(name, Typed{id, type});
    if (is_new) names_.push_back(name);
    if (entry->second.id != latest_) entry->second = {id, type};
  };
  if (found.type->kind != Kind::Record) learn("value", found.type);
  for (const Field& field : found.type->fields) learn(field.name, field.type);
}

const Type& AvroInput::value_type(std::uint32_t id) {
  const Version& found = version(id);
  if (!found.are_fields_known) {
    follow_latest();
    learn_fields(id);
  }
  return *found.type;
}

std::string_view AvroInput::row(std::string_view message) {
  if (!is_framed(message)) {
    throw InputError(
        "the message is not Avro in Confluent's framing, which starts with a zero byte and a "
        "schema "
        "id");
  }
  try {
    const Type& type = value_type(schema_id(message));
    json_.clear();
    if (type.kind != Kind::Record) json_.append(R"({"value":)");
    append_as_json(json_, type, message.substr(kFrameBytes));
    if (type.kind != Kind::Record) json_.append('}');
    return json_.view();
  } catch (const InputError& error) {
    refuse_framed("message", message, error);
  }
}

std::string AvroInput::key(std::string_view message, std::string_view part) try {
  Buffer json;
  json.append('[');
  append_as_json(json, *version(schema_id(message)).type, message.substr(kFrameBytes));
  json.append(']');
  Datum list;
  list.parse(json.view());
  const Datum* key = list.items.data();
  if (key->form == Datum::Form::Object) {
    const auto found = key->items.size() == 1 ? key->items.begin()
                                              : std::ranges::find(key->items, part, &Datum::name);
    if (found != key->items.end()) key = &*found;
  }
  if (key->form <= Datum::Form::Nan) throw InputError("it is null");
  return key->text;
} catch (const InputError& error) {
  refuse_framed("message's key", message, error);
}

const Type* AvroInput::type_of(const std::string& field) const {
  const auto found = types_.find(field);
  return found == types_.end() ? nullptr : found->second.type;
}

Value AvroInput::position() const {
  std::set<std::uint32_t> ids;
  for (const auto& [name, typed] : types_) ids.insert(typed.id);
  Value::List ordered;
  for (const std::uint32_t id : learnt_) {
    if (id != latest_ && ids.contains(id)) ordered.emplace_back(id);
  }
  if (latest_ && ids.contains(*latest_)) ordered.emplace_back(*latest_);
  return ordered;
}

}  // namespace stillwell::detail::avro
