#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "io/formats/codec.hpp"

namespace stillwell::detail {

/// Formats rows and writes them to a file in order, using a thread pool if it has several threads.
/// An error is thrown by `flush` at the latest, and again by every later call; no text after the
/// error is written. The destructor discards unwritten text.
class OrderedWriter {
 public:
  /// All arguments must outlive the writer. `threads` may be null.
  OrderedWriter(const File& file, const RowWriter& writer, ThreadPool* threads, bool is_durable);
  OrderedWriter(const OrderedWriter&) = delete;
  OrderedWriter& operator=(const OrderedWriter&) = delete;
  ~OrderedWriter();

  void write(std::string_view text) { text_.append(text); }
  /// Blocks only while too many tasks are pending.
  void write(const Output& output);
  /// Writes all pending text. Returns the number of bytes written since the last `flush`.
  std::uint64_t flush();

 private:
  struct Chunk;
  using Clock = std::chrono::steady_clock;

  template <class Step>
  void guarded(const Step& step);
  void start(const Output& output, std::size_t begin, std::size_t count);
  void run(Chunk& chunk);
  void retire_first();
  void write_to_file(std::string_view text);
  void write_buffered();

  const File* file_;
  const RowWriter* writer_;
  ThreadPool* threads_;
  /// Whether commits sync the file, and the bytes written since its writeback was last started.
  bool is_durable_;
  std::size_t cached_bytes_ = 0;
  /// Text formatted on the caller's thread. In the file, it comes after all pending chunks.
  Buffer text_;
  Clock::time_point last_handoff_;
  std::uint64_t written_ = 0;
  std::exception_ptr failure_;

  std::deque<std::unique_ptr<Chunk>> chunks_;
  std::size_t copied_bytes_ = 0;
  std::vector<std::unique_ptr<Chunk>> spare_;

  std::mutex mutex_;
  /// Chunks not yet written. `mutex_` guards this queue and each chunk's `is_formatted`.
  std::deque<Chunk*> unwritten_;
};

}  // namespace stillwell::detail
