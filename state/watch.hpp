#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>

#include "stillwell/state/reader.hpp"

namespace stillwell::detail {

struct Machinery;

/// A pipeline as other threads see it, without ever holding it up. It may outlive the pipeline.
class Watch {
 public:
  explicit Watch(Machinery& parts) : parts_(&parts) {}

  /// An object with `stats`, `stages`, `workers`, `shards`, `memory`, `outages` and `failed`, or
  /// null once the pipeline has closed. In the middle of a long call it is that of the call's
  /// start.
  [[nodiscard]] Value status();
  /// The job's description, or null once it has closed.
  [[nodiscard]] Value job() const;
  /// What messages call its store. Empty if it has none.
  [[nodiscard]] std::string store() const;
  /// Calls `use` with the newest commit, if there is one. The pipeline does not close meanwhile.
  bool read(const std::function<void(const StateReader&)>& use) const;

  /// For the pipeline's thread, between two batches.
  void offer() {
    if (is_wanted_.load(std::memory_order_relaxed)) take_status();
  }
  /// For the pipeline's thread, as a call starts.
  void start_call(std::chrono::steady_clock::time_point now);
  void close();

 private:
  void take_status();

  /// Keeps the pipeline open.
  mutable std::shared_mutex open_;
  Machinery* parts_;
  /// New readers give way, or else the pipeline might never get to close.
  std::atomic<bool> is_closing_ = false;
  /// From this commit on the store describes this job, so a lookup need not read the description.
  mutable std::atomic<std::uint64_t> own_job_since_ = std::numeric_limits<std::uint64_t>::max();

  std::mutex mutex_;
  Value status_ = Value::object({});
  std::atomic<bool> is_wanted_ = false;
  std::chrono::steady_clock::time_point next_unasked_;
};

/// The status of the pipeline that has the store open in any process of this user on this machine.
/// Null if there is none, and empty if it does not answer soon.
Value status_of_running(const std::string& location);

}  // namespace stillwell::detail
