#include "io/columnar/arrow/readers.hpp"

#include <algorithm>
#include <deque>

#include <arrow/io/file.h>
#include <arrow/ipc/api.h>
#include <fmt/format.h>

#include "io/columnar/arrow/categories.hpp"
#include "io/columnar/arrow/to_cells.hpp"
#include "io/columnar/arrow/types.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::columnar {
namespace {

bool has_bytes_at(const InputFile& file, std::int64_t offset, std::string_view bytes) {
  return offset >= 0 &&
         std::string_view{*check(file->ReadAt(offset, std::ssize(bytes), true))} == bytes;
}

class IpcFile final : public BatchFile {
 public:
  IpcFile(InputFile file, bool may_grow)
      : file_(std::move(file)), is_stream_(!has_bytes_at(file_, 0, "ARROW1")) {
    constexpr std::string_view kEndOfStream{"\xFF\xFF\xFF\xFF\0\0\0\0", 8};
    options_.use_threads = false;
    options_.ensure_alignment = arrow::ipc::Alignment::kDataTypeSpecificAlignment;
    if (is_stream_ && may_grow &&
        !has_bytes_at(file_, check(file_->GetSize()) - std::ssize(kEndOfStream), kEndOfStream)) {
      throw IoError("the stream has no end marker", 0);
    }
    schema_ = is_stream_ ? open_stream()->schema() : open_file()->schema();
  }

  [[nodiscard]] SchemaPtr schema() const override { return schema_; }
  [[nodiscard]] Metadata footer_metadata() const override {
    return is_stream_ ? nullptr : open_file()->metadata();
  }

  NextBatch read(std::int64_t& /*row*/, const std::vector<int>& columns) override {
    options_.included_fields = columns;
    // Unlike Parquet's decoders, Arrow takes offsets and indices on trust.
    const auto validated = [](BatchPtr batch) {
      if (batch) check(batch->ValidateFull());
      return batch;
    };
    if (is_stream_) return [=, stream = open_stream()] { return validated(check(stream->Next())); };
    return [=, batches = open_file(), i = 0]() mutable {
      return i < batches->num_record_batches() ? validated(check(batches->ReadRecordBatch(i++)))
                                               : nullptr;
    };
  }

 private:
  [[nodiscard]] std::shared_ptr<arrow::RecordBatchReader> open_stream() const {
    check(file_->Seek(0));
    return check(arrow::ipc::RecordBatchStreamReader::Open(file_, options_));
  }
  [[nodiscard]] std::shared_ptr<arrow::ipc::RecordBatchFileReader> open_file() const {
    return check(arrow::ipc::RecordBatchFileReader::Open(file_, options_));
  }

  InputFile file_;
  bool is_stream_;
  arrow::ipc::IpcReadOptions options_ = arrow::ipc::IpcReadOptions::Defaults();
  SchemaPtr schema_;
};

struct CellBatch final : ColumnarBatch {
  std::deque<ArrayCells> cells;
};

class CellReader final : public ColumnarReader {
 public:
  CellReader(std::string path, bool may_grow) : path_(std::move(path)) {
    guarded([&] {
      const InputFile file = check(arrow::io::ReadableFile::Open(path_));
      if (has_bytes_at(file, 0, "PAR")) {
        file_ = open_parquet(file);
      } else if (has_bytes_at(file, 0, "ARROW1") || has_bytes_at(file, 0, "\xFF\xFF\xFF\xFF")) {
        file_ = open_ipc(file, may_grow);
      } else {
        throw IoError(check(file->GetSize()) == 0 ? "it is empty" : "it starts with other bytes",
                      0);
      }
    });
  }

  [[nodiscard]] std::vector<std::string> names() const override {
    return file_->schema()->field_names();
  }
  [[nodiscard]] std::optional<std::int64_t> rows() const override { return file_->rows(); }
  [[nodiscard]] std::string output_mark() const override {
    const Metadata metadata = file_->footer_metadata();
    return metadata ? metadata->Get(kOutputMarkKey).ValueOr("") : "";
  }

