#include "io/columnar/prefetcher.hpp"

namespace stillwell::detail {
namespace {

constexpr std::size_t kMostReady = 12;

}  // namespace

Prefetcher::Prefetcher(ColumnarReader& reader)
    : thread_([this, &reader](const std::stop_token& stop) { run(reader, stop); }) {}

std::unique_ptr<ColumnarBatch> Prefetcher::next() {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [this] { return !ready_.empty() || has_ended_; });
  if (ready_.empty() && failure_) std::rethrow_exception(failure_);
  if (ready_.empty()) return nullptr;
  std::unique_ptr<ColumnarBatch> batch = std::move(ready_.front());
  ready_.pop_front();
  changed_.notify_all();
  return batch;
}

void Prefetcher::run(ColumnarReader& reader, const std::stop_token& stop) {
  std::exception_ptr failure;
  try {
    while (std::unique_ptr<ColumnarBatch> batch = reader.next()) {
      std::unique_lock lock{mutex_};
      ready_.push_back(std::move(batch));
      changed_.notify_all();
      changed_.wait(lock, stop, [this] { return ready_.size() < kMostReady; });
      if (stop.stop_requested()) break;
    }
  } catch (...) {
    failure = std::current_exception();
  }
  const std::scoped_lock lock{mutex_};
  failure_ = failure;
  has_ended_ = true;
  changed_.notify_all();
}

}  // namespace stillwell::detail
