#include "io/columnar/arrow/row_group.hpp"

#include <map>

#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/statistics.h>

#include "io/columnar/arrow/categories.hpp"
#include "io/columnar/arrow/restorer.hpp"

namespace stillwell::detail::columnar {
namespace {

/// Writes a column of any type as a Parquet file of its own.
class AnyEncoder final : public ColumnEncoder {
 public:
  AnyEncoder(const arrow::RecordBatch& prototype, const Properties& properties)
      : restorer_(prototype),
        schema_(with_wide_indices(*prototype.schema())),
        writer_(check(parquet::arrow::FileWriter::Open(*schema_, properties->memory_pool(), out_,
                                                       properties))) {}

  void write(const ArrayPtr& array) override {
    const BatchPtr plain = arrow::RecordBatch::Make(
        arrow::schema({arrow::field("", array->type())}), array->length(), {array});
    check(writer_->WriteRecordBatch(*restorer_.restore(*plain, schema_)));
  }

  EncodedColumn finish() override {
    check(writer_->Close());
    return {out_, writer_->metadata()};
  }

  [[nodiscard]] std::int64_t categories() const override { return restorer_.values(0); }

 private:
  Restorer restorer_;
  SchemaPtr schema_;
  std::shared_ptr<PieceStream> out_ = std::make_shared<PieceStream>();
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
};

std::int64_t start_of(const parquet::ColumnChunkMetaData& chunk) {
  return chunk.has_dictionary_page() ? chunk.dictionary_page_offset() : chunk.data_page_offset();
}

/// Describes a chunk as it is after a move to the offset `to`.
void move_chunk(const parquet::ColumnChunkMetaData& chunk, std::int64_t to,
                parquet::ColumnChunkMetaDataBuilder& moved) {
  const bool has_dictionary = chunk.has_dictionary_page();
  const std::int64_t from = start_of(chunk);
  std::map<parquet::Encoding::type, std::int32_t> dictionary_pages;
  std::map<parquet::Encoding::type, std::int32_t> data_pages;
  for (const parquet::PageEncodingStats& pages : chunk.encoding_stats()) {
    const bool is_dictionary = pages.page_type == parquet::PageType::DICTIONARY_PAGE;
    (is_dictionary ? dictionary_pages : data_pages)[pages.encoding] = pages.count;
  }
  if (const auto statistics = chunk.encoded_statistics()) moved.SetStatistics(*statistics);
  moved.Finish(chunk.num_values(), has_dictionary ? to : 0, -1,
               to + chunk.data_page_offset() - from, chunk.total_compressed_size(),
               chunk.total_uncompressed_size(), has_dictionary,
               has_dictionary && data_pages.size() > 1, dictionary_pages, data_pages);
}

}  // namespace

std::shared_ptr<parquet::SchemaDescriptor> parquet_schema(const arrow::Schema& schema,
                                                          const Properties& properties) {
  std::shared_ptr<parquet::SchemaDescriptor> converted;
  check(parquet::arrow::ToParquetSchema(&schema, *properties, &converted));
  return converted;
}

RowGroup::RowGroup(const OutputSchema& schema, Properties properties, ThreadPool* threads)
    : properties_(std::move(properties)), threads_(threads) {
  for (int i = 0; i < schema.plain()->num_fields(); ++i) {
    const BatchPtr own = check(schema.prototype().SelectColumns({i}));
    // Parquet makes its own dictionary where the order of values is free.
    const auto& categories = own->column_data(0)->dictionary;
    const bool is_plain = own->column(0)->type_id() != arrow::Type::EXTENSION &&
                          (!categories || categories->length == 0) &&
                          !has_categories(*own->column(0)->type());
    auto flat = is_plain ? flat_encoder(schema.plain()->field(i), properties_) : nullptr;
    columns_.push_back(flat ? std::move(flat) : std::make_unique<AnyEncoder>(*own, properties_));
  }
}

void RowGroup::start_on_columns(const std::function<void(std::size_t)>& work) {
  constexpr std::size_t kTasksPerThread = 4;
  wait();
  if (threads_ == nullptr || threads_->size() == 1) {
    for (std::size_t i = 0; i < columns_.size(); ++i) work(i);
    return;
  }
  const std::size_t count = std::min(columns_.size(), kTasksPerThread * threads_->size());
  for (std::size_t first = 0; first < count; ++first) {
    tasks_.push_back(threads_->start([work, first, count, end = columns_.size()] {
      for (std::size_t i = first; i < end; i += count) work(i);
    }));
  }
}

void RowGroup::wait() {
  for (ThreadPool::Task& task : std::exchange(tasks_, {})) task.wait();
}

void RowGroup::write(const Batches& batches) {
  for (const BatchPtr& batch : batches) rows_ += batch->num_rows();
  start_on_columns([this, batches](std::size_t i) {
    for (const BatchPtr& batch : batches) columns_[i]->write(batch->column(static_cast<int>(i)));
  });
}

std::string RowGroup::finish(Appender& file, OutputSchema& schema) {
  encoded_.resize(columns_.size());
  start_on_columns([this](std::size_t i) { encoded_[i] = columns_[i]->finish(); });
  wait();
  const auto descriptor = parquet_schema(*schema.prototype().schema(), properties_);
  const auto footer = parquet::FileMetaDataBuilder::Make(descriptor.get(), properties_);
  parquet::RowGroupMetaDataBuilder& group = *footer->AppendRowGroup();
  std::int64_t size = 0;
  auto offset = static_cast<std::int64_t>(file.last().end);
  arrow::BufferVector chunks;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const auto own = encoded_[i].footer->RowGroup(0);
    for (int leaf = 0; leaf < own->num_columns(); ++leaf) {
      const auto chunk = own->ColumnChunk(leaf);
      encoded_[i].bytes->slice(start_of(*chunk), chunk->total_compressed_size(), chunks);
      move_chunk(*chunk, offset, *group.NextColumnChunk());
      offset += chunk->total_compressed_size();
      size += chunk->total_uncompressed_size();
    }
    schema.make_room(static_cast<int>(i), columns_[i]->categories());
  }
  file.append(std::move(chunks));
  group.set_num_rows(rows_);
  group.Finish(size);
  return footer->Finish()->SerializeToString();
}

}  // namespace stillwell::detail::columnar
