// Moves keys between the partitions of a group's store. Partitions commit separately, so the move
// is not atomic. Instead, a flag in partition 0 keeps the group from starting, and every step is
// idempotent: a key is copied to its new partition before it is deleted from the old one.

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include <fmt/format.h>

#include "io/kafka/partitioning.hpp"
#include "state/admin/edit_transaction.hpp"
#include "state/format/layout.hpp"
#include "state/store/location.hpp"
#include "stillwell/io/kafka.hpp"

namespace stillwell {
namespace detail::kafka {
namespace {

/// A snapshot of one partition's store, and an edit transaction on that snapshot.
class PartitionEdit {
 public:
  explicit PartitionEdit(Store& store)
      : stored(store.snapshot()),
        job(read_meta(*stored, kJobEntry)),
        progress(read_meta(*stored, kProgressEntry)),
        transaction(*stored),
        store_(&store) {}

  void set_position(const std::string& name, const Value& position) {
    transaction.set(kPositionsBucket.table, name, encode_value(position));
  }

  void commit(const Catalogue* catalogue) {
    const std::vector<Changes> changes = transaction.finish(progress, "repartition", "", {});
    stored.reset();
    store_->prepare(retention_of(job), operators_of(job, catalogue));
    store_->commit(changes);
  }

  std::unique_ptr<Snapshot> stored;
  Value job;
  Value progress;
  EditTransaction transaction;

 private:
  Store* store_;
};

class Repartition {
 public:
  Repartition(std::string location, const Catalogue* catalogue)
      : location_(std::move(location)), catalogue_(catalogue) {}

  std::uint64_t run(const std::string& partitioner) {
    // Opening a store fails while a group member owns it.
    for (const auto& [number, location] : partitions_of(location_)) {
      stores_[number] = open_store(location);
    }
    plan(partitioner);
    for (std::int32_t number = plan_.count; number < plan_.grown_to; ++number) {
      if (!stores_.contains(number)) stores_[number] = take_partition(location_, number);
      start_store(*stores_.at(number));
    }
    for (std::int32_t from = 0; from < plan_.count; ++from) move_keys(from);
    for (const auto& [number, store] : stores_ | std::views::reverse) finish(number, *store);
    return moved_;
  }

 private:
  [[nodiscard]] Partitioning partitioning_of(std::int32_t number) {
    if (!stores_.contains(number)) return {};
    for (const auto& [name, position] : read_positions(*stores_.at(number)->snapshot())) {
      if (!name.starts_with(kPartitioningPrefix)) continue;
      topic_ = name.substr(kPartitioningPrefix.size());
      return Partitioning::from(position);
    }
    return {};
  }

  void plan(const std::string& partitioner) {
    if (stores_.empty()) throw UsageError(store_name(location_) + " is not a group's store");
    plan_ = partitioning_of(0);
    if (plan_.is_moving) return;
    for (std::int32_t number = 0; number < std::max(plan_.count, 1); ++number) {
      if (plan_.grown_to > 0 && partitioning_of(number).grown_to == plan_.grown_to) continue;
      throw UsageError(
          "the group has not stopped for new partitions. If its topic has some, run the group "
          "first: it processes the messages sent before they were added, and then stops");
    }
    plan_.partitioner = choose(partitioner);
    plan_.is_moving = true;
    PartitionEdit first{*stores_.at(0)};
    first.set_position(std::string{kPartitioningPrefix} + topic_, plan_.value());
    first.commit(catalogue_);
  }

  [[nodiscard]] std::string choose(const std::string& given) const {
    const auto partitions = open_partitions(location_);
    for (const auto& other : partitions) {
      if (!other || other->commit() == 0 ||
          comparable(read_job_entry(*other)) == comparable(read_job_entry(*partitions.front())))
        continue;
      throw UsageError(
          "the group's partitions do not all have the same job. Run the group once more");
    }
    std::vector<std::string> fitting = fitting_partitioners(partitions, plan_.count);
    if (const std::string& known = given.empty() ? plan_.partitioner : given; !known.empty()) {
      (void)partition_of(known, "", 1);
      std::erase_if(fitting, [&](const std::string& name) { return name != known; });
    }
    if (fitting.size() == 1) return fitting.front();
    if (fitting.empty()) {
      throw UsageError(fmt::format(
          "the stored keys are not where {} would have sent them, so their new partitions are not "
          "known. Give the group a new store",
          given.empty() ? "murmur2, crc32 or fnv1a" : given));
    }
    throw UsageError(fmt::format(
        "the stored keys fit each of {}. Pass the producers' choice as "
        "--partitioner: murmur2 is the default of Java's client, and crc32 that of librdkafka",
        fmt::join(fitting, ", ")));
  }

