#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/reading/merge_order.hpp"

// One input of a merge. A source's rows and positions are valid only until its next batch, so a
// merge that looks past the end of a batch first copies the rest of it, with each row's position.

namespace stillwell::detail {

struct TextColumn {
  std::vector<std::string_view> texts;
  std::vector<CellKind> kinds;

  [[nodiscard]] Column view() const {
    return {std::span<const std::string_view>{texts}, kinds.data()};
  }
};

/// One batch of an input, as text in the merged columns.
class MergeBatch {
 public:
  /// `origin` is for rows that have none, and must outlive the batch.
  MergeBatch(const Rows& from, const std::vector<std::string>& columns, const Origin& origin,
             bool keeps_nan);
  MergeBatch(const MergeBatch&) = delete;
  MergeBatch& operator=(const MergeBatch&) = delete;
  ~MergeBatch() = default;

  [[nodiscard]] const Origin* origin(std::size_t row) const {
    return rows->origins.empty() ? origin_ : rows->origins[rows->origins.size() == 1 ? 0 : row];
  }

  /// Copies the rows from `next` on, so that they outlive the source's batch.
  void detach();
  [[nodiscard]] bool is_detached() const { return rows == &copy_; }

  /// The source's batch. Once it is detached, this has raw rows and no cells.
  const Rows* rows;
  std::size_t size;
  /// The syntax of the raw rows, or empty if the source gave none.
  std::string syntax;
  /// One entry for each merged column.
  std::vector<Column> cells;
  Problems problems;
  /// Indexes of the next row to merge, and of the next of `problems`.
  std::size_t next = 0;
  std::size_t next_problem = 0;

 private:
  Column as_text(const Column& column);

  const Origin* origin_;
  bool keeps_nan_;
  std::deque<TextColumn> columns_;
  std::deque<Buffer> formatted_;

  Rows copy_;
  Arena text_;
  std::vector<std::string_view> raw_;
  std::vector<std::string_view> keys_;
  std::vector<std::int64_t> lines_;
  std::deque<Origin> own_origins_;
  std::vector<const Origin*> origins_;
};

/// Takes the marks of a merge's inputs, including those that may not be committed yet. The inputs
/// share one ledger because file sources number their positions in one sequence.
class MarkLedger {
 public:
  /// Copies the positions that no input has written, such as the sinks'.
  void refresh(const Positions& positions);
  /// Calls `source.mark`, and returns the positions that it changed.
  Positions::Map mark(Source& source, std::size_t rows);
  /// Whether no other input has changed a position since, as one does that takes over a rotated
  /// file.
  [[nodiscard]] bool is_last_writer(const Source& source, const std::string& name) const {
    return writers_.at(name) == &source;
  }

 private:
  Positions positions_;
  std::map<std::string, const Source*> writers_;
};

/// One of the merged sources, with the rows that have been read from it and not merged yet.
class MergeInput {
 public:
  using Clock = std::chrono::steady_clock;

  explicit MergeInput(std::unique_ptr<Source> from)
      : source(std::move(from)), origin_{source->name()} {}

  /// The batch that rows are being taken from.
  [[nodiscard]] MergeBatch& batch() { return batches_.front(); }
  [[nodiscard]] bool has_row() const {
    return !batches_.empty() && batches_.front().next < batches_.front().size;
  }
  /// Whether the input has been quiet for its whole timeout, so that the others need not wait.
  [[nodiscard]] bool is_idle() const {
    return timeout && quiet_since && last_poll - *quiet_since >= *timeout;
  }
  [[nodiscard]] bool needs_no_wait() const {
    return ended || !times.empty() || source_has_backlog_;
  }

  /// Call before the source is opened. Buffered rows are dropped if it will return them again.
  void reset(bool is_replayable);
  /// Call before each merged batch. `mark` counts rows from here.
  void begin_batch() { taken_before_ = taken_; }
  /// Consumes the next row, and returns its index in `batch`.
  std::size_t take() {
    ++taken_;
    times.pop();
    return batch().next++;
  }
  /// Moves on to the next batch. Requires that `has_row` is false.
  void read(const std::vector<std::string>& columns, ReadContext& context);
  /// Reads a further batch, and keeps the buffered rows. Returns false if its rows are awaited.
  bool read_ahead(const std::vector<std::string>& columns, ReadContext& context,
                  MarkLedger& ledger);

  /// As in `Source`. `ledger` is null if the merge never reads ahead.
  void mark(std::size_t rows, Positions& positions, MarkLedger* ledger);
  void committed() const;

  std::unique_ptr<Source> source;
  /// The index in the merged columns of each of the source's own.
  std::vector<std::size_t> places;
  /// Whether the source declares its types.
  bool is_typed = false;
  TimeQueue times;
  std::int64_t emitted = 0;
  /// Whether the source has ended, and whether its buffered rows have too.
  bool is_exhausted = false;
  bool ended = false;
  /// How long the input may block the others while it is quiet.
  std::optional<Duration> timeout;
  std::optional<Clock::time_point> quiet_since;
  Clock::time_point last_poll;

 private:
  bool fetch(const std::vector<std::string>& columns, ReadContext& context);
  void queue_times(MergeBatch& added, const std::vector<std::string>& columns,
                   ReadContext& context);

  Origin origin_;
  std::deque<MergeBatch> batches_;
  MergeTimeReader time_reader_;
  bool source_has_backlog_ = false;

  /// Counts of rows: fetched, fetched before the source's last batch, taken, and taken before the
  /// last merged batch.
  std::size_t fetched_ = 0;
  std::size_t fetched_before_ = 0;
  std::size_t taken_ = 0;
  std::size_t taken_before_ = 0;
  /// For the rows of detached batches, the positions that change once so many rows are taken.
  std::deque<std::pair<std::size_t, Positions::Map>> marks_;
  /// Whether the source's last mark is one of those, and so is in no commit.
  bool is_marked_ahead_ = false;
};

}  // namespace stillwell::detail
