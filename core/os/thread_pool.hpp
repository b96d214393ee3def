#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace stillwell::detail {

/// The threads of a pipeline's workers. The thread that calls the pipeline is the first of them,
/// and only it may call a crew. A source or a sink can give them work, such as parsing ahead.
///
/// A thread that waits for a task works meanwhile, and runs that task itself if no other has
/// started it. So nothing ever waits for a thread that has no CPU.
class ThreadPool {
  struct Shared;
  struct Work;

 public:
  /// Work that runs in the background. It must not outlive its crew.
  class Task {
   public:
    Task() = default;
    Task(Task&&) noexcept = default;
    Task& operator=(Task&& other) noexcept;
    /// Drops the work if it has not started, and else waits for it.
    ~Task();

    /// Whether `wait` would return at once.
    [[nodiscard]] bool is_done() const;
    /// Returns once the work is done, and throws what it threw.
    void wait();

   private:
    friend class ThreadPool;
    Task(Shared& threads, std::shared_ptr<Work> work)
        : threads_(&threads), work_(std::move(work)) {}
    void cancel() noexcept;

    Shared* threads_ = nullptr;
    std::shared_ptr<Work> work_;
  };

  /// Threads are started when there is first work for them.
  explicit ThreadPool(std::size_t size = 1);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// The calling thread counts. With 1, a task runs only when it is waited for.
  [[nodiscard]] std::size_t size() const { return size_; }
  /// Tasks go on as they are.
  void resize(std::size_t size);

  /// Tasks start in order, whenever a thread has no share of `run_on_all` to run. One should take
  /// about 100 microseconds, and must not wait for another.
  [[nodiscard]] Task start(std::function<void()> work);

  /// Calls `share(i)` for each i below `size()`, on thread i unless that is late, and returns when
  /// all are done. If any throw, it throws what the first of those did.
  void run_on_all(const std::function<void(std::size_t)>& share);

 private:
  Shared& staff();

  std::unique_ptr<Shared> shared_;
  std::size_t size_ = 1;
};

}  // namespace stillwell::detail
