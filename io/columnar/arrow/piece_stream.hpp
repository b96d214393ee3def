#pragma once

#include <algorithm>
#include <map>
#include <string>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

namespace stillwell::detail::columnar {

/// An output stream in memory that keeps each write as a buffer of its own. One growing buffer
/// would be copied again and again, and would fragment the heap.
// NOLINTNEXTLINE(misc-multiple-inheritance): the several bases are those of Arrow's class.
class PieceStream final : public arrow::io::OutputStream {
 public:
  using Writable::Write;

  arrow::Status Write(const void* data, std::int64_t length) override {
    pieces_[size_] = arrow::Buffer::FromString(
        {static_cast<const char*>(data), static_cast<std::size_t>(length)});
    size_ += length;
    return arrow::Status::OK();
  }
  [[nodiscard]] arrow::Result<std::int64_t> Tell() const override { return size_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }

  /// Appends the pieces that make up a range of the stream to `to`.
  void slice(std::int64_t from, std::int64_t length, arrow::BufferVector& to) const {
    const std::int64_t end = from + length;
    for (auto piece = std::prev(pieces_.upper_bound(from));
         piece != pieces_.end() && piece->first < end; ++piece) {
      const auto& [start, bytes] = *piece;
      const std::int64_t first = std::max(from, start);
      to.push_back(
          arrow::SliceBuffer(bytes, first - start, std::min(end, start + bytes->size()) - first));
    }
  }

 private:
  /// By their offsets.
  std::map<std::int64_t, std::shared_ptr<arrow::Buffer>> pieces_;
  std::int64_t size_ = 0;
};

}  // namespace stillwell::detail::columnar
