#include "state/rocks/environment.hpp"

#include <chrono>
#include <future>
#include <list>
#include <mutex>

namespace stillwell::rocks {
namespace {

/// RocksDB limits its own jobs to a few at a time, so each can simply have a thread.
class OwnThreads final : public rocksdb::EnvWrapper {
 public:
  using EnvWrapper::EnvWrapper;

  void Schedule(void (*job)(void*), void* argument, Priority /*priority*/, void* /*tag*/,
                void (* /*cancel*/)(void*)) override {
    const std::scoped_lock lock{mutex_};
    jobs_.remove_if([](const std::future<void>& running) {
      return running.wait_for(std::chrono::seconds{0}) == std::future_status::ready;
    });
    jobs_.push_back(std::async(std::launch::async, job, argument));
  }
  int UnSchedule(void* /*tag*/, Priority /*priority*/) override { return 0; }
  void SetBackgroundThreads(int /*count*/, Priority /*priority*/) override {}
  void IncBackgroundThreadsIfNeeded(int /*count*/, Priority /*priority*/) override {}
  int GetBackgroundThreads(Priority priority) override { return priority == BOTTOM ? 0 : 1; }

 private:
  std::mutex mutex_;
  std::list<std::future<void>> jobs_;
};

}  // namespace

std::unique_ptr<rocksdb::Env> with_own_threads(rocksdb::Env* files) {
  return std::make_unique<OwnThreads>(files);
}

}  // namespace stillwell::rocks
