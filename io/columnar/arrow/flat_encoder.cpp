// Arrow's column writer spends most of its time on a level for each value and on a general hash
// table. For flat numbers and strings, this fills Arrow's page writer directly. Only the dictionary
// and the packing of its indices are not Arrow's.

#include <bit>
#include <cstring>
#include <deque>

#include <arrow/util/compression.h>
#include <parquet/column_page.h>
#include <parquet/column_writer.h>
#include <parquet/encoding.h>
#include <parquet/statistics.h>

#include "io/columnar/arrow/row_group.hpp"
#include "io/columnar/arrow/value_index.hpp"
#include "io/columnar/arrow/value_text.hpp"
#include "stillwell/core/archive.hpp"

namespace stillwell::detail::columnar {
namespace {

using parquet::ByteArray;
using parquet::Encoding;

/// Appends one bit-packed run of Parquet's RLE encoding. It pads the values to a multiple of 8.
void append_packed(Buffer& out, std::vector<std::uint32_t>& values, unsigned width) {
  if (values.empty()) return;
  const std::size_t groups = (values.size() + 7) / 8;
  values.resize(8 * groups);
  append_length(out, (2 * groups) + 1);
  char* to = out.reserve((groups * width) + sizeof(std::uint64_t));
  std::uint64_t bits = 0;
  unsigned count = 0;
  for (const std::uint32_t value : values) {
    bits |= std::uint64_t{value} << count;
    count += width;
    std::memcpy(to, &bits, sizeof bits);
    to += count / 8;
    bits >>= count & ~7U;
    count %= 8;
  }
  out.advance(groups * width);
}

template <class Physical>
class FlatEncoder final : public ColumnEncoder {
  using T = typename Physical::c_type;
  static constexpr bool kIsText = std::is_same_v<T, ByteArray>;
  static constexpr Encoding::type kDirect =
      std::is_integral_v<T> ? Encoding::DELTA_BINARY_PACKED : Encoding::PLAIN;
  static constexpr std::size_t kMostBytes = std::size_t{1} << 20;
  static constexpr std::size_t kPageRows = 32'768;

 public:
  FlatEncoder(const std::shared_ptr<arrow::Field>& field, const Properties& properties)
      : pool_(properties->memory_pool()),
        is_zstd_(properties->default_column_properties().compression() == arrow::Compression::ZSTD),
        schema_(parquet_schema(arrow::Schema{{field}}, properties)),
        footer_(parquet::FileMetaDataBuilder::Make(schema_.get(), properties)),
        group_(footer_->AppendRowGroup()),
        chunk_(group_->NextColumnChunk()),
        pages_(parquet::PageWriter::Open(
            out_, properties->compression(schema_->Column(0)->path()), chunk_, -1, -1, pool_, false,
            nullptr, nullptr, true, nullptr, nullptr,
            parquet::CodecOptions{properties->compression_level(schema_->Column(0)->path())})),
        direct_(parquet::MakeTypedEncoder<Physical>(kDirect, false, schema_->Column(0), pool_)),
        statistics_(parquet::MakeStatistics<Physical>(schema_->Column(0), pool_)) {
    check(out_->Write("PAR1"));  // An offset of 0 would mean that there is no dictionary.
  }

  void write(const ArrayPtr& array) override {
    const std::span<const T> values = present_values(*array);
    if (rows_ + page_rows_ == 0) choose_encoding(values);
    if (array->null_count() > 0 || !levels_.empty()) {
      levels_.resize(page_rows_, 1);
      for (std::int64_t i = 0; i < array->length(); ++i)
        levels_.push_back(array->IsValid(i) ? 1 : 0);
    }
    page_rows_ += static_cast<std::size_t>(array->length());
    // The bounds of a dictionary's values are found once, at the end.
    statistics_->Update(values.data(), is_indexed_ ? 0 : std::ssize(values), array->null_count());
    if (is_indexed_) {
      const std::size_t first = indices_.size();
      indices_.resize(first + values.size());
      std::ranges::transform(values, indices_.data() + first, std::ref(index_));
    } else if (!values.empty()) {
      direct_->Put(values.data(), static_cast<int>(values.size()));
    }
    const bool outgrows = is_indexed_ && index_.bytes() > kMostBytes;
    if (outgrows || page_rows_ >= kPageRows ||
        std::cmp_greater(direct_->EstimatedDataEncodedSize(), kMostBytes)) {
      end_page();
    }
    is_indexed_ &= !outgrows;
  }

