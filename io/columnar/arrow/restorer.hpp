#pragma once

#include <map>
#include <vector>

#include "io/columnar/arrow/support.hpp"

namespace stillwell::detail::columnar {

/// Gives plain arrays their dictionaries and extension types back. A dictionary starts with its
/// prototype's values and only grows, so indices that were given out earlier stay valid.
class Restorer {
 public:
  explicit Restorer(const arrow::RecordBatch& prototype);

  BatchPtr restore(const arrow::RecordBatch& plain, const SchemaPtr& schema);
  /// The number of values in the dictionary of a column, or 0 if it has none itself.
  [[nodiscard]] std::int64_t values(int column) const;

 private:
  using Data = std::shared_ptr<arrow::ArrayData>;
  /// A column's index, and then the index of a child at each level.
  using Path = std::vector<int>;

  Data restore(const Data& plain, const TypePtr& type, const Path& path);

  std::map<Path, ArrayPtr> dictionaries_;
};

/// The schema with 32-bit indices in place of narrower ones, which may overflow.
SchemaPtr with_wide_indices(const arrow::Schema& schema);

}  // namespace stillwell::detail::columnar
