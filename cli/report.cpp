#include "report.hpp"

#include <algorithm>
#include <cstdio>

#include <unistd.h>

#include <fmt/format.h>

#include "io/logging/log.hpp"
#include "io/logging/secrets.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::cli {
namespace {

std::string grouped(std::uint64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string rate(const Stats& stats) {
  return grouped(static_cast<std::uint64_t>(stats.rows_per_second())) + " rows/s";
}

template <class... Arguments>
void note(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write_log(LogLevel::Info, "note", fmt::format(format, std::forward<Arguments>(arguments)...));
}

bool has_stage(const Job& job, EmitMode mode) {
  return std::ranges::any_of(
      job.stages, [&](const Stage& stage) { return stage.op.signature().emit_mode == mode; });
}

void print_waiting(const Stats& stats, const Job& job) {
  std::string waiting = stats.rows_held > 0 ? counted(stats.rows_held, "held row") : "";
  if (stats.timers > 0) {
    waiting += (waiting.empty() ? "" : ", ") + counted(stats.timers, "timer");
    const bool has_window = has_stage(job, EmitMode::Window);
    if (has_window) waiting += " for open windows";
    if (has_stage(job, EmitMode::Silence))
      waiting += has_window ? " and silences" : " for silences";
  }
  if (!waiting.empty()) note("waiting for more input: {}", waiting);
}

}  // namespace

ProgressLine::ProgressLine(bool wanted)
    : enabled_(wanted && log_format() != LogFormat::Json && isatty(STDERR_FILENO) == 1) {}

ProgressLine::~ProgressLine() {
  if (shown_at_ > 0) (void)std::fputs(kEraseLine, stderr);
}

void ProgressLine::show(const Stats& stats) {
  constexpr double kSecondsBetween = 0.2;
  if (!enabled_ || stats.seconds < shown_at_ + kSecondsBetween) return;
  shown_at_ = stats.seconds;
  const double fraction = stats.source.fraction;
  fmt::print(stderr, "{}{}{}, {}, {}", kEraseLine,
             is_missing(fraction) ? "" : fmt::format("{:.0f}%: ", 100 * fraction),
             counted(stats.rows_in, "row"), counted(stats.keys, "key"), rate(stats));
}

void print_summary(const Stats& stats, const Job& job, bool is_drained) {
  if (stats.source.resumed_at_line > 0) {
    note("resumed at line {}, after {}",
         grouped(static_cast<std::uint64_t>(stats.source.resumed_at_line)),
         counted(stats.rows_before, "committed row"));
  } else if (stats.rows_before > 0) {
    note("resumed after {}", counted(stats.rows_before, "committed row"));
  }
  const std::string summary = fmt::format(
      "{} in, {} out, {}{} rejected{}; {}{}; {:.2f} s, {}; {}{}", counted(stats.rows_in, "row"),
      has_stage(job, EmitMode::Window) ? counted(stats.rows_out, "window")
                                       : grouped(stats.rows_out),
      stats.rows_filtered > 0 ? grouped(stats.rows_filtered) + " filtered out, " : "",
      grouped(stats.rows_rejected),
      stats.rows_late > 0 ? " (" + grouped(stats.rows_late) + " late)" : "",
      counted(stats.keys, "key"),
      stats.keys_expired > 0 ? ", " + grouped(stats.keys_expired) + " expired" : "", stats.seconds,
      rate(stats), counted(stats.workers.workers.size(), "worker"),
      stats.commits > 0 ? "; " + counted(stats.commits, "commit") : "");
  write_log(LogLevel::Info, "summary", summary, Value::object({{"stats", stats.value()}}));
  if (stats.labels_unmatched > 0) {
    note("{} matched no waiting row", counted(stats.labels_unmatched, "label"));
  }
  if (stats.rows_skipped > 0) {
    note("skipped {} of shards that this store does not have", counted(stats.rows_skipped, "row"));
  }
  if (stats.source.tombstones > 0) {
    note("{}", counted(stats.source.tombstones, "tombstone"));
  }
  if (stats.keys_evicted > 0) {
    note("{} in memory, after {}", counted(stats.keys_in_memory, "key"),
         counted(stats.keys_evicted, "eviction"));
  }
  if (const auto& hot = stats.workers.hot_key;
      hot && stats.workers.rows_spread > stats.rows_in / 2) {
    note("hot key {} has {:.0f}% of the rows, which all go to one of the {}",
         Value::strings(hot->key).json(), 100 * hot->load,
         counted(stats.workers.workers.size(), "worker"));
  }
  if (!is_drained) print_waiting(stats, job);  // A silence keeps its timers after a drain.
}

void print_rescaled(const Rescaled& change, bool is_automatic) {
  fmt::print("from {} to {}{}; moved {}, with {:.0f}% of the recent rows\n", change.from,
             counted(change.to, "worker"), is_automatic ? ", and now automatic" : "",
             counted(change.shards_moved, "shard"), 100 * change.load_moved);
}

// Scripts read this line to learn the port, so only JSON changes it.
void print_listening(const std::string& url) {
  const std::string message = "listening on " + url;
  if (log_format() == LogFormat::Json) {
    write_log(LogLevel::Info, "listening", message, Value::object({{"url", url}}));
  } else {
    fmt::print(stderr, "{}\n", redact(message));
  }
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) write_log(LogLevel::Warning, "warning", warning);
}

}  // namespace stillwell::detail::cli
