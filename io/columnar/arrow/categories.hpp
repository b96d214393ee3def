#pragma once

#include <cstdint>
#include <vector>

#include "io/columnar/arrow/support.hpp"

// The *categories* of a dictionary column are its distinct values, in their order. A null pointer
// stands for none.

namespace stillwell::detail::columnar {

bool is_ordered(const arrow::DataType& type);
/// Whether a dictionary's own values are worth keeping: it is ordered, or it is pandas' kind.
bool has_categories(const arrow::DataType& type);

/// The categories that Polars lists in the metadata of an Enum, or null for any other field.
ArrayPtr enum_categories(const arrow::Field& field);

/// `known`, followed by the values of `more` that it lacks.
ArrayPtr with_categories(const ArrayPtr& known, const ArrayPtr& more);
/// Whether `whole` has all of `part`, in the same order.
bool keeps_order(const ArrayPtr& whole, const ArrayPtr& part);
/// The rows of `values` that are neither null nor among `categories`.
std::vector<std::uint32_t> rows_outside(const ArrayPtr& categories, const ArrayPtr& values);

}  // namespace stillwell::detail::columnar
