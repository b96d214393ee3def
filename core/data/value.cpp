#include "stillwell/core/value.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace {

/// A value's JSON, short enough for a message.
std::string brief(const Value& value) {
  constexpr std::size_t kLongest = 2000;
  const std::string json = value.json();
  return json.size() <= kLongest ? json : std::string{detail::cut(json, kLongest / 10)} + "...";
}

template <class T>
const T& expect(const Value& value, std::string_view what) {
  if (const T* found = std::get_if<T>(&value.variant())) return *found;
  throw UsageError(fmt::format("expected {}, found {}", what,
                               value.is_null() ? std::string{"nothing"} : brief(value)));
}

class JsonWriter {
 public:
  explicit JsonWriter(bool indent) : indent_(indent) {}

  void write(const Value& value) { std::visit(*this, value.variant()); }

  void operator()(std::monostate /*null*/) { out.append("null"); }
  void operator()(bool flag) { out.append(flag ? "true" : "false"); }
  void operator()(std::int64_t number) { out.append(std::to_string(number)); }
  void operator()(double x) { out.append(std::isfinite(x) ? detail::format_number(x) : "null"); }
  void operator()(const std::string& text) { detail::append_json_string(out, text); }
  void operator()(Time time) { detail::append_json_string(out, format_time(time)); }

  void operator()(const Value::List& items) {
    const bool lines = std::ranges::any_of(items, &Value::is<Value::Object>);
    write_all('[', ']', items, lines, [&](const Value& item) { write(item); });
  }

  void operator()(const Value::Object& members) {
    write_all('{', '}', members, !members.empty(), [&](const Member& member) {
      detail::append_json_string(out, member.name);
      out.append(": ");
      write(member.value);
    });
  }

  detail::Buffer out;

 private:
  template <class Items, class WriteItem>
  void write_all(char open, char close, const Items& items, bool lines, WriteItem write_item) {
    lines = lines && indent_;
    out.append(open);
    ++depth_;
    for (const auto& item : items) {
      if (&item != items.data()) out.append(lines ? "," : ", ");
      if (lines) new_line();
      write_item(item);
    }
    --depth_;
    if (lines) new_line();
    out.append(close);
  }

  void new_line() { out.append('\n' + std::string(2 * depth_, ' ')); }

  bool indent_;
  std::size_t depth_ = 0;
};

void compare(const std::string& path, const Value& before, const Value& after,
             std::vector<std::string>& lines) {
  if (before == after) return;
  if (!before.is<Value::Object>() || !after.is<Value::Object>()) {
    const auto show = [](const Value& value) { return value.is_null() ? "none" : brief(value); };
    lines.push_back(fmt::format("{}: {} -> {}", path, show(before), show(after)));
    return;
  }
  const std::string prefix = path.empty() ? "" : path + ".";
  for (const auto& [name, value] : before.as_object()) {
    compare(prefix + name, value, after[name], lines);
  }
  for (const auto& [name, value] : after.as_object()) {
    if (before[name].is_null()) compare(prefix + name, {}, value, lines);
  }
}

}  // namespace

Value::Value() = default;
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;
Value::Value(bool value) : variant_(value) {}
Value::Value(std::int64_t value) : variant_(value) {}
Value::Value(double value) : variant_(value) {}
Value::Value(std::string value) : variant_(std::move(value)) {}
Value::Value(std::string_view value) : variant_(std::string{value}) {}
Value::Value(const char* value) : variant_(std::string{value}) {}
Value::Value(Time value) : variant_(value) {}
Value::Value(List items) : variant_(std::move(items)) {}
Value::Value(Object members) : variant_(std::move(members)) {}

Value Value::list(std::initializer_list<Value> items) { return List(items); }
Value Value::object(std::initializer_list<Member> members) { return Object(members); }
Value Value::strings(std::span<const std::string> items) {
  return List(items.begin(), items.end());
}

bool Value::as_bool() const { return expect<bool>(*this, "true or false"); }
const std::string& Value::as_string() const { return expect<std::string>(*this, "a text"); }
const Value::List& Value::as_list() const { return expect<List>(*this, "a list"); }
const Value::Object& Value::as_object() const { return expect<Object>(*this, "a table"); }

std::int64_t Value::as_integer() const {
  const double* x = std::get_if<double>(&variant_);
  if (x != nullptr && *x == std::trunc(*x) && std::abs(*x) < 0x1p63) {
    return static_cast<std::int64_t>(*x);
  }
  return expect<std::int64_t>(*this, "a whole number");
}

double Value::as_number() const {
  if (const auto* whole = std::get_if<std::int64_t>(&variant_)) return static_cast<double>(*whole);
  return expect<double>(*this, "a number");
}

std::vector<std::string> Value::as_strings() const {
  if (is_null()) return {};
  if (!is<List>()) return {as_string()};
  std::vector<std::string> strings;
  for (const Value& item : as_list()) strings.push_back(item.as_string());
  return strings;
}

const Value& Value::operator[](std::string_view name) const {
  static const Value null;
  if (is_null()) return null;
  const Object& members = as_object();
  const auto found = std::ranges::find(members, name, &Member::name);
  return found == members.end() ? null : found->value;
}

void Value::set(std::string_view name, Value value) {
  if (is_null()) variant_ = Object{};
  auto& members = std::get<Object>(variant_);
  const auto found = std::ranges::find(members, name, &Member::name);
  if (found == members.end()) {
    members.push_back({std::string{name}, std::move(value)});
  } else {
    found->value = std::move(value);
  }
}

Value Value::without(std::initializer_list<std::string_view> names) const {
  Object kept = as_object();
  std::erase_if(kept, [&](const Member& m) { return std::ranges::count(names, m.name) > 0; });
  return kept;
}

std::string Value::json(bool indent) const {
  JsonWriter writer{indent};
  writer.write(*this);
  return std::string{writer.out.view()};
}

bool Value::operator==(const Value& other) const { return variant_ == other.variant_; }

std::vector<std::string> detail::differences(const Value& before, const Value& after) {
  std::vector<std::string> lines;
  compare("", before, after, lines);
  return lines;
}

}  // namespace stillwell
