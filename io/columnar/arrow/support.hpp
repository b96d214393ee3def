#pragma once

#include <cerrno>
#include <memory>
#include <utility>
#include <vector>

#include <arrow/api.h>
#include <arrow/util/io_util.h>

#include "stillwell/core/error.hpp"

namespace stillwell::detail::columnar {

using TypePtr = std::shared_ptr<arrow::DataType>;
using ArrayPtr = std::shared_ptr<arrow::Array>;
using BatchPtr = std::shared_ptr<arrow::RecordBatch>;
using SchemaPtr = std::shared_ptr<arrow::Schema>;
using Metadata = std::shared_ptr<const arrow::KeyValueMetadata>;
using Batches = std::vector<BatchPtr>;

/// Throws `IoError`. Its code is `ENOTSUP` for a feature that Arrow lacks, and otherwise 0 unless a
/// system call failed.
inline void check(const arrow::Status& status) {
  if (status.ok()) [[likely]] {
    return;
  }
  throw IoError(status.message(),
                status.IsNotImplemented() ? ENOTSUP : arrow::internal::ErrnoFromStatus(status));
}

template <class T>
T check(arrow::Result<T>&& result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

/// Casts an array, a builder or a type whose type id has been tested.
template <class To, class From>
auto& as(From& object) {
  return static_cast<std::conditional_t<std::is_const_v<From>, const To, To>&>(object);
}

/// Calls `visit` with a zero of the C++ type of an integer type, or else returns false.
template <class Visit>
bool visit_integer(arrow::Type::type id, const Visit& visit) {
  const auto is = [&]<class T>(T zero) {
    if (id != arrow::CTypeTraits<T>::ArrowType::type_id) return false;
    visit(zero);
    return true;
  };
  return is(std::int64_t{}) || is(std::int32_t{}) || is(std::int16_t{}) || is(std::int8_t{}) ||
         is(std::uint64_t{}) || is(std::uint32_t{}) || is(std::uint16_t{}) || is(std::uint8_t{});
}

}  // namespace stillwell::detail::columnar