  EncodedColumn finish() override {
    if (page_rows_ > 0) end_page();
    const std::vector<T>& dictionary = index_.values();
    if (!dictionary.empty()) {
      statistics_->Update(dictionary.data(), std::ssize(dictionary), 0);
      const auto plain =
          parquet::MakeTypedEncoder<Physical>(Encoding::PLAIN, false, schema_->Column(0), pool_);
      const auto count = static_cast<int>(dictionary.size());
      plain->Put(dictionary.data(), count);
      pages_->WriteDictionaryPage({plain->FlushValues(), count, Encoding::PLAIN});
    }
    write_waiting();
    parquet::EncodedStatistics bounds = statistics_->Encode();
    bounds.ApplyStatSizeLimits(parquet::DEFAULT_MAX_STATISTICS_SIZE);
    chunk_->SetStatistics(bounds);
    pages_->Close(!dictionary.empty(), !dictionary.empty() && !is_indexed_);
    group_->set_num_rows(static_cast<std::int64_t>(rows_));
    group_->Finish(0);
    return {out_, footer_->Finish()};
  }

 private:
  std::span<const T> present_values(const arrow::Array& array) {
    const bool has_nulls = array.null_count() > 0;
    present_.resize(static_cast<std::size_t>(array.length() - array.null_count()));
    const auto gather = [&](const auto& value_at) {
      T* to = present_.data();
      for (std::int64_t i = 0, length = array.length(); i < length; ++i) {
        if (!has_nulls || array.IsValid(i)) *to++ = value_at(i);
      }
    };
    if constexpr (kIsText) {
      visit_bytes(array, [&](const auto& texts) {
        gather([&](std::int64_t i) { return ByteArray{texts.GetView(i)}; });
      });
    } else {
      const T* const all = array.data()->GetValues<T>(1);
      if (!has_nulls) return {all, present_.size()};
      gather([&](std::int64_t i) { return all[i]; });
    }
    return present_;
  }

  /// A dictionary pays if the first values repeat.
  void choose_encoding(std::span<const T> values) {
    constexpr std::size_t kSample = 2048;
    constexpr std::size_t kLeastSample = 256;
    const std::span<const T> sample = values.first(std::min(values.size(), kSample));
    ValueIndex<T> distinct;
    for (const T& value : sample) distinct(value);
    is_indexed_ = !sample.empty() && (sample.size() < kLeastSample ||
                                      distinct.values().size() * 100 < sample.size() * 98);
  }

  /// Computed floats hardly compress. After a page of values that saves under a tenth, Zstandard
  /// goes on at a level without entropy coding, which is most of its time.
  std::shared_ptr<arrow::Buffer> compress_page() {
    constexpr int kQuickLevel = -1;
    const arrow::Buffer page{page_.view()};
    std::shared_ptr<arrow::ResizableBuffer> packed = check(arrow::AllocateResizableBuffer(
        quick_ ? quick_->MaxCompressedLen(page.size(), page.data()) : 0, pool_));
    if (quick_) {
      check(packed->Resize(
          check(quick_->Compress(page.size(), page.data(), packed->size(), packed->mutable_data())),
          false));
      return packed;
    }
    pages_->Compress(page, packed.get());
    if (is_zstd_ && !is_indexed_ && 10 * packed->size() > 9 * page.size()) {
      quick_ = check(arrow::util::Codec::Create(arrow::Compression::ZSTD, kQuickLevel));
    }
    return packed;
  }

