#pragma once

#include <optional>
#include <string>

#include <arrow/util/compression.h>

#include "io/columnar/arrow/journal.hpp"
#include "io/columnar/arrow/output_schema.hpp"
#include "io/files/part_encoder.hpp"

namespace stillwell::detail::columnar {

/// What the encoders of both formats share: rows are converted, gathered, and kept in the journal
/// until they can be encoded.
class BatchEncoder : public PartEncoder {
 public:
  BatchEncoder(const EncoderOptions& options, const Layout& layout, const Value& schema)
      : schema_(options, layout, schema), mark_(options.mark) {}

  [[nodiscard]] Value schema() const final { return schema_.encode(); }
  void begin(const PartFiles& files) override;
  std::size_t write(const Output& output, std::size_t first, std::uint64_t room) final;
  void finish() final;

 protected:
  void spill();
  [[nodiscard]] std::uint64_t waiting_bytes() const {
    return buffer_.bytes() + journal_->waiting_bytes();
  }

  OutputSchema schema_;
  /// It goes in the footer and not in the schema, which other programs copy to their own files.
  std::string mark_;
  const File* data_ = nullptr;
  std::string data_path_;
  std::unique_ptr<Journal> journal_;
  BatchBuffer buffer_;

 private:
  /// Takes over the rows of the finished part that the data is a copy of.
  virtual void extend() = 0;
  /// Called when enough rows have gathered in `buffer_`.
  virtual void drain() = 0;
  /// Encodes the waiting rows, which were added with the schema `kept`, and ends the file.
  virtual void complete(const SchemaPtr& kept) = 0;

  /// In the last batch.
  std::uint64_t bytes_per_row_ = 0;
};

/// The codec of a name in `allowed`, or for an empty name the first. Throws `UsageError` otherwise.
arrow::Compression::type codec_named(const std::string& name,
                                     const std::vector<std::string>& allowed);

std::unique_ptr<PartEncoder> parquet_encoder(const EncoderOptions& options, const Layout& layout,
                                             const Value& schema);
std::unique_ptr<PartEncoder> ipc_encoder(const EncoderOptions& options, const Layout& layout,
                                         const Value& schema);

}  // namespace stillwell::detail::columnar
