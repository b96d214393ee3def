#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>

#include "io/columnar/module.hpp"

namespace stillwell::detail {

/// Decodes a file's batches ahead of their use. A reader's batches depend on each other, so they
/// cannot be tasks of the pipeline's pool. On a thread of their own they fill the time in which the
/// pool is idle, as it is while the pipeline writes or commits.
class Prefetcher {
 public:
  /// The reader must have been started, and must outlive this object.
  explicit Prefetcher(ColumnarReader& reader);

  /// As `ColumnarReader::next`. An error comes after the batches before it.
  std::unique_ptr<ColumnarBatch> next();

 private:
  void run(ColumnarReader& reader, const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<std::unique_ptr<ColumnarBatch>> ready_;
  bool has_ended_ = false;
  std::exception_ptr failure_;
  /// It comes last, so that it ends before the other members do.
  std::jthread thread_;
};

}  // namespace stillwell::detail
