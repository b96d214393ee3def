#include "core/os/thread_pool.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <unistd.h>

namespace stillwell::detail {

namespace {

/// Adds its lifetime to a total of nanoseconds.
class Stopwatch {
 public:
  explicit Stopwatch(std::atomic<std::int64_t>& total) : total_(&total) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() { *total_ += std::chrono::nanoseconds{Clock::now() - start_}.count(); }

 private:
  using Clock = std::chrono::steady_clock;

  std::atomic<std::int64_t>* total_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace

struct ThreadPool::Work {
  explicit Work(std::function<void()> what) : run(std::move(what)) {}

  /// True for just one caller.
  bool claim() { return !claimed.exchange(true); }

  std::function<void()> run;
  std::atomic<bool> claimed = false;
  std::atomic<bool> done = false;
  std::exception_ptr thrown;
};

struct ThreadPool::Shared {
  using Lock = std::unique_lock<std::mutex>;

  explicit Shared(Times& totals) : times(&totals) {}

  struct Worker {
    std::thread thread;
    /// This thread's part of a `run_on_all`, which takes priority over queued tasks.
    std::shared_ptr<Work> share;
    bool is_needed = true;
  };

  template <class Change>
  void update_and_notify(const Change& change) {
    {
      const Lock lock{mutex};
      change();
      ++changes;
    }
    changed.notify_all();
  }

  /// Spins briefly before sleeping, because waking a thread takes about as long as a task.
  void wait_for_change(Lock& lock) {
    constexpr std::chrono::microseconds kSpinTime{150};
    const std::uint64_t seen = changes;
    lock.unlock();
    const auto end = std::chrono::steady_clock::now() + kSpinTime;
    while (changes == seen && std::chrono::steady_clock::now() < end) std::this_thread::yield();
    lock.lock();
    changed.wait(lock, [&] { return changes != seen; });
  }

  void run_if_unclaimed(Work& work) {
    if (!work.claim()) return;
    try {
      const Stopwatch stopwatch{times->tasks};
      work.run();
    } catch (...) {
      work.thrown = std::current_exception();
    }
    work.run = nullptr;
    update_and_notify([&] { work.done = true; });
  }

  template <class Stop>
  void work_until(std::shared_ptr<Work>& own, const Stop& stop) {
    for (Lock lock{mutex}; !stop();) {
      std::shared_ptr<Work> work = std::exchange(own, nullptr);
      if (!work && !tasks.empty()) {
        work = std::move(tasks.front());
        tasks.pop_front();
      }
      if (!work) {
        wait_for_change(lock);
        continue;
      }
      lock.unlock();
      run_if_unclaimed(*work);
      lock.lock();
    }
  }

  void finish(Work& work) {
    run_if_unclaimed(work);
    std::shared_ptr<Work> none;
    if (!work.done) work_until(none, [&] { return work.done.load(); });
  }

  /// If a thread cannot be created, the remaining threads do its work.
  void start_threads(std::size_t count) {
    while (workers.size() < count) {
      Worker& worker = workers.emplace_back();
      try {
        worker.thread = std::thread{
            [this, &worker] { work_until(worker.share, [&] { return !worker.is_needed; }); }};
      } catch (const std::system_error&) {
        worker.is_needed = false;
      }
    }
  }

  void stop_threads_from(std::size_t count) {
    update_and_notify([&] {
      for (std::size_t i = count; i < workers.size(); ++i) workers[i].is_needed = false;
    });
    for (; workers.size() > count; workers.pop_back()) {
      if (workers.back().thread.joinable()) workers.back().thread.join();
    }
  }

  /// A forked child has none of the threads, and its copy of the mutex may be locked forever.
  [[nodiscard]] bool is_forked() const { return process != ::getpid(); }

  Times* times;
  pid_t process = ::getpid();
  std::mutex mutex;
  std::condition_variable changed;
  std::atomic<std::uint64_t> changes = 0;
  std::deque<std::shared_ptr<Work>> tasks;
  /// The background threads, which exclude the calling thread.
  std::deque<Worker> workers;
};

ThreadPool::Task& ThreadPool::Task::operator=(Task&& other) noexcept {
  cancel();
  threads_ = other.threads_;
  work_ = std::move(other.work_);
  return *this;
}

ThreadPool::Task::~Task() { cancel(); }

void ThreadPool::Task::cancel() noexcept {
  const std::shared_ptr<Work> work = std::move(work_);
  if (!work || work->done || threads_->is_forked()) return;
  if (work->claim()) {
    work->run = nullptr;
    return;
  }
  const Stopwatch stopwatch{threads_->times->waits};
  for (Shared::Lock lock{threads_->mutex}; !work->done;) threads_->wait_for_change(lock);
}

bool ThreadPool::Task::is_done() const { return !work_ || work_->done; }

void ThreadPool::Task::wait() {
  const std::shared_ptr<Work> work = std::move(work_);
  if (!work) return;
  const Stopwatch stopwatch{threads_->times->waits};
  threads_->finish(*work);
  if (work->thrown) std::rethrow_exception(std::exchange(work->thrown, {}));
}

ThreadPool::ThreadPool(std::size_t size) : shared_(std::make_unique<Shared>(times_)), size_(size) {}

ThreadPool::~ThreadPool() {
  if (shared_->is_forked()) {
    [[maybe_unused]] const Shared* const abandoned = shared_.release();
  } else {
    shared_->stop_threads_from(0);
  }
}

void ThreadPool::resize(std::size_t size) {
  size_ = size;
  current_state().stop_threads_from(size - 1);
}

ThreadPool::Shared& ThreadPool::current_state() {
  if (shared_->is_forked()) {
    [[maybe_unused]] const Shared* const abandoned = shared_.release();
    shared_ = std::make_unique<Shared>(times_);
  }
  return *shared_;
}

ThreadPool::Task ThreadPool::start(std::function<void()> work) {
  Shared& shared = current_state();
  shared.start_threads(size_ - 1);
  auto task = std::make_shared<Work>(std::move(work));
  shared.update_and_notify([&] {
    while (!shared.tasks.empty() && shared.tasks.front()->claimed) shared.tasks.pop_front();
    shared.tasks.push_back(task);
  });
  return {shared, std::move(task)};
}

void ThreadPool::run_on_all(const std::function<void(std::size_t)>& share) {
  Shared& shared = current_state();
  shared.start_threads(size_ - 1);
  std::vector<std::shared_ptr<Work>> shares;
  shares.reserve(size_);
  for (std::size_t i = 0; i < size_; ++i) {
    shares.push_back(std::make_shared<Work>([&share, i] { share(i); }));
  }
  shared.update_and_notify([&] {
    for (std::size_t i = 1; i < size_; ++i) shared.workers[i - 1].share = shares[i];
  });
  const Stopwatch stopwatch{times_.waits};
  for (const auto& work : shares) shared.run_if_unclaimed(*work);
  for (const auto& work : shares) shared.finish(*work);
  std::exception_ptr first;
  for (const auto& work : shares) {
    if (std::exception_ptr thrown = std::exchange(work->thrown, {}); !first) first = thrown;
  }
  if (first) std::rethrow_exception(first);
}

}  // namespace stillwell::detail
