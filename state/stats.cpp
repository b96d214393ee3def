#include "stillwell/state/stats.hpp"

#include <limits>

#include "stillwell/core/text.hpp"
#include "stillwell/state/job.hpp"

namespace stillwell {

using detail::counted;
using detail::time_unit_name;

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

std::vector<std::string> detail::NewWarnings::take(const Stats& stats) { return take(stats, 0); }
std::vector<std::string> detail::NewWarnings::take_lasting(const Stats& stats) {
  return take(stats, 1);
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
  return Value::object(
      {{"rows_in", rows_in},
       {"rows_out", rows_out},
       {"rows_rejected", rows_rejected},
       {"rows_late", rows_late},
       {"rows_filtered", rows_filtered},
       {"rows_skipped", rows_skipped},
       {"rows_held", rows_held},
       {"rows_pending", rows_pending},
       {"rows_repeated", rows_repeated},
       {"rows_released_early", rows_released_early},
       {"rows_after_drain", rows_after_drain},
       {"rows_before", rows_before},
       {"timers", timers},
       {"keys", keys},
       {"keys_expired", keys_expired},
       {"keys_in_memory", keys_in_memory},
       {"keys_evicted", keys_evicted},
       {"workers", workers.workers.size()},
       {"commits", commits},
       {"commit", commit},
       {"commit_seconds", commit_seconds},
       {"clock", clock == kNoTime ? Value{} : Value{clock}},
       {"folds", folds},
       {"time_unit", time_unit ? time_unit_name(*time_unit) : Value{}},
       {"seconds", seconds},
       {"rows_per_second", rows_per_second()},
       {"tombstones", source.tombstones},
       {"bytes_read", source.bytes_read},
       {"bytes_behind", source.bytes_behind ? Value{*source.bytes_behind} : Value{}},
       {"resumed_at_line", line > 0 ? Value{line} : Value{}},
       {"warnings", Value::strings(warnings())}});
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
                        {"hot_key", hot_key ? Value::strings(hot_key->key) : Value{}},
                        {"hot_key_load", hot_key ? Value{hot_key->load} : Value{}}});
}

}  // namespace stillwell
