#include <numeric>

#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include "io/columnar/arrow/readers.hpp"
#include "io/columnar/arrow/value_text.hpp"

namespace stillwell::detail::columnar {
namespace {

void add_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const parquet::arrow::SchemaField& child : field.children) add_leaves(child, leaves);
}

class ParquetFile final : public BatchFile {
 public:
  explicit ParquetFile(InputFile file) : file_(std::move(file)) {
    // Pages are read as they are needed, so memory does not depend on the size of a row group.
    reading_.enable_buffered_stream();
    reading_.set_page_checksum_verification(true);
    converting_.set_pre_buffer(false);
    converting_.set_arrow_extensions_enabled(true);
    reader_ = open(converting_);
    metadata_ = reader_->parquet_reader()->metadata();
    if (has_far_int96()) {
      converting_.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
      reader_ = open(converting_);
    }
    check(reader_->GetSchema(&schema_));
  }

  [[nodiscard]] SchemaPtr schema() const override { return schema_; }
  [[nodiscard]] std::optional<std::int64_t> rows() const override { return metadata_->num_rows(); }
  [[nodiscard]] Metadata footer_metadata() const override {
    return metadata_->key_value_metadata();
  }

  NextBatch read(std::int64_t& row, const std::vector<int>& columns) override {
    int group = 0;
    while (group < metadata_->num_row_groups() && row >= metadata_->RowGroup(group)->num_rows()) {
      row -= metadata_->RowGroup(group++)->num_rows();
    }
    parquet::ArrowReaderProperties converting = converting_;
    std::vector<int> leaves;
    for (const int column : columns) {
      const auto& field = reader_->manifest().schema_fields.at(static_cast<std::size_t>(column));
      add_leaves(field, leaves);
      if (has_strings(field.field->type()->id()) && has_small_dictionaries(field.column_index)) {
        converting.set_read_dictionary(field.column_index, true);
      }
    }
    return read_groups(open(converting), group, leaves);
  }

 private:
  using Reader = std::shared_ptr<parquet::arrow::FileReader>;

  [[nodiscard]] Reader open(const parquet::ArrowReaderProperties& converting) const {
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(file_, reading_, metadata_));
    return check(builder.memory_pool(arrow::system_memory_pool())->properties(converting)->Build());
  }

  /// Each row group is read by itself, because a nested column cannot span two dictionaries.
  [[nodiscard]] NextBatch read_groups(const Reader& reader, int first,
                                      const std::vector<int>& leaves) const {
    return [this, reader, leaves, group = first,
            batches = std::shared_ptr<arrow::RecordBatchReader>{}]() mutable -> BatchPtr {
      while (true) {
        if (BatchPtr batch = batches ? check(batches->Next()) : nullptr) return batch;
        if (group == metadata_->num_row_groups()) return nullptr;
        reader->set_batch_size(rows_at_once(*metadata_->RowGroup(group), leaves));
        batches = check(reader->GetRecordBatchReader({group++}, leaves));
      }
    };
  }

  static std::int64_t rows_at_once(const parquet::RowGroupMetaData& group,
                                   const std::vector<int>& leaves) {
    constexpr std::int64_t kMostBytes = std::int64_t{8} << 20;
    std::int64_t bytes = 0;
    for (const int leaf : leaves) bytes += group.ColumnChunk(leaf)->total_uncompressed_size();
    const std::int64_t each =
        1 + std::max<std::int64_t>(0, bytes / std::max<std::int64_t>(group.num_rows(), 1));
    return std::clamp<std::int64_t>(kMostBytes / each, 1, batch_rows(leaves.size()));
  }

  /// Such strings are quicker to read as indices. Arrow copies the dictionary for each batch.
  [[nodiscard]] bool has_small_dictionaries(int leaf) const {
    constexpr std::int64_t kMostBytes = std::int64_t{32} << 10;
    for (int group = 0; group < metadata_->num_row_groups(); ++group) {
      const auto chunk = metadata_->RowGroup(group)->ColumnChunk(leaf);
      const bool is_encoded = std::ranges::any_of(chunk->encodings(), [](auto encoding) {
        return encoding == parquet::Encoding::RLE_DICTIONARY ||
               encoding == parquet::Encoding::PLAIN_DICTIONARY;
      });
      // An index takes at most two bytes, so this also excludes pages that fell back to plain.
      if (!is_encoded ||
          chunk->total_uncompressed_size() > kMostBytes + (2 * chunk->num_values())) {
        return false;
      }
    }
    return true;
  }

  /// Spark's old timestamps have nanoseconds and any year. Arrow can give only one of the two.
  [[nodiscard]] bool has_far_int96() const {
    std::vector<int> leaves;
    for (int leaf = 0; leaf < metadata_->num_columns(); ++leaf) {
      if (metadata_->schema()->Column(leaf)->physical_type() == parquet::Type::INT96)
        leaves.push_back(leaf);
    }
    if (leaves.empty()) return false;
    parquet::ArrowReaderProperties converting = converting_;
    converting.set_coerce_int96_timestamp_unit(arrow::TimeUnit::SECOND);
    const NextBatch next = read_groups(open(converting), 0, leaves);
    while (const BatchPtr batch = next()) {
      if (std::ranges::any_of(batch->column_data(), has_far_seconds)) return true;
    }
    return false;
  }

  static bool has_far_seconds(const std::shared_ptr<arrow::ArrayData>& data) {
    constexpr std::int64_t kMostSeconds = 9'223'372'035;
    if (data->type->id() != arrow::Type::TIMESTAMP)
      return std::ranges::any_of(data->child_data, has_far_seconds);
    for (std::int64_t i = 0; i < data->length; ++i) {
      if (data->IsValid(i) && std::abs(data->GetValues<std::int64_t>(1)[i]) > kMostSeconds)
        return true;
    }
    return false;
  }

  InputFile file_;
  parquet::ReaderProperties reading_{arrow::system_memory_pool()};
  parquet::ArrowReaderProperties converting_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  Reader reader_;
  SchemaPtr schema_;
};

}  // namespace

std::unique_ptr<BatchFile> open_parquet(const InputFile& file) {
  return std::make_unique<ParquetFile>(file);
}

}  // namespace stillwell::detail::columnar
