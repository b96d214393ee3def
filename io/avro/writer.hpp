#pragma once

#include "io/avro/datum.hpp"
#include "io/avro/schema.hpp"
#include "stillwell/core/buffer.hpp"

namespace stillwell::detail::avro {

enum class Match : std::uint8_t {
  /// The datum is as `append_as_json` gives a value of this very type.
  Exact,
  /// It may be of an earlier version: a missing field has its default, and an integer is promoted.
  Promoted,
  /// It is a default in a schema, where a decimal is spelt as bytes and a float may be rounded.
  Default,
};

/// Appends a datum in Avro's binary encoding. Returns false, and appends nothing, if the datum does
/// not fit the type, or does not show which branch of a union it is of.
bool append_as_avro(Buffer& out, const Type& type, const Datum& datum, Match match);

}  // namespace stillwell::detail::avro
