#include "stillwell/state/stats.hpp"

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
  add(rows_stepped_back,
      "stepped back in time, which counted as no time passed; max_delay would put them in order");
  add(rows_released_early, "left before they were due, because max_held was reached");
  add(rows_after_drain,
      "came after a drain had ended their key's centred window, and started a new one; a run with "
      "--keep-open does not drain");
  if (timers_dropped > 0) {
    lines.push_back(counted(timers_dropped, "timer") +
                    " did not fire, because one row passed more than max_held");
  }
  lines.insert(lines.end(), notices.begin(), notices.end());
  lines.insert(lines.end(), source.warnings.begin(), source.warnings.end());
  return lines;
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
       {"rows_stepped_back", rows_stepped_back},
       {"rows_released_early", rows_released_early},
       {"rows_after_drain", rows_after_drain},
       {"rows_before", rows_before},
       {"timers", timers},
       {"timers_dropped", timers_dropped},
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
