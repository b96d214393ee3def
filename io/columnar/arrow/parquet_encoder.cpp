// A Parquet file is its row groups followed by a footer, and Arrow's writer cannot resume one. So
// each row group is written as if it were a file, at the end of the part, and its footer is then
// moved to the journal. Finishing the part appends the union of those footers.
//
// A commit ends the open row group. Rows that are too few for a group wait in the journal.

#include <cstring>
#include <set>

#include <arrow/ipc/writer.h>
#include <arrow/util/base64.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/writer.h>
#include <parquet/metadata.h>

#include "core/os/thread_pool.hpp"
#include "io/columnar/arrow/encoders.hpp"
#include "io/columnar/arrow/restorer.hpp"
#include "io/columnar/arrow/types.hpp"

namespace stillwell::detail::columnar {
namespace {

constexpr std::string_view kMagic = "PAR1";
/// The bounds of a row group, in bytes before encoding.
constexpr std::uint64_t kLeastGroupBytes = std::uint64_t{4} << 20;
constexpr std::uint64_t kMostGroupBytes = std::uint64_t{32} << 20;

/// Whether the first values of an array of fixed width repeat enough for a dictionary to pay.
bool repeats(const arrow::ArrayData& data) {
  constexpr std::int64_t kSample = 2048;
  const auto width = static_cast<std::size_t>(data.type->byte_width());
  const std::int64_t count = std::min(data.length, kSample);
  const char* at = data.GetValues<char>(1, data.offset * data.type->byte_width());
  std::set<std::string_view> distinct;
  for (std::int64_t i = 0; i < count; ++i, at += width) distinct.emplace(at, width);
  return std::ssize(distinct) * 100 <= count * 98;
}

/// Writes one row group, or none, with a footer, at the end of a file.
class GroupWriter {
 public:
  GroupWriter(const File& file, const OutputSchema& schema, parquet::Compression::type codec,
              const arrow::RecordBatch& sample)
      : restorer_(schema.prototype()),
        out_(std::make_shared<AppendStream>(file, file.status().size > 0 ? kMagic.size() : 0)) {
    parquet::WriterProperties::Builder properties;
    properties.compression(codec)->enable_page_checksum()->disable_write_page_index();
    properties.max_row_group_length(std::numeric_limits<std::int32_t>::max());
    properties.set_size_statistics_level(parquet::SizeStatisticsLevel::None);
    arrow::FieldVector fields = with_wide_indices(*schema.prototype().schema())->fields();
    for (int i = 0; auto& field : fields) {
      const arrow::ArrayData& data = *sample.column_data(i);
      const arrow::Type::type id = field->type()->id();
      // Parquet makes its own dictionary, and more quickly, where the order of values is free.
      if (id == arrow::Type::DICTIONARY &&
          !has_categories(*schema.prototype().column_data(i)->type)) {
        field = field->WithType(data.type);
      }
      const bool is_count = arrow::is_integer(id) || id == arrow::Type::TIMESTAMP;
      // Settings go by path, and a name with a dot may also be that of a nested column.
      const bool is_named = field->name().find('.') == std::string::npos &&
                            sample.schema()->GetFieldIndex(field->name()) == i;
      if ((is_count || arrow::is_floating(id)) && is_named && data.length > 0 && !repeats(data)) {
        properties.disable_dictionary(field->name());
        if (is_count) properties.encoding(field->name(), parquet::Encoding::DELTA_BINARY_PACKED);
      }
      ++i;
    }
    schema_ = arrow::schema(fields);
    writer_ = check(parquet::arrow::FileWriter::Open(*schema_, arrow::default_memory_pool(), out_,
                                                     properties.build()));
  }
  GroupWriter(const GroupWriter&) = delete;
  GroupWriter& operator=(const GroupWriter&) = delete;
  ~GroupWriter() { (void)out_->Close(); }

  void write(const arrow::RecordBatch& batch) {
    check(writer_->WriteRecordBatch(*restorer_.restore(batch, schema_)));
  }
  [[nodiscard]] const Restorer& restorer() const { return restorer_; }
  [[nodiscard]] parquet::arrow::FileWriter& writer() { return *writer_; }

