#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>

namespace stillwell::detail {

/// Lets another thread borrow a pipeline from its owner. The pipeline is available between two
/// calls, unless the owner has deferred a commit, and when a run yields.
class EditLock {
 public:
  /// Held for the duration of each of the owner's calls. Guards may nest.
  class OwnerGuard {
   public:
    explicit OwnerGuard(EditLock& edit_lock);
    OwnerGuard(const OwnerGuard&) = delete;
    OwnerGuard& operator=(const OwnerGuard&) = delete;
    ~OwnerGuard();

   private:
    EditLock* edit_lock_;
  };

  /// Called under a guard. Sets whether the owner has work that only it may decide to commit.
  void set_uncommitted(bool uncommitted) { uncommitted_ = uncommitted; }
  [[nodiscard]] bool is_wanted() const { return wanted_.load(std::memory_order_relaxed); }
  /// Called under a guard. Lends the pipeline to the waiting thread, if there still is one.
  void yield();
  /// Makes waiting and future calls to `borrow` return false.
  void close();

  /// Waits for the pipeline, and calls `use` with whether the owner is inside a run. Returns false
  /// if the lock is closed. Throws `UsageError` on timeout. Only one thread may call it at a time.
  bool borrow(const std::function<void(bool in_run)>& use);

  /// Calls `inspect`, which must be read-only, if no thread is currently using the pipeline.
  void try_inspect(const std::function<void()>& inspect);

 private:
  [[nodiscard]] bool is_free() const { return yielded_ || (depth_ == 0 && !uncommitted_); }

  std::mutex mutex_;
  std::condition_variable changed_;
  int depth_ = 0;
  bool uncommitted_ = false;
  bool yielded_ = false;
  bool lent_ = false;
  bool closed_ = false;
  /// True while a call to `borrow` is in progress.
  std::atomic<bool> wanted_ = false;
};

}  // namespace stillwell::detail
