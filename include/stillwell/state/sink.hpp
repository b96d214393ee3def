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

/// The columns that a sink will be given: the input's, and those that the stages add. If the job
/// chooses its columns, they are all in `columns`.
struct Layout {
  std::vector<std::string> columns;
  std::vector<std::string> added{};
  /// For the built-in sinks: the pipeline's workers, or null.
  detail::ThreadPool* threads = nullptr;
  /// Whether the pipeline has a store, so that positions outlive it.
  bool durable = false;
  /// Whether these are the rejects, whose texts may be cut to fit a limit.
  bool is_rejects = false;
};

/// Rows for a sink, valid during one call.
struct Output {
  std::size_t rows = 0;
  /// The input's part of each row: as it was written if the sink `copies` it, or else as cells.
  std::span<const std::string_view> raw{};
  std::span<const Column> cells{};
  std::span<const Column> added{};
  /// If the sink `wants_keys` and the job has a key: its text, or a JSON list for several columns.
  std::span<const std::string_view> keys{};
  /// For a row that the sink can never take, with its text. The row goes to the rejects; if there
  /// are none, this throws. It is empty for the rejects' own sink.
  std::function<void(std::size_t row, std::string_view text, const std::string& reason)> refuse{};
};

/// Where a run's rows go. It gets each row exactly once if it can go back to a position that it has
/// marked. For one that cannot, see `Publisher`.
///
/// A run calls `open`, then `mark` for a commit that claims the sink, then `start`. It then writes,
/// with `mark`, `sync` and `committed` for each commit, and ends with `close`. A sink may be opened
/// again after that.
class Sink {
 public:
  virtual ~Sink() = default;

  /// What messages call it.
  [[nodiscard]] virtual std::string name() const = 0;
  /// The syntax in which it writes rows, or empty if there is none.
  [[nodiscard]] virtual std::string_view syntax() const { return {}; }
  /// Whether, once open, it can copy raw rows of its syntax that have these columns.
  [[nodiscard]] virtual bool copies(std::span<const std::string> /*columns*/) const {
    return false;
  }

  [[nodiscard]] virtual bool wants_keys() const { return false; }

  /// The name of the position in which it keeps rows that are committed and not yet published, if
  /// it ever does. A run is refused while any other outbox has rows.
  [[nodiscard]] virtual std::string outbox() const { return "outbox:" + name(); }

  /// Checks that it can go on from its committed position, and changes nothing. True if it is
  /// complete as it stands, so that a run with no rows may leave it alone.
  virtual bool open(const Positions& positions, const Layout& layout) = 0;
  /// Drops whatever was written past the committed position.
  virtual void start() = 0;
  virtual void write(const Output& output) = 0;
  /// Hands on what it has taken, so that readers see it. While the source has a backlog, a run
  /// leaves this to `write`.
  virtual void flush() {}
  /// Whether it has taken so much that a commit should not wait for its interval.
  [[nodiscard]] virtual bool is_full() const { return false; }
  /// Flushes, and notes its position. `last` says that the run will write no more.
  virtual void mark(Positions& positions, bool last) = 0;
  /// Makes all that was marked survive a loss of power. It is called from another thread, while
  /// `write` and `flush` go on.
  virtual void sync() {}
  /// The commit with its last mark is durable. This comes before the next `mark`.
  virtual void committed() {}
  virtual void close() noexcept {}
};

}  // namespace stillwell
