#pragma once

#include <string>

#include "io/columnar/arrow/support.hpp"
#include "stillwell/state/source.hpp"

// A schema is kept as a *prototype*: a batch without rows. Unlike an Arrow schema, it has the
// values of its dictionaries, which give the order of a column's categories.

namespace stillwell::detail::columnar {

/// The prototype as an Arrow IPC stream, in base 64.
std::string encode_prototype(const arrow::RecordBatch& prototype);
BatchPtr decode_prototype(std::string_view text);

/// The type of a file's column. `DataType::arrow` has Arrow's name for it, a line end, and a
/// prototype of that one column. `categories` is null or the start of a dictionary's values.
DataType declare(const arrow::Field& field, const ArrayPtr& categories = nullptr);
/// The prototype of one column, which has no name.
BatchPtr prototype_of(const DataType& type);
DataType united_type(const DataType& a, const DataType& b);

/// The type with strings in place of the null type, at any depth.
TypePtr without_null_type(const TypePtr& type);

/// The type with each dictionary replaced by its values, and each extension by its storage.
TypePtr plain_type(const TypePtr& type);
/// A type of the same kind with other children.
TypePtr with_fields(const TypePtr& type, const arrow::FieldVector& fields);

}  // namespace stillwell::detail::columnar
