#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/os/thread_pool.hpp"
#include "stillwell/state/source.hpp"

namespace stillwell::detail {

class TimeParser;

/// The private column that carries `Output::headers` from a source to the sinks.
inline constexpr std::string_view kHeadersColumn{"\0headers", 8};

/// The `SourceContext` that a pipeline passes, with further hints for the built-in sources.
struct ReadContext : SourceContext {
  /// Copies `given`. If it did not come from a pipeline, the hints have their defaults.
  static ReadContext of(const SourceContext& given) {
    if (const auto* const whole = dynamic_cast<const ReadContext*>(&given)) return *whole;
    ReadContext context;
    static_cast<SourceContext&>(context) = given;
    return context;
  }

  static ReadContext reading(std::vector<std::string> columns) {
    ReadContext context;
    context.reads = std::move(columns);
    return context;
  }

  /// The columns that the stages add.
  std::vector<std::string> adds;
  /// The columns of `reads` that the job only copies to its output.
  std::vector<std::string> passes;
  /// The columns of `reads` that stages or `where` use, and those of them that must be numbers.
  std::vector<std::string> values;
  std::vector<std::string> numbers;
  /// The column with the time of day, if `time` has only the date.
  std::string time_of_day;
  /// Whether every column must be parsed, because the sink cannot copy the raw rows.
  bool every_column = false;
  /// Whether every column must be parsed, because the job buffers rows or passes them to a handler.
  bool whole_rows = false;
  /// Whether a source whose messages have headers should add `kHeadersColumn`.
  bool wants_headers = false;
  /// Whether the job has a key or a time, so that a row of empty cells cannot be data.
  bool needs_cells = false;
  /// Whether an input without even a header is acceptable, because rows are buffered.
  bool may_be_empty = false;
  /// Whether results depend on the stream clock, so that a backlog must be merged by time.
  bool follows_clock = false;
  /// Whether the source is opened only to learn its columns, and so must leave no trace.
  bool is_dry_run = false;
  /// Unless null, a source of messages that knows its columns from earlier ones adds here each of
  /// `reads` that is not among them. It still returns those as columns, since they may yet come.
  std::multiset<std::string>* unseen = nullptr;
  /// How long an idle input may block the other inputs of a merge.
  std::optional<Duration> idle_timeout;
  /// The pipeline's workers, or null. A source must end its tasks when it is closed.
  ThreadPool* threads = nullptr;
  /// The job's time parser, or null.
  const TimeParser* time_parser = nullptr;
};

}  // namespace stillwell::detail