  [[nodiscard]] std::vector<DataType> types() override {
    std::vector<DataType> all;
    guarded([&] {
      const SchemaPtr schema = file_->schema();
      for (int i = 0; i < schema->num_fields(); ++i) {
        all.push_back(declare(*schema->field(i), read_categories(i)));
      }
    });
    return all;
  }

  void start(std::int64_t row, const std::vector<int>& columns, const std::string& local) override {
    width_ = columns.size();
    local_ = local;
    row_ = skip_ = row;
    // One column is read in any case, for the number of rows.
    const bool needs_one = columns.empty() && file_->schema()->num_fields() > 0;
    guarded([&] { next_ = file_->read(skip_, needs_one ? std::vector{0} : columns); });
  }

  std::unique_ptr<ColumnarBatch> next() override {
    std::unique_ptr<CellBatch> cells;
    guarded([&] {
      const BatchPtr batch = next_slice();
      if (!batch) return;
      cells = std::make_unique<CellBatch>();
      cells->rows = static_cast<std::size_t>(batch->num_rows());
      for (int i = 0; std::cmp_less(i, width_); ++i) {
        const bool is_local = !local_.empty() && batch->column_name(i) == local_;
        cells->columns.push_back(cells->cells.emplace_back(batch->column(i), is_local).view());
      }
    });
    return cells;
  }

 private:
  /// An ordered column takes no other values later, so all its batches are looked at.
  ArrayPtr read_categories(int column) {
    const arrow::Field& field = *file_->schema()->field(column);
    if (ArrayPtr listed = enum_categories(field)) return listed;
    if (!has_categories(*field.type())) return nullptr;
    ArrayPtr categories;
    std::int64_t row = 0;
    const NextBatch next = file_->read(row, {column});
    while (const BatchPtr batch = next()) {
      categories = with_categories(categories, arrow::MakeArray(batch->column_data(0)->dictionary));
      if (!is_ordered(*field.type())) break;
    }
    return categories;
  }

  BatchPtr next_slice() {
    while (!batch_ || skip_ >= batch_->num_rows()) {
      if (batch_) skip_ -= batch_->num_rows();
      batch_.reset();
      batch_ = next_();
      if (!batch_) {
        if (row_ != file_->rows().value_or(row_))
          throw IoError("it has fewer rows than it says", 0);
        return nullptr;
      }
    }
    BatchPtr slice = batch_->Slice(skip_, batch_rows(width_));
    skip_ += slice->num_rows();
    row_ += slice->num_rows();
    return slice;
  }

  /// Turns whatever Arrow reports, other than a failure of the system, into bad input.
  template <class Work>
  void guarded(const Work& work) const {
    try {
      work();
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      const auto* const failure = dynamic_cast<const IoError*>(&error);
      if (failure != nullptr && failure->code() == ENOTSUP) {
        throw InputError(fmt::format(
            "{} has a type or a feature that Apache Arrow cannot read ({})", path_, error.what()));
      }
      if (failure != nullptr && failure->code() != 0) throw;
      const std::string where =
          row_ > 0 ? " after " + counted(static_cast<std::uint64_t>(row_), "row") : "";
      const std::string_view what = error.what();
      throw InputError(
          fmt::format("{} is damaged{}, or is not a complete Parquet or Arrow file ({})", path_,
                      where, what.substr(0, what.find('\n'))));
    }
  }

  std::string path_;
  std::unique_ptr<BatchFile> file_;
  NextBatch next_;
  std::size_t width_ = 0;
  std::string local_;
  /// The file's current batch, and the rows from its start that are not to be returned any more.
  BatchPtr batch_;
  std::int64_t skip_ = 0;
  std::int64_t row_ = 0;
};

}  // namespace

std::unique_ptr<BatchFile> open_ipc(const InputFile& file, bool may_grow) {
  return std::make_unique<IpcFile>(file, may_grow);
}

std::unique_ptr<ColumnarReader> open_reader(const std::string& path, bool may_grow) {
  return std::make_unique<CellReader>(path, may_grow);
}

}  // namespace stillwell::detail::columnar
