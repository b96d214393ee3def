#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/os/file.hpp"
#include "io/columnar/arrow/support.hpp"

namespace stillwell::detail::columnar {

/// Gathers small batches into larger ones.
class BatchBuffer {
 public:
  /// Returns about how much memory the batch takes.
  std::uint64_t add(BatchPtr batch);
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] Batches take();
  /// All rows as one batch. There must be a batch to take.
  [[nodiscard]] BatchPtr take_joined();

 private:
  Batches batches_;
  std::uint64_t bytes_ = 0;
};

/// The journal of an open part: a sequence of batches and Parquet footers. A footer describes row
/// groups in the part's data, which have all the rows before it. The batches after the last footer
/// are *waiting*.
class Journal {
 public:
  /// The file must outlive the journal.
  explicit Journal(const File& file);

  [[nodiscard]] bool is_empty() const { return size_ == 0; }
  [[nodiscard]] std::uint64_t waiting_bytes() const { return size_ - waiting_from_; }

  void add(const arrow::RecordBatch& batch);
  void add_footer(std::string_view footer);

  /// Visits the waiting rows in batches of a few megabytes. `schema` is the one they were added
  /// with.
  void for_waiting(const SchemaPtr& schema,
                   const std::function<void(const BatchPtr&)>& visit) const;
  void for_footers(const std::function<void(const std::string&)>& visit) const;

 private:
  struct Header {
    std::uint64_t is_footer = 0;
    std::uint64_t length = 0;
  };

  void append(bool is_footer, std::string_view content);
  /// Visits each record from an offset on, with the offset of its content.
  void for_records(std::uint64_t from,
                   const std::function<void(Header, std::uint64_t)>& visit) const;

  const File* file_;
  std::uint64_t size_;
  std::uint64_t waiting_from_ = 0;
};

}  // namespace stillwell::detail::columnar
