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

/// Formats rows and writes them to a file in order, on a crew's threads if there are several.
///
/// A failure is thrown by the call that meets it, at the latest by `flush`, and by every later
/// call. No text that follows the failure is written. Destroying it drops what is not yet written.
class OrderedWriter {
 public:
  /// All three must outlive it. The crew may be null.
  OrderedWriter(const File& file, const RowWriter& writer, ThreadPool* threads);
  OrderedWriter(const OrderedWriter&) = delete;
  OrderedWriter& operator=(const OrderedWriter&) = delete;
  ~OrderedWriter();

  void write(std::string_view text) { text_.append(text); }
  /// Waits for its tasks only while it has too many.
  void write(const Output& output);
  /// Returns, once the file has everything, how many bytes it got since the last call.
  std::uint64_t flush();

 private:
  struct Piece;
  using Clock = std::chrono::steady_clock;

  template <class Step>
  void guarded(const Step& step);
  void share_out(const Output& output, std::size_t rows_each);
  void start(const Output& output, std::size_t begin, std::size_t count);
  void run(Piece& piece);
  void retire_first();
  void write_here();

  const File* file_;
  const RowWriter* writer_;
  ThreadPool* threads_;
  /// What was formatted in place. It follows all the pieces.
  Buffer text_;
  Clock::time_point handed_on_;
  std::uint64_t written_ = 0;
  std::exception_ptr failure_;

  std::deque<std::unique_ptr<Piece>> pieces_;
  std::size_t copied_bytes_ = 0;
  std::vector<std::unique_ptr<Piece>> spare_;

  std::mutex mutex_;
  /// The pieces that the file does not have yet. The mutex guards it, and their `is_formatted`.
  std::deque<Piece*> unwritten_;
};

}  // namespace stillwell::detail
