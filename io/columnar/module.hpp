#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/files/part_encoder.hpp"
#include "stillwell/io/files.hpp"

// The interface of the shared module that is built from arrow/. Only the module links Apache
// Arrow, so everything else runs where Arrow is not installed. Both sides come from one build.

namespace stillwell::detail {

/// Follows the name in a `DataType::arrow` of timestamps that are in the job's time zone.
inline constexpr std::string_view kLocalTime = " local";

/// The key of an `OutputMark` in a footer.
inline constexpr const char* kOutputMarkKey = "stillwell:output";

struct EncoderOptions {
  /// Empty for the format's default.
  std::string compression;
  /// As `OutputMark::text`.
  std::string mark;
  /// Whether the files are parts of a folder, which must all have the same types.
  bool is_folder = false;
  /// Whether the first file is also the last, so that its types need not suit later rows.
  bool is_final = false;
};

/// Rows of a file. The subclass owns their cells.
struct ColumnarBatch {
  virtual ~ColumnarBatch() = default;

  std::size_t rows = 0;
  /// One for each column that was asked for.
  std::vector<Column> columns;
};

/// An open Parquet or Arrow IPC file. Any thread may call it, but only one at a time. Damage throws
/// `InputError`.
class ColumnarReader {
 public:
  virtual ~ColumnarReader() = default;

  [[nodiscard]] virtual std::vector<std::string> names() const = 0;
  /// Call before `start`.
  [[nodiscard]] virtual std::vector<DataType> types() = 0;
  /// The footer's value for `kOutputMarkKey`, or empty.
  [[nodiscard]] virtual std::string output_mark() const = 0;
  /// The number of rows, if it is known without reading them.
  [[nodiscard]] virtual std::optional<std::int64_t> rows() const = 0;

  /// Prepares to read some columns, in ascending order, from a row on. If the column named `local`
  /// has timestamps without a zone, they become texts, for the job to read in its own time zone.
  virtual void start(std::int64_t row, const std::vector<int>& columns,
                     const std::string& local) = 0;
  /// Returns at least one row, or null at the end.
  virtual std::unique_ptr<ColumnarBatch> next() = 0;
};

class ArrowModule {
 public:
  virtual ~ArrowModule() = default;

  /// Recognises the format by the file's first bytes. With `may_grow`, an Arrow stream counts as
  /// cut short unless it has its end marker.
  [[nodiscard]] virtual std::unique_ptr<ColumnarReader> open(const std::string& path,
                                                             bool may_grow) const = 0;
  /// A type that holds the values of two types that a reader has given.
  [[nodiscard]] virtual DataType common_type(const DataType& a, const DataType& b) const = 0;

  /// Returns the reason why rows cannot join an output with this committed schema, if any.
  [[nodiscard]] virtual std::optional<std::string> schema_error(const Layout& layout,
                                                                const Value& schema) const = 0;
  [[nodiscard]] virtual std::unique_ptr<PartEncoder> encoder(Format format,
                                                             const EncoderOptions& options,
                                                             const Layout& layout,
                                                             const Value& schema) const = 0;
};

/// Loads the module on first use. Throws `UsageError`, which says what to install, if it cannot.
const ArrowModule& arrow_module();

/// A type for a column that two inputs or files have. An empty type yields to the other.
DataType common_type(const DataType& a, const DataType& b);

}  // namespace stillwell::detail

/// The module's one exported symbol.
extern "C" [[gnu::visibility("default")]] const stillwell::detail::ArrowModule*
stillwell_arrow_module_1();
