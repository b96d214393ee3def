#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <parquet/metadata.h>
#include <parquet/properties.h>
#include <parquet/schema.h>

#include "core/os/thread_pool.hpp"
#include "io/columnar/arrow/appender.hpp"
#include "io/columnar/arrow/output_schema.hpp"
#include "io/columnar/arrow/piece_stream.hpp"

namespace stillwell::detail::columnar {

using Properties = std::shared_ptr<parquet::WriterProperties>;

/// One column of a row group, as if it were a file: `footer` has the offsets of its chunks.
struct EncodedColumn {
  std::shared_ptr<PieceStream> bytes;
  std::shared_ptr<parquet::FileMetaData> footer;
};

/// Encodes one column of a row group in memory, so that columns can be encoded side by side.
class ColumnEncoder {
 public:
  virtual ~ColumnEncoder() = default;

  /// Takes an array of the column's plain type.
  virtual void write(const ArrayPtr& array) = 0;
  virtual EncodedColumn finish() = 0;
  /// As `Restorer::values`.
  [[nodiscard]] virtual std::int64_t categories() const { return 0; }
};

std::shared_ptr<parquet::SchemaDescriptor> parquet_schema(const arrow::Schema& schema,
                                                          const Properties& properties);

/// A quicker encoder for the most common types, or null for any other.
std::unique_ptr<ColumnEncoder> flat_encoder(const std::shared_ptr<arrow::Field>& field,
                                            const Properties& properties);

/// An open row group. Only the thread that owns the pool may call it.
class RowGroup {
 public:
  /// `threads` may be null.
  RowGroup(const OutputSchema& schema, Properties properties, ThreadPool* threads);

  /// Starts to encode plain batches, once the earlier ones are done.
  void write(const Batches& batches);
  /// Appends the row group to a file, and returns a footer that has only this group. It also makes
  /// room in the schema for the dictionaries.
  std::string finish(Appender& file, OutputSchema& schema);

 private:
  void start_on_columns(const std::function<void(std::size_t)>& work);
  void wait();

  Properties properties_;
  ThreadPool* threads_;
  std::int64_t rows_ = 0;
  std::vector<std::unique_ptr<ColumnEncoder>> columns_;
  std::vector<EncodedColumn> encoded_;
  /// They use the other members, so they come last.
  std::vector<ThreadPool::Task> tasks_;
};

}  // namespace stillwell::detail::columnar
