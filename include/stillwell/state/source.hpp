#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/state/frame.hpp"
#include "stillwell/state/positions.hpp"

namespace stillwell {

/// Where a row came from.
struct Origin {
  /// What messages and the rejects call it.
  std::string name;
  /// Whether its texts may spell numbers, because its format has no types.
  bool untyped = false;
  detail::DateOrder dates = detail::DateOrder::Unknown;
  /// Whether its rows are JSON objects, and its columns only those that some of them happened to
  /// have. A handler then sees just each row's own fields.
  bool has_own_fields = false;

  bool operator==(const Origin& other) const {
    return name == other.name && untyped == other.untyped;
  }
};

/// One batch from a source.
struct Rows {
  Batch cells;
  /// Each row as it was written, or empty.
  std::span<const std::string_view> raw{};
  /// The syntax in which `raw` spells rows with just these columns, such as `csv`. If it is empty,
  /// `raw` serves only the rejects.
  std::string_view syntax{};
  /// The line that each row starts on. If empty, rows are known by their sequence numbers.
  std::span<const std::int64_t> lines{};
  /// One for each row, or one for all. With none, rows have the source's name.
  std::span<const Origin* const> origins{};
  /// The rows that could not be split into cells. Their cells are there, but mean nothing.
  Problems malformed{};
  /// Whether more input is at hand, so that the next `read` will not wait for any.
  bool backlog = false;
  /// Each row's key in its source, for the rejects; or empty.
  std::span<const std::string_view> keys{};
  /// Keys, of a job with one key column, whose states are dropped before the first row is taken.
  std::span<const std::string> deleted_keys{};
};

class Source;

/// What a run tells its source when it opens it.
struct SourceContext {
  virtual ~SourceContext() = default;

  /// The columns that the job reads. A source may leave out any others.
  std::vector<std::string> reads;
  /// The job's key columns and time column, and the unit of numbers there, if it is known.
  std::vector<std::string> key;
  std::string time;
  std::optional<Duration> time_unit;
  /// As `RunOptions::keep_open`.
  bool keep_open = false;
  /// Whether the pipeline has a store, so that positions outlive it.
  bool durable = false;
  /// For `open` to call regularly while it waits. False means that the run should stop.
  std::function<bool()> keep_waiting = [] { return true; };
  /// For `open` to commit a position that a later run could not find again, such as "the end".
  std::function<void(Source&)> commit_start = [](Source& /*source*/) {};
};

struct SourceProgress {
  /// The line that this run started on, or 0 if it started at the beginning.
  std::int64_t resumed_at_line = 0;
  std::uint64_t bytes_read = 0;
  /// The share of the input that has been read, or missing if its length is not known.
  double fraction = kMissing;
  /// What the user should be told at the end of the run.
  std::vector<std::string> warnings{};
  /// How much input is waiting, if that is known.
  std::optional<std::uint64_t> bytes_behind{};
  /// Messages that had no value, and so were no rows.
  std::uint64_t tombstones = 0;
};

/// Where a run's rows come from. Only the thread that runs the pipeline calls it.
class Source {
 public:
  virtual ~Source() = default;

  /// What messages call it.
  [[nodiscard]] virtual std::string name() const = 0;
  /// The usual `Rows::syntax`. A batch that has another has cells for every column.
  [[nodiscard]] virtual std::string_view syntax() const { return {}; }

  /// What messages call the numbers in `Rows::lines`.
  [[nodiscard]] virtual std::string_view line_name() const { return "line"; }

  /// Goes to its committed position, and returns the names of its columns, which every batch has.
  /// With no names, it has no rows either.
  virtual std::vector<std::string> open(const Positions& positions,
                                        const SourceContext& context) = 0;
  /// The next batch, valid until the next call, or null at the end. A source that has to wait
  /// returns an empty batch now and then, so that the pipeline can commit or stop. If it throws
  /// `InputError`, the earlier batches are committed.
  virtual const Rows* read() = 0;
  /// Notes its position: after the batches before the last, and the first `rows` of that one.
  virtual void mark(std::size_t rows, Positions& positions) = 0;
  /// The commit with its last mark is durable. This comes before the next `mark`.
  virtual void committed() {}

  /// The run is to stop early. True if that would lose rows that cannot be read again: `read` then
  /// gives only those, and ends.
  virtual bool wind_down() { return false; }

  /// Whether it waits for more at its end, and so never ends.
  [[nodiscard]] virtual bool follows() const { return false; }
  /// Whether it has rows that it may not give yet, so that an empty batch is no sign of quiet.
  [[nodiscard]] virtual bool withholds_rows() const { return false; }

  [[nodiscard]] virtual SourceProgress progress() const { return {}; }

  /// Ends a run, however that went. `progress` may still be called, and so may `open`.
  virtual void close() noexcept {}
};

}  // namespace stillwell
