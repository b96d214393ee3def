#include "state/runtime/stats.hpp"

#include <limits>

#include "stillwell/core/text.hpp"

namespace stillwell {

using detail::counted;
using detail::time_unit_name;

std::span<const detail::Counter> detail::counters() {
  static constexpr Counter kCounters[] = {
      {"rows_in", &Counters::rows_in, "Rows consumed, including rejected ones."},
      {"rows_out", &Counters::rows_out, "Rows written."},
      {"rows_rejected", &Counters::rows_rejected, "Rows that went to the rejects."},
      {"rows_late", &Counters::rows_late, "Rejected rows that were too old for their key."},
      {"rows_filtered", &Counters::rows_filtered, "Rows for which `where` was not true."},
      {"rows_skipped", &Counters::rows_skipped, "Rows of shards that are in another store."},
      {"rows_repeated", &Counters::rows_repeated,
       "Rows whose id had been seen. They count neither as in nor as out."},
      {"rows_released_early", &Counters::rows_released_early,
       "Rows that left the reorder buffer early, because of `max_held`."},
      {"rows_after_drain", &Counters::rows_after_drain,
       "Rows that started a new centred window, because a drain had ended the last one."},
      {"labels_unmatched", &Counters::labels_unmatched,
       "Labels for which a model with `label_by` had no row waiting."},
      {"keys_expired", &Counters::keys_expired, "Keys that were quiet for longer than `ttl`."},
      {"keys_evicted", &Counters::keys_evicted,
       "Keys that left memory, because of `memory_limit`."},
      {"commits", &Counters::commits, "Commits."},
      {"folds", &Counters::folds, "Compactions of the store's commit log."}};
  return kCounters;
}

std::vector<std::string> Stats::warnings() const {
  std::vector<std::string> lines;
  const auto add = [&](std::uint64_t rows, const char* what) {
    if (rows > 0) lines.push_back(counted(rows, "row") + " " + what);
  };
  add(rows_released_early, "left before they were due, because max_held was reached");
  add(rows_after_drain,
      "came after a drain had ended their key's centred window, and started a new one; a run with "
      "--keep-open does not drain");
  lines.insert(lines.end(), notices.begin(), notices.end());
  lines.insert(lines.end(), source.warnings.begin(), source.warnings.end());
  return lines;
}

std::vector<std::string> detail::NewWarnings::take(const Stats& stats, double after) {
  std::vector<std::string> due;
  std::map<std::string, double> standing;
  for (std::string& warning : stats.warnings()) {
    const std::size_t noun = warning.find_first_not_of("0123456789, ");
    const bool is_count =
        noun > 0 && warning.compare(std::min(noun, warning.size()), 3, "row") == 0;
    const std::string kind = is_count ? warning.substr(warning.find(' ', noun) + 1) : warning;
    const auto known = since_.find(kind);
    double& since = standing[kind] = known != since_.end() ? known->second : stats.seconds;
    if (stats.seconds < since + after) continue;
    since = std::numeric_limits<double>::infinity();
    due.push_back(std::move(warning));
  }
  since_ = std::move(standing);
  return due;
}

Value Stats::value() const {
  const std::int64_t line = source.resumed_at_line;
  Value::Object all;
  for (const auto& [name, member, help] : detail::counters()) {
    all.push_back({std::string{name}, this->*member});
  }
  all.insert(all.end(),
             {{"rows_held", rows_held},
              {"rows_pending", rows_pending},
              {"rows_before", rows_before},
              {"timers", timers},
              {"keys", keys},
              {"keys_in_memory", keys_in_memory},
              {"workers", workers.workers.size()},
              {"commit", commit},
              {"commit_seconds", commit_seconds},
              {"clock", clock == kNoTime ? Value{} : Value{clock}},
              {"time_unit", time_unit ? time_unit_name(*time_unit) : Value{}},
              {"seconds", seconds},
              {"rows_per_second", rows_per_second()},
              {"tombstones", source.tombstones},
              {"bytes_read", source.bytes_read},
              {"bytes_behind", source.bytes_behind ? Value{*source.bytes_behind} : Value{}},
              {"resumed_at_line", line > 0 ? Value{line} : Value{}},
              {"warnings", Value::strings(warnings())}});
  return all;
}

Value WorkerReport::value() const {
  Value::List shards;
  Value::List loads;
  for (const Worker& worker : workers) {
    shards.emplace_back(worker.shards);
    loads.emplace_back(worker.load);
  }
  return Value::object({{"count", workers.size()},
                        {"auto", is_automatic},
                        {"shards", shards},
                        {"load", loads},
                        {"shards_moved", shards_moved},
                        {"rows_spread", rows_spread},
                        {"parallel_seconds", parallel_seconds},
                        {"caller_seconds", caller_seconds},
                        {"hot_key", hot_key ? Value::strings(hot_key->key) : Value{}},
                        {"hot_key_load", hot_key ? Value{hot_key->load} : Value{}}});
}

}  // namespace stillwell
