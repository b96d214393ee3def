#include "state/turnstile.hpp"

#include <chrono>
#include <exception>

#include "stillwell/core/error.hpp"

namespace stillwell::detail {

Turnstile::Pass::Pass(Turnstile& turnstile) : turnstile_(&turnstile) {
  std::unique_lock lock{turnstile.mutex_};
  turnstile.changed_.wait(
      lock, [&] { return !turnstile.lent_ && !(turnstile.wanted_ && turnstile.is_free()); });
  ++turnstile.depth_;
}

Turnstile::Pass::~Pass() {
  const std::scoped_lock lock{turnstile_->mutex_};
  --turnstile_->depth_;
  if (turnstile_->wanted_) turnstile_->changed_.notify_all();
}

void Turnstile::step_aside() {
  std::unique_lock lock{mutex_};
  aside_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return !aside_ || !wanted_; });
  aside_ = false;
}

void Turnstile::close() {
  const std::scoped_lock lock{mutex_};
  closed_ = true;
  changed_.notify_all();
}

void Turnstile::peek(const std::function<void()>& look) {
  const std::scoped_lock lock{mutex_};
  if (depth_ == 0 && !lent_) look();
}

bool Turnstile::borrow(const std::function<void(bool)>& use) {
  constexpr std::chrono::seconds kPatience{20};
  std::unique_lock lock{mutex_};
  wanted_ = true;
  const bool has_come = changed_.wait_for(lock, kPatience, [&] { return closed_ || is_free(); });
  const bool has_turn = has_come && !closed_;
  std::exception_ptr thrown;
  if (has_turn) {
    const bool in_run = aside_;
    lent_ = true;
    lock.unlock();
    try {
      use(in_run);
    } catch (...) {
      thrown = std::current_exception();
    }
    lock.lock();
  }
  wanted_ = lent_ = aside_ = false;
  changed_.notify_all();
  if (thrown) std::rethrow_exception(thrown);
  if (has_come) return has_turn;
  throw UsageError(
      "the running job did not come to a commit in 20 s, so nothing was changed. It is in a long "
      "call, is waiting for its first input, or has put off its commit");
}

}  // namespace stillwell::detail
