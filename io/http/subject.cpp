#include "io/http/subject.hpp"

#include <mutex>

#include "core/os/connection_status.hpp"
#include "state/runtime/pipeline_access.hpp"
#include "state/store/location.hpp"

namespace stillwell::detail::http {
namespace {

[[noreturn]] void refuse_empty() { throw HttpError(409, "nothing has been committed yet"); }

class PipelineSubject final : public Subject {
 public:
  explicit PipelineSubject(const Pipeline& pipeline)
      : monitor_(monitor_of(pipeline)), job_(monitor_->job()), store_(monitor_->store()) {}

  [[nodiscard]] Value store() const override { return store_.empty() ? Value{} : Value{store_}; }
  [[nodiscard]] Value status() const override { return monitor_->status(); }
  [[nodiscard]] Value own_job() const override { return job_; }

  void read(const Use& use) override {
    if (monitor_->read(use)) return;
    if (monitor_->job().is_null()) throw HttpError(503, "the pipeline is closed");
    if (!store_.empty()) refuse_empty();
    throw HttpError(
        409,
        "this job has no store, and only committed state is shown. Give it one, such as "
        "with --state FOLDER");
  }

 private:
  std::shared_ptr<StatusMonitor> monitor_;
  Value job_;
  std::string store_;
};

class StoreSubject : public Subject {
 public:
  StoreSubject(std::string location, const Catalogue* catalogue)
      : location_(std::move(location)), catalogue_(catalogue) {}

  [[nodiscard]] Value store() const override { return "store " + store_name(location_); }
  [[nodiscard]] Value status() const override try {
    const Partitions partitions = partitions_of(location_);
    if (partitions.empty()) return status_of_running(location_);
    const auto taken =
        std::ranges::count_if(partitions, partition_has_writer, &Partitions::value_type::second);
    if (taken == 0) return {};
    return Value::object({{"partitions", partitions.size()}, {"partitions_running", taken}});
  } catch (const UsageError& error) {
    throw StoreError(error.what());  // A missing store is a server error, not a client error.
  }
  void read(const Use& use) override { use(*newest()); }

  // A reader that stayed open would keep old files on the disk, or old rows in PostgreSQL.
  void release_idle() override {
    const std::unique_lock lock{mutex_, std::try_to_lock};
    if (lock && Clock::now() >= cached_until_) cached_.reset();
  }

 private:
  /// Caches a reader that was slow to open, so that reopening does not starve the store's job.
  std::shared_ptr<const StateReader> newest() {
    constexpr std::chrono::milliseconds kSlow{100};
    constexpr int kUsePerOpening = 4;
    const std::scoped_lock lock{mutex_};
    const auto start = Clock::now();
    if (cached_ && start < cached_until_) return cached_;
    std::unique_ptr<Snapshot> snapshot = open_snapshot(location_);
    if (snapshot->commit() == 0) refuse_empty();
    auto reader = std::make_shared<const StateReader>(std::move(snapshot), catalogue_);
    const auto took = Clock::now() - start;
    cached_ = took > kSlow ? reader : nullptr;
    cached_until_ = Clock::now() + (kUsePerOpening * took);
    return reader;
  }

  std::string location_;
  const Catalogue* catalogue_;
  std::mutex mutex_;
  std::shared_ptr<const StateReader> cached_;
  Clock::time_point cached_until_;
};

class MemberSubject final : public StoreSubject {
 public:
  MemberSubject(std::string location, const Catalogue* catalogue, std::function<Stats()> stats)
      : StoreSubject(std::move(location), catalogue), stats_(std::move(stats)) {}

  [[nodiscard]] Value status() const override {
    const Stats stats = stats_();
    return Value::object({{"stats", stats.value()},
                          {"stages", Value::object({})},
                          {"workers", stats.workers.value()},
                          {"outages", Value::strings(ConnectionStatus::outages())},
                          {"connections", ConnectionStatus::connections()}});
  }

 private:
  std::function<Stats()> stats_;
};

}  // namespace

std::unique_ptr<Subject> subject_of(const Pipeline& pipeline) {
  return std::make_unique<PipelineSubject>(pipeline);
}

std::unique_ptr<Subject> subject_of(const std::string& location, const Catalogue* catalogue) {
  (void)open_snapshot(location);
  return std::make_unique<StoreSubject>(location, catalogue);
}

std::unique_ptr<Subject> subject_of(const std::string& location, const Catalogue* catalogue,
                                    std::function<Stats()> member) {
  return std::make_unique<MemberSubject>(location, catalogue, std::move(member));
}

}  // namespace stillwell::detail::http
