// A Parquet file is its row groups followed by a footer, and Arrow's writer cannot resume one. So
// each row group is appended to the part, with a footer of its own in the journal. Finishing the
// part appends the union of those footers.
//
// A commit ends the open row group. Rows that are too few for a group wait in the journal.

#include <cstring>
#include <limits>

#include <arrow/ipc/writer.h>
#include <arrow/util/base64.h>
#include <arrow/util/byte_size.h>

#include "io/columnar/arrow/encoders.hpp"
#include "io/columnar/arrow/row_group.hpp"

namespace stillwell::detail::columnar {
namespace {

constexpr std::string_view kMagic = "PAR1";
/// The bounds of a row group, in bytes before encoding.
constexpr std::uint64_t kLeastGroupBytes = std::uint64_t{4} << 20;
constexpr std::uint64_t kMostGroupBytes = std::uint64_t{32} << 20;

Properties writer_properties(const std::string& compression) {
  constexpr int kZstdLevel = 3;  // Zstandard's own default.
  const auto codec = codec_named(compression, {"zstd", "snappy", "gzip", "brotli", "lz4", "none"});
  parquet::WriterProperties::Builder properties;
  properties.memory_pool(arrow::system_memory_pool());
  properties.compression(codec == arrow::Compression::LZ4_FRAME ? arrow::Compression::LZ4 : codec);
  if (codec == arrow::Compression::ZSTD) properties.compression_level(kZstdLevel);
  properties.enable_page_checksum()->disable_write_page_index();
  properties.set_size_statistics_level(parquet::SizeStatisticsLevel::None);
  return properties.max_row_group_length(std::numeric_limits<std::int32_t>::max())->build();
}

/// Removes the footer from the end of a Parquet file, and returns it.
std::string cut_footer(const File& file) {
  std::uint32_t length = 0;
  const std::uint64_t end = file.status().size - sizeof length - kMagic.size();
  std::memcpy(&length, file.read_at(end, sizeof length).data(), sizeof length);
  std::string footer = file.read_at(end - length, length);
  file.truncate(end - length);
  return footer;
}

std::shared_ptr<parquet::FileMetaData> parse_footer(const std::string& footer) {
  return parquet::FileMetaData::Make(footer.data(), static_cast<std::int64_t>(footer.size()));
}

class ParquetEncoder final : public BatchEncoder {
 public:
  ParquetEncoder(const EncoderOptions& options, const Layout& layout, const Value& schema)
      : BatchEncoder(options, layout, schema),
        properties_(writer_properties(options.compression)),
        threads_(layout.threads),
        is_durable_(layout.durable) {}

  void begin(const PartFiles& files) override {
    BatchEncoder::begin(files);
    appender_ = std::make_unique<Appender>(files, is_durable_);
  }

  [[nodiscard]] std::uint64_t size() const override {
    return appender_->last().end + (group_ ? group_bytes_ + buffer_.bytes() : waiting_bytes());
  }

  std::optional<PendingWrite> checkpoint() override {
    if (group_ || can_start_group()) {
      encode_buffer();
      end_group();
    } else {
      spill();
    }
    return appender_->last();
  }

 private:
  [[nodiscard]] bool can_start_group() const {
    return waiting_bytes() >= kLeastGroupBytes && !schema_.is_open();
  }

  void extend() override { journal_->add_footer(cut_footer(*data_)); }

  void drain() override {
    if (schema_.is_open()) spill();
    if (!group_ && !can_start_group()) return;
    encode_buffer();
    if (group_bytes_ >= kMostGroupBytes) end_group();
  }

  void complete(const SchemaPtr& kept) override {
    if (!group_) {
      // Ending a group ends the wait of all rows in the journal, so this reads from a copy.
      const Journal waiting = *journal_;
      waiting.for_waiting(kept, [&](const BatchPtr& batch) {
        encode({schema_.settled(batch)});
        if (group_bytes_ >= kMostGroupBytes) end_group();
      });
    }
    encode(buffer_.take());
    end_group();

    // Arrow's readers take the exact types from this entry.
    const arrow::Schema& schema = *schema_.prototype().schema();
    const std::string exact =
        arrow::util::base64_encode(std::string_view{*check(arrow::ipc::SerializeSchema(schema))});
    const auto descriptor = parquet_schema(schema, properties_);
    const auto all =
        parquet::FileMetaDataBuilder::Make(descriptor.get(), properties_)
            ->Finish(arrow::key_value_metadata({"ARROW:schema", kOutputMarkKey}, {exact, mark_}));
    start_file();
    journal_->for_footers(
        [&](const std::string& footer) { all->AppendRowGroups(*parse_footer(footer)); });
    std::string end = all->SerializeToString();
    const auto length = static_cast<std::uint32_t>(end.size());
    end.append(reinterpret_cast<const char*>(&length), sizeof length).append(kMagic);
    appender_->append({arrow::Buffer::FromString(std::move(end))});
    appender_->last().wait();
  }

  void encode_buffer() {
    if (!group_)
      journal_->for_waiting(schema_.plain(), [&](const BatchPtr& batch) { encode({batch}); });
    encode(buffer_.take());
  }

  void encode(Batches batches) {
    constexpr std::int64_t kFewRows = 256;
    if (batches.empty()) return;
    if (batches.size() > 1 && batches.front()->num_rows() < kFewRows) {
      batches = {check(arrow::ConcatenateRecordBatches(batches))};
    }
    for (const BatchPtr& batch : batches) {
      group_bytes_ += static_cast<std::uint64_t>(arrow::util::TotalBufferSize(*batch));
    }
    if (!group_) group_ = std::make_unique<RowGroup>(schema_, properties_, threads_);
    group_->write(batches);
  }

  void start_file() {
    if (appender_->last().end == 0) appender_->append({std::make_shared<arrow::Buffer>(kMagic)});
  }

  void end_group() {
    if (!group_) return;
    start_file();
    journal_->add_footer(std::exchange(group_, nullptr)->finish(*appender_, schema_));
    group_bytes_ = 0;
    // Arrow's aligned buffers leave holes in the heap, which would add up over a long run.
    constexpr unsigned kGroupsPerRelease = 8;
    if (++groups_ % kGroupsPerRelease == 0) properties_->memory_pool()->ReleaseUnused();
  }

  Properties properties_;
  ThreadPool* threads_;
  bool is_durable_;
  std::unique_ptr<Appender> appender_;
  std::unique_ptr<RowGroup> group_;
  std::uint64_t group_bytes_ = 0;
  unsigned groups_ = 0;
};

}  // namespace

std::unique_ptr<PartEncoder> parquet_encoder(const EncoderOptions& options, const Layout& layout,
                                             const Value& schema) {
  return std::make_unique<ParquetEncoder>(options, layout, schema);
}

}  // namespace stillwell::detail::columnar
