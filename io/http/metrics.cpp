#include "io/http/metrics.hpp"

#include <utility>
#include <vector>

#include <fmt/format.h>

#include "state/format/escapes.hpp"
#include "state/runtime/stats.hpp"

namespace stillwell::detail::http {
namespace {

/// The labels and the value of each sample of a metric.
using Samples = std::vector<std::pair<std::string, Value>>;

std::string label(std::string_view name, std::string_view value) {
  std::string escaped;
  for (const char c : json::escape_bytes(value)) {
    if (c == '\\' || c == '"' || c == '\n') escaped += '\\';
    escaped += c == '\n' ? 'n' : c;
  }
  return fmt::format(R"({}="{}")", name, escaped);
}

std::string number(const Value& value) {
  if (value.is<bool>()) return value.as_bool() ? "1" : "0";
  if (!value.is<Time>()) return value.json();
  const std::chrono::duration<double> seconds = std::get<Time>(value.variant()).time_since_epoch();
  return Value{seconds.count()}.json();
}

class Exposition {
 public:
  void add(std::string_view name, std::string_view type, std::string_view help,
           const Samples& samples) {
    if (samples.empty() || samples.front().second.is_null()) return;
    text_ += fmt::format("# HELP stillwell_{0} {1}\n# TYPE stillwell_{0} {2}\n", name, help, type);
    for (const auto& [labels, value] : samples) {
      text_ += fmt::format("stillwell_{}{} {}\n", name, labels.empty() ? "" : '{' + labels + '}',
                           number(value));
    }
  }
  void gauge(std::string_view name, const Value& value, std::string_view help) {
    add(name, "gauge", help, {{"", value}});
  }
  void counter(const std::string& name, const Value& value, std::string_view help) {
    add(name + "_total", "counter", help, {{"", value}});
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

Samples by_stage(const Value& stages, std::string_view member) {
  Samples samples;
  for (const auto& [name, stage] : stages.as_object()) {
    samples.emplace_back(label("stage", name), stage[member]);
  }
  return samples;
}

Samples by_worker(const Value& values) {
  Samples samples;
  for (const Value& value : values.as_list()) {
    samples.emplace_back(label("worker", std::to_string(samples.size())), value);
  }
  return samples;
}

Samples by_connection(const Value& connections, std::string_view member) {
  Samples samples;
  for (const Value& connection : connections.as_list()) {
    if (connection[member].is_null()) continue;
    samples.emplace_back(label("role", connection["role"].as_string()) + ',' +
                             label("name", connection["name"].as_string()),
                         connection[member]);
  }
  return samples;
}

void add_connections(Exposition& out, const Value& connections) {
  out.add("connection_up", "gauge", "Whether a server can be reached.",
          by_connection(connections, "up"));
  out.add("connection_outages_total", "counter", "Times that a server could not be reached.",
          by_connection(connections, "outages"));
  out.add("connection_lag", "gauge",
          "Messages that an input has yet to read, or rows that an output has yet to deliver.",
          by_connection(connections, "lag"));
}

void add_run(Exposition& out, const Value& status) {
  const Value& stats = status["stats"];
  for (const Counter& counter : counters()) {
    out.counter(std::string{counter.name}, stats[counter.name], counter.help);
  }
  out.counter("tombstones", stats["tombstones"], "Messages that had no value.");
  out.add("stage_rows_in_total", "counter", "Rows that entered a stage.",
          by_stage(status["stages"], "rows_in"));
  out.add("stage_rows_out_total", "counter", "Rows that left a stage.",
          by_stage(status["stages"], "rows_out"));
  out.gauge("keys_in_memory", stats["keys_in_memory"], "Keys whose state is in memory.");
  out.gauge("memory_bytes", status["memory"], "The resident memory of the job's process.");

  out.counter("commit_seconds", stats["commit_seconds"],
              "Time spent in copying and syncing commits.");
  out.counter("source_read_bytes", stats["bytes_read"], "Input that has been read.");
  out.gauge("source_lag_bytes", stats["bytes_behind"], "Input that is waiting to be read.");

  const Value& workers = status["workers"];
  out.gauge("workers", workers["count"], "Workers.");
  out.add("worker_shards", "gauge", "A worker's shards.", by_worker(workers["shards"]));
  out.add("worker_load_ratio", "gauge", "A worker's share of the recent rows.",
          by_worker(workers["load"]));
  out.counter("shard_moves", workers["shards_moved"], "Shards that changed workers.");
}

}  // namespace

std::string metrics(const Value& status) {
  Exposition out;
  out.gauge("running", status["running"], "Whether the job is running.");
  out.gauge("partitions", status["partitions"], "The partitions of a group's store.");
  out.gauge("partitions_running", status["partitions_running"], "Partitions owned by a member.");
  out.gauge("newest_commit", status["commit"], "The number of the newest commit.");
  out.gauge("position_rows", status["rows"], "Rows processed over the store's life.");
  out.gauge("keys", status["keys"], "Keys.");
  out.gauge("rows_held", status["held"], "Rows held for reordering or for later rows.");
  out.gauge("rows_pending", status["pending"], "Rows that wait in the outbox.");
  out.gauge("timers", status["timers"], "Timers that are set.");
  out.gauge("clock_timestamp_seconds", status["clock"], "The job's event-time clock.");
  if (!status["stats"].is_null()) add_run(out, status);
  if (!status["connections"].is_null()) add_connections(out, status["connections"]);
  out.counter("reloads", status["reloads"], "Reloads of the job file that took effect.");
  out.counter("reload_failures", status["reload_failures"], "Reloads that left the old job.");
  return out.text();
}

}  // namespace stillwell::detail::http