  void end_page() {
    Buffer levels;
    if (levels_.empty()) {
      append_length(levels, 2 * page_rows_);  // One run of values that are all present.
      levels.append('\1');
    }
    append_packed(levels, levels_, 1);
    const auto length = static_cast<std::uint32_t>(levels.size());
    page_.clear();
    page_.append(&length, sizeof length);
    page_.append(levels.view());
    if (is_indexed_) {
      const auto width = static_cast<unsigned>(std::bit_width((index_.values().size() - 1) | 1));
      page_.append(static_cast<char>(width));
      append_packed(page_, indices_, width);
    } else {
      const std::shared_ptr<arrow::Buffer> values = direct_->FlushValues();
      if (values->size() > 0) page_.append(std::string_view{*values});
    }
    std::shared_ptr<arrow::Buffer> stored;
    if (pages_->has_compressor()) {
      stored = compress_page();
    } else {
      stored = arrow::Buffer::FromString(std::string{page_.view()});
    }
    waiting_.emplace_back(stored, static_cast<std::int32_t>(page_rows_),
                          is_indexed_ ? Encoding::RLE_DICTIONARY : kDirect, Encoding::RLE,
                          Encoding::RLE, static_cast<std::int64_t>(page_.size()));
    if (index_.values().empty()) write_waiting();
    rows_ += std::exchange(page_rows_, 0);
    levels_.clear();
    indices_.clear();
  }

  void write_waiting() {
    for (; !waiting_.empty(); waiting_.pop_front()) pages_->WriteDataPage(waiting_.front());
  }

  arrow::MemoryPool* pool_;
  bool is_zstd_;
  std::unique_ptr<arrow::util::Codec> quick_;
  std::shared_ptr<parquet::SchemaDescriptor> schema_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  parquet::RowGroupMetaDataBuilder* group_;
  parquet::ColumnChunkMetaDataBuilder* chunk_;
  std::shared_ptr<PieceStream> out_ = std::make_shared<PieceStream>();
  std::unique_ptr<parquet::PageWriter> pages_;
  std::unique_ptr<typename parquet::EncodingTraits<Physical>::Encoder> direct_;
  std::shared_ptr<parquet::TypedStatistics<Physical>> statistics_;
  ValueIndex<T> index_;
  bool is_indexed_ = false;
  /// Finished pages wait here if there is a dictionary, because it comes before them.
  std::deque<parquet::DataPageV1> waiting_;
  std::size_t rows_ = 0;

  // The open page. `levels_` has a 1 for each value and a 0 for each null, or is empty without
  // nulls.
  std::size_t page_rows_ = 0;
  std::vector<std::uint32_t> levels_;
  std::vector<std::uint32_t> indices_;
  std::vector<T> present_;
  Buffer page_;
};

}  // namespace

std::unique_ptr<ColumnEncoder> flat_encoder(const std::shared_ptr<arrow::Field>& field,
                                            const Properties& properties) {
  const arrow::DataType& type = *field->type();
  const arrow::Type::type id = type.id();
  if (id == arrow::Type::INT64 ||
      (id == arrow::Type::TIMESTAMP &&
       as<arrow::TimestampType>(type).unit() != arrow::TimeUnit::SECOND)) {
    return std::make_unique<FlatEncoder<parquet::Int64Type>>(field, properties);
  }
  if (id == arrow::Type::INT32)
    return std::make_unique<FlatEncoder<parquet::Int32Type>>(field, properties);
  if (id == arrow::Type::DOUBLE)
    return std::make_unique<FlatEncoder<parquet::DoubleType>>(field, properties);
  if (id == arrow::Type::FLOAT)
    return std::make_unique<FlatEncoder<parquet::FloatType>>(field, properties);
  if (has_strings(id))
    return std::make_unique<FlatEncoder<parquet::ByteArrayType>>(field, properties);
  return nullptr;
}

}  // namespace stillwell::detail::columnar
