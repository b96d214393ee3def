// Kafka's consumer group only assigns partitions. The store makes a handover safe: a new owner
// raises the partition's epoch, which fences the old owner's commits. A fenced member that still
// has the assignment claims the partition again, until the group corrects whichever member is
// wrong.

#include <atomic>
#include <future>
#include <set>

#include <fmt/format.h>

#include "core/os/resources.hpp"
#include "io/kafka/client.hpp"
#include "io/kafka/connector.hpp"
#include "io/kafka/partitioning.hpp"
#include "state/format/layout.hpp"
#include "state/runtime/stats.hpp"
#include "state/store/location.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::kafka {
namespace {

struct GroupPlan {
  Job job;
  Group group;
  FileRunOptions options;
  Address input;
  Address output;
  std::optional<Address> rejects;
};

void add_counts(Stats& total, const Stats& more) {
  for (const auto& [name, member, help] : counters()) total.*member += more.*member;
  total.source.bytes_read += more.source.bytes_read;
  total.source.tombstones += more.source.tombstones;
  total.commit_seconds += more.commit_seconds;
}

/// Adds the figures that describe a partition's current state, as opposed to the work done on it.
void add_gauges(Stats& total, const Stats& more) {
  for (const auto count : {&Stats::rows_held, &Stats::timers, &Stats::keys, &Stats::keys_in_memory,
                           &Stats::commit, &Stats::rows_before}) {
    total.*count += more.*count;
  }
  std::ranges::copy(more.workers.workers, std::back_inserter(total.workers.workers));
  const auto add_new = [](std::vector<std::string>& lines, const std::vector<std::string>& others) {
    for (const std::string& line : others) {
      if (std::ranges::count(lines, line) == 0) lines.push_back(line);
    }
  };
  add_new(total.notices, more.notices);
  add_new(total.source.warnings, more.source.warnings);
}

/// A pipeline for one partition, on a thread of its own.
class PartitionRunner {
 public:
  PartitionRunner(const GroupPlan& plan, std::int32_t partition, Membership member)
      : member_(std::move(member)),
        done_(std::async(std::launch::async, [&, partition] { run(plan, partition); })) {}
  PartitionRunner(const PartitionRunner&) = delete;
  PartitionRunner& operator=(const PartitionRunner&) = delete;
  ~PartitionRunner() { stop(); }

  void stop() { stopping_ = true; }
  [[nodiscard]] bool is_finishing() const { return member_.old_partitioners.has_value(); }
  [[nodiscard]] bool is_over() const {
    return done_.wait_for(Duration{}) == std::future_status::ready;
  }
  /// Throws what the thread threw.
  void finish() { done_.get(); }
  [[nodiscard]] Stats stats() const {
    const std::scoped_lock lock{mutex_};
    return stats_;
  }

 private:
  void set_stats(const Stats& stats) {
    const std::scoped_lock lock{mutex_};
    stats_ = stats;
  }

  void run(const GroupPlan& plan, std::int32_t partition) {
    const auto own = [&](Address address) {
      address.partition = partition;
      return address;
    };
    const std::shared_ptr<Store> store = take_partition(plan.group.store, partition);
    try {
      SourceOptions reading = plan.options.source;
      reading.follow &= !is_finishing();
      Job job = plan.job;
      if (!job.memory_limit) {
        job.memory_limit = default_memory_limit() / member_.partitioning.count;
      }
      const auto source = make_source(own(plan.input), reading, &member_);
      const auto sink = make_sink(own(plan.output), plan.options.sink);
      Pipeline pipeline{std::move(job), store,
                        plan.rejects ? make_sink(own(*plan.rejects), plan.options.sink) : nullptr,
                        plan.group.change};
      RunOptions options = plan.options.run;
      options.keep_open |= is_finishing();
      options.keep_going = [&](const Stats& stats) {
        set_stats(stats);
        return !stopping_;
      };
      pipeline.run(*source, *sink, options);
      set_stats(pipeline.stats());
    } catch (const Error&) {
      store->renew_writer_lock(
          true);  // If the partition was lost, report that instead of this error.
      throw;
    }
  }

  const Membership member_;
  std::atomic<bool> stopping_ = false;
  mutable std::mutex mutex_;
  Stats stats_;
  /// Declared last, so that the thread is joined before the members that it uses are destroyed.
  std::future<void> done_;
};

class GroupMember {
 public:
  explicit GroupMember(GroupPlan plan)
      : plan_(std::move(plan)),
        client_(plan_.input, {RD_KAFKA_CONSUMER,
                              {{"session.timeout.ms", "10000"}, {"heartbeat.interval.ms", "1000"}},
                              {{"group.id", plan_.group.name}, {"enable.auto.commit", "false"}},
                              [this](Code code, const auto& list) { rebalance(code, list); }}) {}
  GroupMember(const GroupMember&) = delete;
  GroupMember& operator=(const GroupMember&) = delete;
  ~GroupMember() { stop_all(); }

