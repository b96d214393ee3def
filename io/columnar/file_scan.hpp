#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "io/columnar/dataset.hpp"
#include "io/columnar/module.hpp"
#include "io/columnar/prefetcher.hpp"
#include "io/columnar/read_log.hpp"
#include "state/job/read_context.hpp"

namespace stillwell::detail {

/// The job's time column if the job reads times without a zone as local ones, or else empty.
std::string local_time_column(const ReadContext& context);

/// Reads one Parquet or Arrow file from its position.
class FileScan {
 public:
  /// Throws `InputError` if the file is damaged or unfinished.
  FileScan(FileEntry file, ReadLog::Entry entry, std::vector<Partition> partitions, bool may_grow);

  [[nodiscard]] const FileEntry& file() const { return file_; }
  /// The file's own columns, followed by its partitions.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] std::vector<DataType> types();

  /// The batches will have `columns`, of which the absent ones are null. So are those that the job
  /// does not need, unless `context.every_column`.
  void start(std::vector<std::string> columns, const ReadContext& context);
  /// Returns null at the end.
  Rows* read();
  /// The file's entry after the first `rows` rows of the last batch.
  [[nodiscard]] ReadLog::Entry entry_after(std::size_t rows) const;
  /// The share of the file that has been read, or 0 if that is unknown.
  [[nodiscard]] double fraction() const;

 private:
  Column constant(std::size_t place, std::size_t rows);

  FileEntry file_;
  File opened_;
  /// Counts the rows before the last batch.
  ReadLog::Entry entry_;
  std::unique_ptr<ColumnarReader> reader_;
  std::optional<std::int64_t> total_;
  std::vector<std::string> names_;
  std::vector<Partition> partitions_;
  Origin origin_;
  const Origin* origins_ = &origin_;

  std::vector<std::string> columns_;
  /// For each of `columns_`: its place in a batch or, past those, in `partitions_` or nowhere.
  std::vector<std::size_t> places_;
  /// The cells of each partition, and then of an absent column.
  std::deque<OwnedColumn> constants_;
  std::vector<std::int64_t> lines_;
  Rows rows_;

  const ThreadPool* threads_ = nullptr;
  std::unique_ptr<ColumnarBatch> batch_;
  /// Null while the job has one worker. It comes last, so that it ends before the reader does.
  std::unique_ptr<Prefetcher> prefetcher_;
};

}  // namespace stillwell::detail
