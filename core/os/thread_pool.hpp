#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

namespace stillwell::detail {

/// A pipeline's worker threads. The thread that calls the pipeline is thread 0, and is the only one
/// that may call the pool. Sources and sinks can submit tasks, such as parsing ahead.
///
/// A thread that waits for a task runs other tasks meanwhile, and runs the awaited task itself if
/// it has not started. So no task is delayed by an idle thread that cannot get a CPU.
class ThreadPool {
  struct Shared;
  struct Work;

 public:
  /// A handle to background work. It must not outlive its pool.
  class Task {
   public:
    Task() = default;
    Task(Task&&) noexcept = default;
    Task& operator=(Task&& other) noexcept;
    /// Cancels the work if it has not started, and otherwise waits for it.
    ~Task();

    [[nodiscard]] bool is_done() const;
    /// Blocks until the work is done, and rethrows its exception, if any.
    void wait();

   private:
    friend class ThreadPool;
    Task(Shared& threads, std::shared_ptr<Work> work)
        : threads_(&threads), work_(std::move(work)) {}
    void cancel() noexcept;

    Shared* threads_ = nullptr;
    std::shared_ptr<Work> work_;
  };

  /// Threads are started lazily.
  explicit ThreadPool(std::size_t size = 1);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// Includes the calling thread. With a size of 1, a task runs only when it is waited for.
  [[nodiscard]] std::size_t size() const { return size_; }
  /// Existing tasks are unaffected.
  void resize(std::size_t size);

  /// The total time that tasks have run, on any thread. Any thread may ask.
  [[nodiscard]] std::chrono::nanoseconds task_time() const { return from(times_.tasks); }
  /// The total time that the calling thread has run tasks or waited for them.
  [[nodiscard]] std::chrono::nanoseconds wait_time() const { return from(times_.waits); }

  /// Tasks start in order, whenever a thread has no share of `run_on_all` to run. One should take
  /// about 100 microseconds, and must not wait for another.
  [[nodiscard]] Task start(std::function<void()> work);

  /// Calls `share(i)` for each i below `size()` and waits for all calls. Call i runs on thread i,
  /// unless the caller reaches it first. Rethrows the exception of the lowest i that threw.
  void run_on_all(const std::function<void(std::size_t)>& share);

 private:
  struct Times {
    std::atomic<std::int64_t> tasks = 0;
    std::atomic<std::int64_t> waits = 0;
  };

  static std::chrono::nanoseconds from(const std::atomic<std::int64_t>& total) {
    return std::chrono::nanoseconds{total.load(std::memory_order_relaxed)};
  }
  Shared& current_state();

  Times times_;
  std::unique_ptr<Shared> shared_;
  std::size_t size_ = 1;
};

}  // namespace stillwell::detail
