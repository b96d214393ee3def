#pragma once

#include <cerrno>
#include <future>
#include <utility>

#include <arrow/buffer.h>

#include "io/files/part_encoder.hpp"

namespace stillwell::detail::columnar {

/// Appends to a part on another thread, so that the job goes on while the kernel copies a row
/// group. The write ends before the last copy of its `PendingWrite` is destroyed, so no copy may
/// outlive the appender.
class Appender {
 public:
  Appender(const PartFiles& files, bool is_durable)
      : files_(&files), is_durable_(is_durable), last_{files.data.status().size, {}} {}

  /// Waits for the previous write, and starts the next.
  void append(arrow::BufferVector pieces) {
    last_.wait();
    const std::uint64_t start = last_.end;
    for (const auto& piece : pieces) last_.end += static_cast<std::uint64_t>(piece->size());
    last_.done = std::async(std::launch::async, [this, start, left = std::move(pieces)]() mutable {
      const File& file = files_->data;
      if (file.status().size != start) {
        throw IoError(files_->data_path + " was changed while rows were being written", EIO);
      }
      for (const auto& piece : std::exchange(left, {})) file.write(std::string_view{*piece});
      if (is_durable_) file.start_writeback();
    });
  }

  [[nodiscard]] const PendingWrite& last() const { return last_; }

 private:
  const PartFiles* files_;
  bool is_durable_;
  PendingWrite last_;
};

}  // namespace stillwell::detail::columnar
