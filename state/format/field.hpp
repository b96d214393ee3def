#pragma once

#include <cstdint>

#include "stillwell/core/archive.hpp"
#include "stillwell/state/table.hpp"

namespace stillwell::detail {

/// Parses a text cell, such as a `--param`, as a finite number. Returns any other cell unchanged.
Value parse_if_numeric(const Value& cell);

/// The schema that describes a derived value.
Value schema_like(const Value& value);

/// Converts losslessly between a field of a state and a table cell. Lists and nested fields become
/// JSON, as in an export.
class Field {
 public:
  explicit Field(const Value& schema);

  [[nodiscard]] ColumnType type() const { return type_; }
  [[nodiscard]] bool is_nullable() const {
    return is_optional_ || form_ == Form::Float64 || type_ == ColumnType::Time;
  }

  /// Throws `StoreError` if the bytes do not match the schema.
  Value read(ByteReader& in) const;
  /// Throws `InputError` if the cell does not match the schema.
  void write(Buffer& out, const Value& cell) const;
  /// Converts a derived value to a cell of this type, or to null if it has another type.
  [[nodiscard]] Value show(const Value& derived) const;

 private:
  /// The most common types have a fast path.
  enum class Form : std::uint8_t { Float64, Int64, Other };

  Value read_other(ByteReader& in) const;
  [[nodiscard]] std::string as_json(const Value& cell) const;

  /// The schema without any outer `optional`.
  Value schema_;
  bool is_optional_ = false;
  ColumnType type_ = ColumnType::Json;
  Form form_ = Form::Other;
};

}  // namespace stillwell::detail
