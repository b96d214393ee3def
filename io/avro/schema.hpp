#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "stillwell/core/outputs.hpp"
#include "stillwell/core/value.hpp"

// Avro's C library is not used. In 1.11 it drops logical types, refuses a default that has a zero
// byte, leaks the declared length of a truncated string, and overflows the stack on deep data.

namespace stillwell::detail::avro {

enum class Kind : std::uint8_t {
  Null,
  Boolean,
  Int,
  Long,
  Float,
  Double,
  Bytes,
  String,
  Record,
  Enum,
  Fixed,
  Array,
  Map,
  Union,
};

enum class Logical : std::uint8_t {
  None,
  Date,
  TimeOfDay,
  Timestamp,
  LocalTimestamp,
  Decimal,
  Uuid
};

/// How the JSON of a union's value shows its branch.
enum class Spelling : std::uint8_t {
  /// The value alone, since it can be of no other branch.
  Plain,
  /// A long beside an int, or a double beside a float. It stays a number, and a tab follows it.
  Wide,
  /// An object whose one member has the branch's name, as in Avro's JSON encoding.
  Wrapped,
};

struct Type;

struct Field {
  std::string name;
  const Type* type;
  /// The field's JSON object, which may have a default.
  Value declaration;
};

struct Type {
  Kind kind = Kind::Null;
  /// The full name of a record, an enum or a fixed.
  std::string name{};
  std::vector<Field> fields{};
  /// A union's branches, or the one type of an array's items or a map's values.
  std::vector<const Type*> parts{};
  /// One for each of a union's branches.
  std::vector<Spelling> spellings{};
  std::vector<std::string> symbols{};
  /// The bytes of a fixed.
  std::size_t size = 0;
  Logical logical = Logical::None;
  /// What a date, a time or a timestamp counts.
  Duration unit{};
  /// A decimal's digits: in all, and after the point.
  std::size_t precision = 0;
  std::size_t scale = 0;
  /// The members of the type's JSON object, other than names and inner types.
  Value attributes{};

  /// Its name as a union's branch.
  [[nodiscard]] std::string_view branch_name() const;
  /// A schema that defines every named type that it uses.
  [[nodiscard]] Value json() const;
  /// The type of the cells that hold this type's values.
  [[nodiscard]] OutputType cell_type() const;
};

/// Parses and owns types. A schema may use the named types of those that were added before it.
class Schema {
 public:
  /// Throws `InputError` for an invalid schema. Of two definitions of one name, the first counts.
  const Type& add(const Value& json) { return parse(json, {}); }

 private:
  const Type& parse(const Value& json, const std::string& space);
  const Type& parse_name(const std::string& name, const std::string& space);
  const Type& parse_named(Type& type, const Value& json, const std::string& space);

  std::deque<Type> types_;
  std::map<std::string, const Type*> named_;
};

/// Throws `InputError` unless the text is JSON.
Value parse_json(std::string_view text);

}  // namespace stillwell::detail::avro
