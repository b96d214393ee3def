#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include <arrow/io/interfaces.h>

#include "io/columnar/arrow/support.hpp"
#include "io/columnar/module.hpp"

namespace stillwell::detail::columnar {

/// Returns a file's next batch, or null at its end.
using NextBatch = std::function<BatchPtr()>;

/// How many rows to take at a time, so that their cells stay in the CPU's cache.
inline std::int64_t batch_rows(std::size_t columns) {
  constexpr std::size_t kCells = std::size_t{1} << 17;
  return static_cast<std::int64_t>(std::clamp<std::size_t>(kCells / (columns + 1), 256, 16'384));
}

/// What differs between the formats of files that are read.
class BatchFile {
 public:
  virtual ~BatchFile() = default;

  [[nodiscard]] virtual SchemaPtr schema() const = 0;
  [[nodiscard]] virtual std::optional<std::int64_t> rows() const { return std::nullopt; }
  /// The metadata of the file and not of its schema, or null.
  [[nodiscard]] virtual Metadata footer_metadata() const = 0;
  /// Reads some columns from `row` or from an earlier one, and subtracts the rows that it passes
  /// over from `row`. Only the result of the last call may be used.
  virtual NextBatch read(std::int64_t& row, const std::vector<int>& columns) = 0;
};

using InputFile = std::shared_ptr<arrow::io::RandomAccessFile>;

std::unique_ptr<BatchFile> open_parquet(const InputFile& file);
/// Takes Arrow's file format and its stream format.
std::unique_ptr<BatchFile> open_ipc(const InputFile& file, bool may_grow);

/// As `ArrowModule::open`.
std::unique_ptr<ColumnarReader> open_reader(const std::string& path, bool may_grow);

}  // namespace stillwell::detail::columnar
