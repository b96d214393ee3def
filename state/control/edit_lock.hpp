#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>

namespace stillwell::detail {

/// Lets another thread borrow a pipeline from its owner: between two calls, unless the owner has
/// put off a commit, or when a run steps aside.
class EditLock {
 public:
  /// Spans one of the owner's calls. They may nest.
  class OwnerGuard {
   public:
    explicit OwnerGuard(EditLock& edit_lock);
    OwnerGuard(const OwnerGuard&) = delete;
    OwnerGuard& operator=(const OwnerGuard&) = delete;
    ~OwnerGuard();

   private:
    EditLock* edit_lock_;
  };

  /// Within a call: whether the owner has work that only it may decide to commit.
  void set_uncommitted(bool uncommitted) { uncommitted_ = uncommitted; }
  [[nodiscard]] bool is_wanted() const { return wanted_.load(std::memory_order_relaxed); }
  /// Within a call: lets the thread that is waiting, if it still is, have its turn.
  void yield();
  /// No thread gets another turn.
  void close();

  /// Waits for a turn, and runs `use`, which is told whether the owner is in the middle of a run.
  /// False if it was closed. Throws `UsageError` if no turn comes. One thread at a time may ask.
  bool borrow(const std::function<void(bool in_run)>& use);

  /// Runs `look`, which may change nothing, if no thread is using the pipeline just now.
  void try_inspect(const std::function<void()>& look);

 private:
  [[nodiscard]] bool is_free() const { return yielded_ || (depth_ == 0 && !uncommitted_); }

  std::mutex mutex_;
  std::condition_variable changed_;
  int depth_ = 0;
  bool uncommitted_ = false;
  bool yielded_ = false;
  bool lent_ = false;
  bool closed_ = false;
  /// From the asking until the end of the turn.
  std::atomic<bool> wanted_ = false;
};

}  // namespace stillwell::detail
