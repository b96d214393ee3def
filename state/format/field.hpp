#pragma once

#include <cstdint>

#include "stillwell/core/archive.hpp"
#include "stillwell/state/table.hpp"

namespace stillwell::detail {

/// The finite number that a text spells, or else the cell itself. A `--param` is always a text.
Value number_if_spelt(const Value& cell);

/// One field of a state as a table's cell, and back with every bit. Lists and nested fields are
/// JSON, as in an export.
class Field {
 public:
  explicit Field(const Value& schema);

  [[nodiscard]] ColumnType type() const { return type_; }
  [[nodiscard]] bool is_nullable() const {
    return is_optional_ || form_ == Form::Float64 || type_ == ColumnType::Time;
  }

  /// Throws `StoreError` if the bytes do not fit.
  Value read(ByteReader& in) const;
  /// Throws `InputError` if the cell does not.
  void write(Buffer& out, const Value& cell) const;
  /// A derived value as a cell of this type, or null.
  [[nodiscard]] Value show(const Value& derived) const;

 private:
  /// The commonest have a short way.
  enum class Form : std::uint8_t { Float64, Int64, Other };

  Value read_other(ByteReader& in) const;
  [[nodiscard]] std::string as_json(const Value& cell) const;

  /// Without the `optional` around a simple type.
  Value schema_;
  bool is_optional_ = false;
  ColumnType type_ = ColumnType::Json;
  Form form_ = Form::Other;
};

}  // namespace stillwell::detail
