#include "state/control/edit_lock.hpp"

#include <chrono>
#include <exception>

#include "stillwell/core/error.hpp"

namespace stillwell::detail {

EditLock::OwnerGuard::OwnerGuard(EditLock& edit_lock) : edit_lock_(&edit_lock) {
  std::unique_lock lock{edit_lock.mutex_};
  edit_lock.changed_.wait(
      lock, [&] { return !edit_lock.lent_ && !(edit_lock.wanted_ && edit_lock.is_free()); });
  ++edit_lock.depth_;
}

EditLock::OwnerGuard::~OwnerGuard() {
  const std::scoped_lock lock{edit_lock_->mutex_};
  --edit_lock_->depth_;
  if (edit_lock_->wanted_) edit_lock_->changed_.notify_all();
}

void EditLock::yield() {
  std::unique_lock lock{mutex_};
  yielded_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return !yielded_ || !wanted_; });
  yielded_ = false;
}

void EditLock::close() {
  const std::scoped_lock lock{mutex_};
  closed_ = true;
  changed_.notify_all();
}

void EditLock::try_inspect(const std::function<void()>& inspect) {
  const std::scoped_lock lock{mutex_};
  if (depth_ == 0 && !lent_) inspect();
}

bool EditLock::borrow(const std::function<void(bool)>& use) {
  constexpr std::chrono::seconds kTimeout{20};
  std::unique_lock lock{mutex_};
  wanted_ = true;
  const bool in_time = changed_.wait_for(lock, kTimeout, [&] { return closed_ || is_free(); });
  const bool acquired = in_time && !closed_;
  std::exception_ptr thrown;
  if (acquired) {
    const bool in_run = yielded_;
    lent_ = true;
    lock.unlock();
    try {
      use(in_run);
    } catch (...) {
      thrown = std::current_exception();
    }
    lock.lock();
  }
  wanted_ = lent_ = yielded_ = false;
  changed_.notify_all();
  if (thrown) std::rethrow_exception(thrown);
  if (in_time) return acquired;
  throw UsageError(
      "the running job did not reach a commit within 20 s, so nothing was changed. It is in a long "
      "call, is waiting for its first input, or has deferred its commit");
}

}  // namespace stillwell::detail