 private:
  Restorer restorer_;
  SchemaPtr schema_;
  std::shared_ptr<AppendStream> out_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
};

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
  ParquetEncoder(const std::string& compression, const Layout& layout, const Value& schema)
      : BatchEncoder(layout, schema),
        codec_(codec_named(compression, {"zstd", "snappy", "gzip", "brotli", "lz4", "none"})),
        threads_(layout.threads),
        is_durable_(layout.durable) {
    if (codec_ == arrow::Compression::LZ4_FRAME) codec_ = arrow::Compression::LZ4;
  }

  [[nodiscard]] std::uint64_t size() const override {
    return data_->status().size + (group_ ? group_bytes_ + buffer_.bytes() : waiting_bytes());
  }

  void checkpoint() override {
    if (group_ || can_start_group()) {
      encode_buffer();
      end_group();
    } else {
      spill();
    }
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

    // The footer of a file without rows has the schema as it is now, for Arrow's readers.
    GroupWriter empty{*data_, schema_, codec_,
                      *check(arrow::RecordBatch::MakeEmpty(schema_.plain()))};
    const auto serialised = check(arrow::ipc::SerializeSchema(*schema_.prototype().schema()));
    check(empty.writer().AddKeyValueMetadata(arrow::key_value_metadata(
        {"ARROW:schema"}, {arrow::util::base64_encode(std::string_view{*serialised})})));
    check(empty.writer().Close());
    const std::shared_ptr<parquet::FileMetaData> all = parse_footer(cut_footer(*data_));
    journal_->for_footers(
        [&](const std::string& footer) { all->AppendRowGroups(*parse_footer(footer)); });
    std::string end = all->SerializeToString();
    const auto length = static_cast<std::uint32_t>(end.size());
    data_->write(end.append(reinterpret_cast<const char*>(&length), sizeof length).append(kMagic));
  }

  void encode_buffer() {
    if (!group_)
      journal_->for_waiting(schema_.plain(), [&](const BatchPtr& batch) { encode({batch}); });
    encode(buffer_.take());
  }

  /// Adds rows to the open row group, on another thread if there is one.
  void encode(Batches batches) {
    if (batches.empty()) return;
    constexpr std::int64_t kFewRows = 256;
    if (batches.size() > 1 && batches.front()->num_rows() < kFewRows) {
      batches = {check(arrow::ConcatenateRecordBatches(batches))};
    }
    wait();
    if (!group_) group_ = std::make_unique<GroupWriter>(*data_, schema_, codec_, *batches.front());
    for (const BatchPtr& batch : batches) {
      group_bytes_ += static_cast<std::uint64_t>(arrow::util::TotalBufferSize(*batch));
    }
    auto work = [group = group_.get(), batches = std::move(batches)] {
      for (const BatchPtr& batch : batches) group->write(*batch);
    };
    if (threads_ == nullptr || threads_->size() == 1) {
      work();
    } else {
      task_ = threads_->start(std::move(work));
    }
  }

  void wait() {
    if (std::optional<ThreadPool::Task> task = std::exchange(task_, std::nullopt)) task->wait();
  }

  void end_group() {
    wait();
    if (!group_) return;
    check(group_->writer().Close());
    for (int i = 0; i < schema_.plain()->num_fields(); ++i) {
      schema_.make_room(i, group_->restorer().values(i));
    }
    group_.reset();
    group_bytes_ = 0;
    journal_->add_footer(cut_footer(*data_));
    if (is_durable_) data_->start_writeback();
  }

  arrow::Compression::type codec_;
  ThreadPool* threads_;
  bool is_durable_;
  std::unique_ptr<GroupWriter> group_;
  std::uint64_t group_bytes_ = 0;
  /// Uses `group_`, so it comes after it.
  std::optional<ThreadPool::Task> task_;
};

}  // namespace

std::unique_ptr<PartEncoder> parquet_encoder(const std::string& compression, const Layout& layout,
                                             const Value& schema) {
  return std::make_unique<ParquetEncoder>(compression, layout, schema);
}

}  // namespace stillwell::detail::columnar
