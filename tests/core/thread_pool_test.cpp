#include "core/os/thread_pool.hpp"

#include <latch>
#include <memory>
#include <set>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support.hpp"

namespace stillwell::detail {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

/// Keeps one of a pool's other threads busy until it is destroyed.
class Obstacle {
 public:
  explicit Obstacle(ThreadPool& pool)
      : task_(pool.start([this] {
          started_.count_down();
          released_.wait();
        })) {
    started_.wait();
  }
  Obstacle(const Obstacle&) = delete;
  Obstacle& operator=(const Obstacle&) = delete;
  ~Obstacle() { released_.count_down(); }

 private:
  std::latch started_{1};
  std::latch released_{1};
  ThreadPool::Task task_;
};

TEST(ThreadPool, OfOneRunsATaskOnlyWhenItIsWaitedFor) {
  ThreadPool pool;
  std::vector<int> ran;
  ThreadPool::Task first = pool.start([&] { ran.push_back(1); });
  ThreadPool::Task second = pool.start([&] { ran.push_back(2); });
  EXPECT_FALSE(second.is_done());
  second.wait();
  EXPECT_TRUE(second.is_done());
  EXPECT_THAT(ran, ElementsAre(2));
  first.wait();
  first.wait();
  EXPECT_THAT(ran, ElementsAre(2, 1));
}

TEST(ThreadPool, StartsTasksInOrderWithoutBeingWaitedFor) {
  ThreadPool pool{2};
  std::vector<int> ran;
  std::latch all_ran{4};
  std::vector<ThreadPool::Task> tasks(4);
  for (int i = 0; ThreadPool::Task& task : tasks) {
    task = pool.start([&, number = i++] {
      ran.push_back(number);
      all_ran.count_down();
    });
  }
  all_ran.wait();
  EXPECT_THAT(ran, ElementsAre(0, 1, 2, 3));
}

TEST(ThreadPool, DoesNotWaitForABusyThread) {
  ThreadPool pool{2};
  const Obstacle obstacle{pool};
  std::vector<std::thread::id> threads(3);
  pool.start([&] { threads[2] = std::this_thread::get_id(); }).wait();
  pool.run_on_all([&](std::size_t i) { threads[i] = std::this_thread::get_id(); });
  EXPECT_THAT(threads, Each(std::this_thread::get_id()));
}

TEST(ThreadPool, RunsOtherTasksWhileItWaits) {
  ThreadPool pool{2};
  std::latch started{1};
  std::latch helped{1};
  ThreadPool::Task slow = pool.start([&] {
    started.count_down();
    helped.wait();
  });
  started.wait();
  std::thread::id helper;
  const ThreadPool::Task other = pool.start([&] {
    helper = std::this_thread::get_id();
    helped.count_down();
  });
  slow.wait();
  EXPECT_EQ(helper, std::this_thread::get_id());
}

TEST(ThreadPool, DropsATaskThatHasNotStarted) {
  ThreadPool pool{2};
  const auto runs = std::make_shared<int>(0);
  {
    const Obstacle obstacle{pool};
    ThreadPool::Task task = pool.start([runs] { ++*runs; });
    task = {};
    EXPECT_EQ(runs.use_count(), 1);
  }
  const Obstacle later{pool};
  EXPECT_EQ(*runs, 0);
}

TEST(ThreadPool, WaitsForAStartedTaskThatIsDropped) {
  constexpr int kSteps = 1000;
  ThreadPool pool{2};
  std::latch started{1};
  int steps = 0;
  ThreadPool::Task task = pool.start([&] {
    started.count_down();
    for (; steps < kSteps; ++steps) std::this_thread::yield();
  });
  started.wait();
  task = {};
  EXPECT_EQ(steps, kSteps);
}

TEST(ThreadPool, ThrowsWhatATaskThrew) {
  for (const std::size_t size : {1U, 3U}) {
    ThreadPool pool{size};
    ThreadPool::Task task = pool.start([] { throw std::runtime_error("spilt"); });
    EXPECT_THAT([&] { task.wait(); }, throws<std::runtime_error>("spilt"));
  }
}

TEST(ThreadPool, SpreadsOverAllItsThreadsAtOnceAfterEachResize) {
  ThreadPool pool;
  for (const std::size_t size : {3U, 8U, 1U, 2U}) {
    pool.resize(size);
    std::latch together{static_cast<std::ptrdiff_t>(size)};
    std::vector<std::thread::id> threads(size);
    pool.run_on_all([&](std::size_t i) {
      threads.at(i) = std::this_thread::get_id();
      together.arrive_and_wait();
    });
    EXPECT_EQ(threads.front(), std::this_thread::get_id());
    EXPECT_EQ(std::set(threads.begin(), threads.end()).size(), size);
  }
}

TEST(ThreadPool, FinishesEveryShareAndThrowsTheFirstOnesError) {
  ThreadPool pool{4};
  std::vector<int> runs(4);
  const auto share = [&](std::size_t i) {
    ++runs[i];
    if (i % 2 == 1) throw std::runtime_error("share " + std::to_string(i));
  };
  EXPECT_THAT([&] { pool.run_on_all(share); }, throws<std::runtime_error>("share 1"));
  EXPECT_THAT(runs, Each(1));
}

TEST(ThreadPool, RunsEachTaskAndShareOnceThroughResizes) {
  ThreadPool pool;
  std::vector<int> runs(2000);
  std::vector<ThreadPool::Task> tasks;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    tasks.push_back(pool.start([&runs, i] { ++runs[i]; }));
    if (i % 50 == 0) pool.resize(1 + ((i / 50) * 3 % 8));
    if (i % 20 != 0) continue;
    std::vector<int> shares(pool.size());
    pool.run_on_all([&](std::size_t share) { ++shares.at(share); });
    ASSERT_THAT(shares, Each(1));
  }
  for (ThreadPool::Task& task : tasks) task.wait();
  EXPECT_THAT(runs, Each(1));
}

}  // namespace
}  // namespace stillwell::detail
