// Kafka's group only says who should have each partition. What makes a handover safe is the store:
// a new owner raises the partition's epoch, and after that the old one can commit nothing. So a
// member that has been fenced, and believes that the partition is still its own, simply takes it
// again; the group soon tells the one that is wrong.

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

/// What stands in a partition, as against what was done to it.
void add_holdings(Stats& total, const Stats& more) {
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
class PartitionRun {
 public:
  PartitionRun(const GroupPlan& plan, std::int32_t partition, Membership member)
      : member_(std::move(member)),
        done_(std::async(std::launch::async, [&, partition] { run(plan, partition); })) {}
  PartitionRun(const PartitionRun&) = delete;
  PartitionRun& operator=(const PartitionRun&) = delete;
  ~PartitionRun() { stop(); }

  void stop() { stops_ = true; }
  [[nodiscard]] bool is_finishing() const { return member_.finishes_by.has_value(); }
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
  void note(const Stats& stats) {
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
        note(stats);
        return !stops_;
      };
      pipeline.run(*source, *sink, options);
      note(pipeline.stats());
    } catch (const Error&) {
      store->keep_claim(true);  // Whatever a former owner runs into says nothing of the job.
      throw;
    }
  }

  const Membership member_;
  std::atomic<bool> stops_ = false;
  mutable std::mutex mutex_;
  Stats stats_;
  /// It is last, so that the thread ends before what it uses does.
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
    while (!leaves_ || !tenures_.empty()) {
      poll();
      reap();
      if (std::exchange(is_resized_, false)) start_finishing();
      if (!leaves_ && keep_going && !keep_going(stats())) past_.interrupted = true;
      const bool has_ended = (!plan_.options.source.follow || membership_.finishes_by) &&
                             is_settled_ && std::ranges::includes(ended_, assigned_);
      leaves_ |= past_.interrupted || failure_ || has_ended;
      leaves_ ? stop_all() : follow_assignment();
    }
    if (failure_) std::rethrow_exception(failure_);
    if (membership_.finishes_by && !past_.interrupted) {
      throw UsageError(fmt::format(
          "{} has grown from {} to {} partitions, so keys have moved away from their states. This "
          "member has taken the messages that were sent before. Once all members have stopped, run "
          "`stillwell state repartition STORE`, and start them again",
          plan_.input.name(), membership_.partitioning.count, partitions_));
    }
    return stats();
  }

 private:
  void read_partitioning() {
    persist(plan_.input.first_timeout(),
            [&] { partitions_ = client_.partitions(plan_.input.topic); });
    membership_ = {&client_, {partitions_}};
    // All that have it say the same, but for partition 0 while the states are being moved.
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

  /// The topic has grown. Messages that were sent before that still go to the states as they are.
  void start_finishing() {
    if (membership_.finishes_by) return;
    const Partitioning& dealt = membership_.partitioning;
    persist(plan_.input.timeout, [&] { partitions_ = client_.partitions(plan_.input.topic); });
    if (partitions_ == dealt.count) return;  // That broker has yet to hear of it.
    if (partitions_ < dealt.count) {
      throw UsageError(fmt::format(
          "{} has {} partitions, and the group's store has {}. Was the topic made anew?",
          plan_.input.name(), partitions_, dealt.count));
    }
    membership_.finishes_by =
        dealt.partitioner.empty()
            ? fitting_partitioners(open_partitions(plan_.group.store), dealt.count)
            : std::vector{dealt.partitioner};
    ended_.clear();
  }

  // Every rebalance first revokes all partitions. They run on until it is known which ones move.
  void rebalance(Code code, const rd_kafka_topic_partition_list_t& list) {
    is_settled_ = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    if (is_settled_ || rd_kafka_assignment_lost(client_.get()) != 0) assigned_.clear();
    for (int i = 0; is_settled_ && i < list.cnt; ++i) assigned_.insert(list.elems[i].partition);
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
    for (auto& [partition, tenure] : tenures_) tenure.stop();
  }

  void follow_assignment() {
    for (auto& [partition, tenure] : tenures_) {
      if (!assigned_.contains(partition)) tenure.stop();
    }
    if (!is_settled_ || Clock::now() < not_before_) return;
    for (const std::int32_t partition : assigned_) {
      if (partition >= membership_.partitioning.count) {
        start_finishing();
        if (membership_.finishes_by) ended_.insert(partition);
        continue;
      }
      if (ended_.contains(partition) || tenures_.contains(partition)) continue;
      tenures_.try_emplace(partition, plan_, partition, membership_);
      notify(fmt::format("took partition {}", partition));
    }
  }

  void reap() {
    for (auto at = tenures_.begin(); at != tenures_.end();) {
      at = at->second.is_over() ? end_tenure(at) : std::next(at);
    }
  }

  using Tenures = std::map<std::int32_t, PartitionRun>;

  Tenures::iterator end_tenure(Tenures::iterator at) {
    auto& [partition, tenure] = *at;
    const Stats last = tenure.stats();
    add_counts(past_, last);
    try {
      tenure.finish();
      if (!last.interrupted && tenure.is_finishing() == membership_.finishes_by.has_value()) {
        ended_.insert(partition);
      }
      if (!last.interrupted || leaves_) add_holdings(past_, last);
      notify(fmt::format("left partition {}", partition));
    } catch (const TopicResized&) {
      is_resized_ = true;
    } catch (const FencedError&) {
      not_before_ = Clock::now() + std::chrono::seconds{2};  // Time to hear from the group.
      notify(fmt::format("lost partition {}", partition));
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
    return tenures_.erase(at);
  }

  void notify(const std::string& text) const {
    if (plan_.group.notify) plan_.group.notify(text);
  }

  [[nodiscard]] Stats stats() const {
    Stats total = past_;
    for (const auto& [partition, tenure] : tenures_) {
      const Stats own = tenure.stats();
      add_counts(total, own);
      add_holdings(total, own);
    }
    total.seconds = std::chrono::duration<double>{Clock::now() - start_}.count();
    return total;
  }

  GroupPlan plan_;
  Clock::time_point start_ = Clock::now();
  std::set<std::int32_t> assigned_;
  /// Whether no rebalance is under way.
  bool is_settled_ = false;
  Client client_;
  Membership membership_;
  std::int32_t partitions_ = 0;
  bool is_resized_ = false;
  Tenures tenures_;
  std::set<std::int32_t> ended_;
  Clock::time_point not_before_;
  Stats past_;
  bool leaves_ = false;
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
  if (input.setting("partition.assignment.strategy").value_or("").find("cooperative") !=
      std::string::npos) {
    throw UsageError(
        "a group takes range or roundrobin, not cooperative-sticky. Partitions that stay with "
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

}  // namespace
}  // namespace stillwell::detail::kafka

stillwell::Stats stillwell::run_group(const Job& job, const Group& group,
                                      const FileRunOptions& options) {
  namespace kafka = detail::kafka;
  job.check();
  kafka::GroupPlan plan{job,
                        group,
                        options,
                        kafka::address_in(group, group.input, "input"),
                        kafka::address_in(group, group.output, "output"),
                        std::nullopt};
  if (group.rejects) plan.rejects = kafka::address_in(group, *group.rejects, "rejects");
  kafka::check_plan(plan);
  plan.input.key_column = job.key.front();
  if (!job.workers) plan.job.set("workers", 1);
  plan.options.run.keep_open |= options.source.follow || options.source.keep_open;
  plan.options.run.always_drain = false;
  detail::make_group_store(group.store, {group.name, plan.input.topic});
  return kafka::GroupMember{std::move(plan)}.run();
}