  void start_store(Store& store) const {
    PartitionEdit fresh{store};
    if (!fresh.job.is_null()) return;
    const PartitionEdit first{*stores_.at(0)};
    fresh.job = first.job;
    fresh.progress = first.progress;
    for (const char* count : {"rows", "keys", "held", "timers", "pending"})
      fresh.progress.set(count, 0);
    fresh.transaction.set(kMetaBucket.table, kJobEntry, encode_value(fresh.job));
    fresh.commit(catalogue_);
  }

  struct Moving {
    std::size_t part;
    std::string key;
    std::string bytes;
  };

  void move_keys(std::int32_t from) {
    PartitionEdit source{*stores_.at(from)};
    const std::vector<StoredTable> parts = stored_tables(source.job);
    std::map<std::int32_t, std::vector<Moving>> leaving;
    for (std::uint32_t shard = 0; shard < kShards; ++shard) {
      std::set<std::string> keys;
      for (std::size_t part = 0; part < parts.size(); ++part) {
        if (parts[part].is_lookup) continue;  // Every partition has the whole table.
        source.stored->scan(
            {parts[part].table, shard}, [&](std::string_view key, std::string_view bytes) {
              const std::int32_t to = partition_of(plan_.partitioner, key, plan_.grown_to);
              if (to == from) return;
              leaving[to].push_back({part, std::string{key}, std::string{bytes}});
              source.transaction.set(parts[part].table, key, std::nullopt);
              keys.emplace(key);
            });
      }
      moved_ += keys.size();
    }
    for (const auto& [to, entries] : leaving) add_entries(source, entries, *stores_.at(to));
    if (!leaving.empty()) source.commit(catalogue_);
  }

  void add_entries(const PartitionEdit& source, const std::vector<Moving>& entries,
                   Store& store) const {
    PartitionEdit target{store};
    const std::vector<StoredTable> parts = stored_tables(target.job);
    const std::map<std::uint32_t, std::uint32_t> shapes = add_shapes(source, target);
    // A drain orders rows by their sequence numbers, so no two may share one.
    const std::int64_t rows = target.progress["rows"].as_integer();
    const auto renumber = [&](StoredRow row, Buffer& out) {
      row.record.schema = shapes.at(row.record.schema);
      row.record.sequence += static_cast<std::uint64_t>(rows);
      target.progress.set("rows", rows + source.progress["rows"].as_integer());
      row.write(out);
    };
    for (const auto& [part, key, bytes] : entries) {
      target.transaction.set(parts[part].table, key,
                             parts[part].is_buffer() ? rewrite_held_rows(bytes, renumber) : bytes);
    }
    if (target.progress["time_unit"].is_null()) {
      target.progress.set("time_unit", source.progress["time_unit"]);
    }
    target.commit(catalogue_);
  }

  /// Copies the source's row schemas to the target. Returns a map from old to new schema numbers.
  static std::map<std::uint32_t, std::uint32_t> add_shapes(const PartitionEdit& source,
                                                           PartitionEdit& target) {
    auto next = static_cast<std::uint32_t>(read_values(*target.stored, kRowSchemasBucket).size());
    std::map<std::uint32_t, std::uint32_t> numbers;
    for (const auto& [number, shape] : read_values(*source.stored, kRowSchemasBucket)) {
      target.transaction.set(kRowSchemasBucket.table, std::to_string(next), encode_value(shape));
      numbers[static_cast<std::uint32_t>(std::stoul(number))] = next++;
    }
    return numbers;
  }

  void finish(std::int32_t number, Store& store) const {
    PartitionEdit edit{store};
    const std::vector<StoredTable> parts = stored_tables(edit.job);
    std::map<std::string, std::int64_t> totals{{"keys", 0}, {"held", 0}, {"timers", 0}};
    for (std::uint32_t shard = 0; shard < kShards; ++shard) {
      const Value counts = count_shard(*edit.stored, parts, shard);
      for (auto& [name, total] : totals) total += counts[name].as_integer();
    }
    for (const auto& [name, total] : totals) edit.progress.set(name, total);
    // The deadlines of the keys that arrived were computed by another partition's clock.
    edit.progress = edit.progress.without({"deadlines"});
    if (number >= plan_.count) edit.set_position(fmt::format("kafka:{}/{}", topic_, number), 0);
    edit.set_position(std::string{kPartitioningPrefix} + topic_,
                      Partitioning{plan_.grown_to, plan_.partitioner}.value());
    edit.commit(catalogue_);
  }

  std::string location_;
  const Catalogue* catalogue_;
  std::map<std::int32_t, std::shared_ptr<Store>> stores_;
  std::string topic_;
  Partitioning plan_;
  std::uint64_t moved_ = 0;
};

}  // namespace
}  // namespace detail::kafka

std::uint64_t repartition(const std::string& store, const std::string& partitioner,
                          const Catalogue* catalogue) {
  return detail::kafka::Repartition{store, catalogue}.run(partitioner);
}

}  // namespace stillwell