  Stats run() {
    read_partitioning();
    const OffsetList topic = list_of(plan_.input.topic, {{RD_KAFKA_PARTITION_UA, 0}});
    client_.check(rd_kafka_subscribe(client_.get(), topic.get()), "join the group");
    const auto& keep_going = plan_.options.run.keep_going;
    while (!leaving_ || !runners_.empty()) {
      poll();
      for (auto it = runners_.begin(); it != runners_.end();) {
        it = reap(it->first, it->second) ? runners_.erase(it) : std::next(it);
      }
      if (std::exchange(is_resized_, false)) start_finishing();
      if (!leaving_ && keep_going && !keep_going(stats())) totals_.interrupted = true;
      const bool has_ended = (!plan_.options.source.follow || membership_.old_partitioners) &&
                             is_stable_ && std::ranges::includes(ended_, assigned_);
      leaving_ |= totals_.interrupted || failure_ || has_ended;
      leaving_ ? stop_all() : follow_assignment();
    }
    if (failure_) std::rethrow_exception(failure_);
    if (membership_.old_partitioners && !totals_.interrupted) {
      throw UsageError(fmt::format(
          "{} has grown from {} to {} partitions, so keys have moved away from their states. This "
          "member has processed the earlier messages. Once all members have stopped, run "
          "`stillwell state repartition STORE`, and start them again",
          plan_.input.name(), membership_.partitioning.count, partitions_));
    }
    return stats();
  }

 private:
  void read_partitioning() {
    retry(plan_.input.first_timeout(),
          [&] { partitions_ = client_.partitions(plan_.input.topic); });
    membership_ = {&client_, {partitions_}};
    // All partitions that store a partitioning agree, except partition 0 during a repartition.
    for (const auto& [number, location] : partitions_of(plan_.group.store)) {
      const Positions::Map positions = read_positions(*open_snapshot(location));
      const auto found = positions.find(std::string{kPartitioningPrefix} + plan_.input.topic);
      if (found == positions.end()) continue;
      const Partitioning stored = Partitioning::from(found->second);
      if (stored.is_moving) {
        throw UsageError(
            "the group's states are being moved. If that was interrupted, run `stillwell state "
            "repartition STORE` again");
      }
      membership_.partitioning = {stored.count, stored.partitioner};
      break;
    }
    if (partitions_ != membership_.partitioning.count) start_finishing();
  }

  /// Handles a topic that has grown. Messages sent before the growth still update the old states.
  void start_finishing() {
    if (membership_.old_partitioners) return;
    const Partitioning& stored = membership_.partitioning;
    retry(plan_.input.timeout, [&] { partitions_ = client_.partitions(plan_.input.topic); });
    if (partitions_ == stored.count) return;  // This broker's metadata is stale.
    if (partitions_ < stored.count) {
      throw UsageError(fmt::format(
          "{} has {} partitions, and the group's store has {}. Was the topic recreated?",
          plan_.input.name(), partitions_, stored.count));
    }
    membership_.old_partitioners =
        stored.partitioner.empty()
            ? fitting_partitioners(open_partitions(plan_.group.store), stored.count)
            : std::vector{stored.partitioner};
    ended_.clear();
  }

  // A rebalance first revokes all partitions. They keep running until the new assignment arrives.
  void rebalance(Code code, const rd_kafka_topic_partition_list_t& list) {
    is_stable_ = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    if (is_stable_ || rd_kafka_assignment_lost(client_.get()) != 0) assigned_.clear();
    for (int i = 0; is_stable_ && i < list.cnt; ++i) assigned_.insert(list.elems[i].partition);
  }

  void poll() {
    const Message message{rd_kafka_consumer_poll(client_.get(), 50)};
    if (rd_kafka_fatal_error(client_.get(), nullptr, 0) != kOk) {
      client_.check(RD_KAFKA_RESP_ERR__FATAL, "stay in the group");
    }
    try {
      if (!message) return;
      client_.check(message->err, "stay in the group", rd_kafka_message_errstr(message.get()));
    } catch (const Unavailable& error) {
      notify(error.what());
    }
  }

  void stop_all() {
    for (auto& [partition, runner] : runners_) runner.stop();
  }

  void follow_assignment() {
    for (auto& [partition, runner] : runners_) {
      if (!assigned_.contains(partition)) runner.stop();
    }
    if (!is_stable_ || Clock::now() < not_before_) return;
    for (const std::int32_t partition : assigned_) {
      if (partition >= membership_.partitioning.count) {
        start_finishing();
        if (membership_.old_partitioners) ended_.insert(partition);
        continue;
      }
      if (ended_.contains(partition) || runners_.contains(partition)) continue;
      runners_.try_emplace(partition, plan_, partition, membership_);
      notify(fmt::format("took partition {}", partition));
    }
  }

