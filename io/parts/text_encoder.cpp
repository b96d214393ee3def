#include "io/parts/text_encoder.hpp"

#include <limits>
#include <optional>

#include "io/files/ordered_writer.hpp"

namespace stillwell::detail {
namespace {

/// A view of some of an output's rows.
class OutputSlice {
 public:
  const Output& of(const Output& whole, std::size_t first, std::size_t count) {
    columns_.clear();
    for (const std::span<const Column> columns : {whole.cells, whole.added}) {
      for (const Column& column : columns) columns_.push_back(column.slice(first, count));
    }
    slice_.rows = count;
    slice_.raw = whole.raw.empty() ? whole.raw : whole.raw.subspan(first, count);
    slice_.cells = std::span{columns_}.first(whole.cells.size());
    slice_.added = std::span{columns_}.subspan(whole.cells.size());
    return slice_;
  }

 private:
  std::vector<Column> columns_;
  Output slice_;
};

class TextEncoder final : public PartEncoder {
 public:
  TextEncoder(const RowWriter& writer, const Layout& layout)
      : writer_(&writer), threads_(layout.threads), is_durable_(layout.durable) {}

  void begin(const PartFiles& files) override {
    file_ = &files.data;
    out_.emplace(files.data, *writer_, threads_, is_durable_);
    const std::string header = writer_->header();
    if (file_->status().size == 0) file_->write(header);
    has_other_header_ = file_->read_at(0, header.size()) != header;
  }

  std::size_t write(const Output& output, std::size_t first, std::uint64_t room) override {
    // Rows that other threads are formatting have no size yet, so the last ones of a part are
    // formatted here. The part then ends with the same row, whatever the batches were.
    constexpr std::uint64_t kMostInFlight = std::uint64_t{16} << 20;
    if (!out_) return 0;
    if (room > kMostInFlight) {
      out_->write(slice_.of(output, first, output.rows - first));
      return output.rows - first;
    }
    const std::uint64_t limit = size() + room;
    (void)out_->flush();
    const std::uint64_t written = size();
    text_.clear();
    std::size_t row = first;
    while (row < output.rows && (row == first || written + text_.size() < limit)) {
      writer_->write(text_, slice_.of(output, row++, 1));
    }
    file_->write(text_.view());
    return row - first;
  }

  [[nodiscard]] std::uint64_t size() const override {
    return has_other_header_ ? std::numeric_limits<std::uint64_t>::max() : file_->status().size;
  }

  std::optional<PendingWrite> checkpoint() override {
    if (out_) (void)out_->flush();
    return std::nullopt;
  }

  void finish() override {
    checkpoint();
    out_.reset();
  }

 private:
  const RowWriter* writer_;
  ThreadPool* threads_;
  bool is_durable_;
  const File* file_ = nullptr;
  std::optional<OrderedWriter> out_;
  bool has_other_header_ = false;
  OutputSlice slice_;
  Buffer text_;
};

}  // namespace

std::unique_ptr<PartEncoder> text_encoder(const RowWriter& writer, const Layout& layout) {
  return std::make_unique<TextEncoder>(writer, layout);
}

}  // namespace stillwell::detail
