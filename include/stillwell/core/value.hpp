#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "stillwell/core/time.hpp"

namespace stillwell {

struct Member;

/// A tree like JSON's, with times and exact integers. Parameters, schemas, positions and decoded
/// states are values. An object keeps the order of its members.
class Value {
 public:
  using List = std::vector<Value>;
  using Object = std::vector<Member>;
  using Variant =
      std::variant<std::monostate, bool, std::int64_t, double, std::string, Time, List, Object>;

  Value();
  Value(bool value);
  Value(std::int64_t value);
  template <std::integral T>
  Value(T value) : Value(static_cast<std::int64_t>(value)) {}
  Value(double value);
  Value(std::string value);
  Value(std::string_view value);
  Value(const char* value);
  Value(Time value);
  Value(List items);
  Value(Object members);

  // These are out of line, because inlining them everywhere doubles the time to compile.
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  static Value list(std::initializer_list<Value> items);
  static Value object(std::initializer_list<Member> members);
  static Value strings(std::span<const std::string> items);

  [[nodiscard]] const Variant& variant() const { return variant_; }
  [[nodiscard]] bool is_null() const { return is<std::monostate>(); }
  [[nodiscard]] bool is_number() const { return is<double>() || is<std::int64_t>(); }
  template <class T>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<T>(variant_);
  }

  /// Each throws `UsageError` for another type, saying what it expected and what it found.
  [[nodiscard]] bool as_bool() const;
  [[nodiscard]] std::int64_t as_integer() const;
  [[nodiscard]] double as_number() const;
  [[nodiscard]] const std::string& as_string() const;
  [[nodiscard]] const List& as_list() const;
  [[nodiscard]] const Object& as_object() const;
  /// A list of strings. One string counts as a list of one, and null as an empty list.
  [[nodiscard]] std::vector<std::string> as_strings() const;

  /// The member of that name, or null.
  const Value& operator[](std::string_view name) const;
  /// Adds or replaces a member. Null turns into an object.
  void set(std::string_view name, Value value);
  [[nodiscard]] Value without(std::initializer_list<std::string_view> names) const;

  /// On one line, or indented. Numbers that are not finite become null.
  [[nodiscard]] std::string json(bool indent = false) const;

  bool operator==(const Value& other) const;

 private:
  Variant variant_;
};

struct Member {
  std::string name;
  Value value;

  bool operator==(const Member&) const = default;
};

namespace detail {

/// One line for each place where two values differ, such as `alpha: 0.1 -> 0.2`.
std::vector<std::string> differences(const Value& before, const Value& after);

}  // namespace detail

}  // namespace stillwell