  /// If the runner's thread has ended, records its outcome and returns true.
  bool reap(std::int32_t partition, PartitionRunner& runner) {
    if (!runner.is_over()) return false;
    const Stats last = runner.stats();
    add_counts(totals_, last);
    try {
      runner.finish();
      if (!last.interrupted && runner.is_finishing() == membership_.old_partitioners.has_value()) {
        ended_.insert(partition);
      }
      if (!last.interrupted || leaving_) add_gauges(totals_, last);
      notify(fmt::format("left partition {}", partition));
    } catch (const TopicResized&) {
      is_resized_ = true;
    } catch (const FencedError&) {
      not_before_ = Clock::now() + std::chrono::seconds{2};  // Allow time for a rebalance.
      notify(fmt::format("lost partition {}", partition));
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
    return true;
  }

  void notify(const std::string& text) const {
    if (plan_.group.notify) plan_.group.notify(text);
  }

  [[nodiscard]] Stats stats() const {
    Stats total = totals_;
    for (const auto& [partition, runner] : runners_) {
      const Stats own = runner.stats();
      add_counts(total, own);
      add_gauges(total, own);
    }
    total.seconds = std::chrono::duration<double>{Clock::now() - start_}.count();
    return total;
  }

  GroupPlan plan_;
  Clock::time_point start_ = Clock::now();
  std::set<std::int32_t> assigned_;
  /// Whether no rebalance is under way.
  bool is_stable_ = false;
  Client client_;
  Membership membership_;
  std::int32_t partitions_ = 0;
  bool is_resized_ = false;
  std::map<std::int32_t, PartitionRunner> runners_;
  std::set<std::int32_t> ended_;
  Clock::time_point not_before_;
  Stats totals_;
  bool leaving_ = false;
  std::exception_ptr failure_;
};

Address address_in(const Group& group, const std::string& url, std::string_view role) {
  if (!is_url(url)) {
    throw UsageError(fmt::format(
        "a group's {} must be a kafka:// URL, since its partitions move between processes", role));
  }
  Address address{url};
  address.job = fmt::format("stillwell-{}-{}", group.name, address.topic);
  return address;
}

void check_plan(const GroupPlan& plan) {
  const Address& input = plan.input;
  if (plan.group.name.empty() ||
      input.setting("group.id").value_or(plan.group.name) != plan.group.name) {
    throw UsageError("a group needs a name, which is also its group.id");
  }
  if (plan.job.key.size() != 1 ||
      (!input.key_column.empty() && input.key_column != plan.job.key.front())) {
    throw UsageError(
        "in a group, the job's key must be one column, which is the messages' key. Only then are "
        "all of a key's rows in one partition");
  }
  for (const Stage& stage : plan.job.stages) {
    const std::vector<std::string> key = stage.by.value_or(plan.job.key);
    if (key == plan.job.key || stage.op.signature().emit_mode == EmitMode::Lookup) continue;
    throw UsageError(fmt::format(
        "in a group, stage {} cannot have its own key, by = {}: the rows that share such a key are "
        "in different partitions, which do not share state. Run the job without a group",
        quote(stage.name), Value::strings(key).json()));
  }
  if (input.setting("partition.assignment.strategy").value_or("").find("cooperative") !=
      std::string::npos) {
    throw UsageError(
        "a group supports range or roundrobin, not cooperative-sticky. Partitions that stay with "
        "their member are not interrupted either way");
  }
  if (plan.options.source.follow &&
      (plan.options.sink.overwrite || !plan.group.change.reset.empty())) {
    throw UsageError(
        "reset and overwrite would act again whenever a partition moves. Stop the group, and run "
        "one member with them and with keep-open in place of follow");
  }
  std::set<std::string> names{input.name(), plan.output.name()};
  if (names.size() < 2 || (plan.rejects && names.contains(plan.rejects->name()))) {
    throw UsageError("the input, the output and the rejects must be different topics");
  }
}

GroupPlan plan_group(const Job& job, const Group& group, const FileRunOptions& options) {
  job.check();
  GroupPlan plan{job,
                 group,
                 options,
                 address_in(group, group.input, "input"),
                 address_in(group, group.output, "output"),
                 std::nullopt};
  if (group.rejects) plan.rejects = address_in(group, *group.rejects, "rejects");
  check_plan(plan);
  return plan;
}

}  // namespace

void check_group(const Job& job, const Group& group, const FileRunOptions& options) {
  (void)plan_group(job, group, options);
}

}  // namespace stillwell::detail::kafka

stillwell::Stats stillwell::run_group(const Job& job, const Group& group,
                                      const FileRunOptions& options) {
  namespace kafka = detail::kafka;
  kafka::GroupPlan plan = kafka::plan_group(job, group, options);
  plan.input.key_column = job.key.front();
  if (!job.workers) plan.job.set("workers", 1);
  plan.options.run.keep_open |= options.source.follow || options.source.keep_open;
  plan.options.run.always_drain = false;
  detail::make_group_store(group.store, {group.name, plan.input.topic});
  return kafka::GroupMember{std::move(plan)}.run();
}
