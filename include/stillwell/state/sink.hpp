#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/state/source.hpp"

namespace stillwell {

namespace detail {
class ThreadPool;
}  // namespace detail

/// The columns that a sink will receive: the input's in `columns`, and the stages' in `added`. If
/// the job sets `Job::columns`, all are in `columns`.
struct Layout {
  std::vector<std::string> columns;
  std::vector<std::string> added{};
  /// The pipeline's thread pool, or null. Only the built-in sinks use it.
  detail::ThreadPool* threads = nullptr;
  /// True if the pipeline has a store, so that positions survive a restart.
  bool durable = false;
  /// True if the sink receives rejects, whose text may be truncated to fit a size limit.
  bool is_rejects = false;
  /// For each of `columns` and then `added`: the type that the source or a stage declares, or else
  /// that follows from how the job reads the column. A key is a text, for example. The cells
  /// themselves are as the source gave them, and so may be texts that spell a value of that type.
  std::vector<DataType> types{};
  /// The index in `types` of the job's time column, whose values are in `Output::times`.
  std::optional<std::size_t> time_column{};
  /// The job's `timezone`, for times that name no zone.
  std::string timezone{};
  /// True if the input has no types, as in CSV, so that any text may spell a number.
  bool untyped = false;
  /// A sink should call this regularly while it makes the pipeline's thread wait for a server, and
  /// stop retrying if it returns false. It may be called until `close`.
  std::function<bool()> keep_waiting = [] { return true; };
  /// As `Source::avro_type`. Call it only from `Sink::open` and `Sink::write`.
  std::function<std::string(const std::string&)> avro_type = [](const auto&) { return ""; };
};

/// Rows for a sink, valid during one call.
struct Output {
  std::size_t rows = 0;
  /// The input part of each row: the original text in `raw` if `Sink::copies` allows it, and
  /// otherwise `cells`.
  std::span<const std::string_view> raw{};
  std::span<const Column> cells{};
  std::span<const Column> added{};
  /// Each row's key, if the sink `wants_keys` and the job has a key. A key of several columns is a
  /// JSON list.
  std::span<const std::string_view> keys{};
  /// Call this to reject a row that the sink can never write, passing the row's text. It throws if
  /// the pipeline has no rejects. It is empty for the rejects sink itself.
  std::function<void(std::size_t row, std::string_view text, const std::string& reason)> refuse{};
  /// Each row's event time, if the job has a time column.
  std::span<const Time> times{};
  /// The headers of each row's message, as in a Kafka record but without their count. Empty unless
  /// the sink `wants_headers` and the input has them.
  std::span<const std::string_view> headers{};
};

/// The destination of a run's rows. Delivery is exactly-once if the sink can roll back to a
/// position that it has marked. For a destination that cannot, see `Publisher`.
///
/// A run calls `open`, then `mark` for an initial commit that claims the sink, then `start`. It
/// then calls `write` for each batch, and `mark`, `sync` and `committed` for each commit. It ends
/// with `close`, after which the sink may be opened again.
class Sink {
 public:
  virtual ~Sink() = default;

  /// The sink's path or URL, without credentials. It must stay the same between runs.
  [[nodiscard]] virtual std::string name() const = 0;
  /// The syntax of the output, such as `csv`, or empty if it has none.
  [[nodiscard]] virtual std::string_view syntax() const { return {}; }
  /// Whether the open sink can copy raw rows that are in its syntax and have these columns.
  [[nodiscard]] virtual bool copies(std::span<const std::string> /*columns*/) const {
    return false;
  }

  /// Whether `Output::keys` should be filled in.
  [[nodiscard]] virtual bool wants_keys() const { return false; }
  /// Whether `Output::headers` should be filled in. It is asked before `open`.
  [[nodiscard]] virtual bool wants_headers() const { return false; }

  /// The name of the position that holds this sink's committed but unpublished rows, if any. A run
  /// is refused while any other outbox has rows.
  [[nodiscard]] virtual std::string outbox() const { return "outbox:" + name(); }

  /// Whether this sink may publish the rows of another outbox, whose own sink has left the run. It
  /// is asked only if it has no outbox yet.
  [[nodiscard]] virtual bool takes_over(std::string_view /*outbox*/) const { return false; }

  /// Checks that the sink can resume from its committed position, without changing anything.
  /// Returns true if the output is already complete, so that a run with no rows may leave it
  /// untouched.
  virtual bool open(const Positions& positions, const Layout& layout) = 0;
  /// Discards anything written after the committed position.
  virtual void start() = 0;
  virtual void write(const Output& output) = 0;
  /// Makes the rows written so far visible to readers. It is not called while the source has a
  /// backlog, so `write` must flush its own buffer when that fills.
  virtual void flush() {}
  /// Return true to request a commit before the commit interval has passed.
  [[nodiscard]] virtual bool is_full() const { return false; }
  /// Flushes, and records the sink's position, under a name that starts with `sink:`. `last` is
  /// true if the run will write no more rows.
  virtual void mark(Positions& positions, bool last) = 0;
  /// Makes everything up to the last mark survive a power loss. Called from another thread,
  /// concurrently with `write` and `flush`.
  virtual void sync() {}
  /// Called once the commit with the last mark is durable, and before the next `mark`.
  virtual void committed() {}
  virtual void close() noexcept {}
};

}  // namespace stillwell
