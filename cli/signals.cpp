#include "signals.hpp"

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>

namespace stillwell::detail::cli {
namespace {

std::atomic<bool> is_reload_requested = false;
std::atomic<int> caught_signal = 0;
/// On the steady clock, in milliseconds.
std::atomic<std::int64_t> caught_at = 0;

/// The first signal asks the run to commit and stop. A later signal kills the process, which is as
/// safe as a crash. An immediate repeat is ignored, because `timeout` sends its signal twice.
void on_signal(int signal) {
  constexpr std::int64_t kRepeatWindowMs = 250;
  const std::int64_t now =
      std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds{1};
  if (std::int64_t first = 0; caught_at.compare_exchange_strong(first, now)) {
    caught_signal = signal;
  } else if (now - first > kRepeatWindowMs) {
    (void)std::signal(signal, SIG_DFL);
    (void)std::raise(signal);
  }
}

void handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

}  // namespace

void catch_stop_signals() {
  handle(SIGINT, on_signal);
  handle(SIGTERM, on_signal);
}

int stop_signal() { return caught_signal; }

void catch_reload_signal() {
  handle(SIGHUP, [](int /*signal*/) { is_reload_requested = true; });
}

bool take_reload_request() { return is_reload_requested.exchange(false); }

}  // namespace stillwell::detail::cli
