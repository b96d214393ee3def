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
  /// The name used in messages and in the rejects.
  std::string name;
  /// True if the format has no types, so that text cells may represent numbers.
  bool untyped = false;
  detail::DateOrder dates = detail::DateOrder::Unknown;
  /// True if the rows are JSON objects, and the columns are only the fields seen in some of them. A
  /// handler then sees only the fields of the current row.
  bool has_own_fields = false;

  bool operator==(const Origin& other) const {
    return name == other.name && untyped == other.untyped;
  }
};

/// What is known of a column's type before its first row.
struct DataType {
  /// The type of the cells, if they all have the same.
  std::optional<OutputType> cells{};
  /// The column's exact type in Arrow, if it has one, in the form that Stillwell's readers and
  /// writers of Parquet exchange.
  std::string arrow{};

  bool operator==(const DataType&) const = default;
};

/// One batch from a source.
struct Rows {
  Batch cells;
  /// The original text of each row, or empty.
  std::span<const std::string_view> raw{};
  /// The syntax of `raw`, such as `csv`, if the raw rows have exactly these columns. If it is
  /// empty, `raw` is used only for the rejects.
  std::string_view syntax{};
  /// The line that each row starts on. If empty, rows are identified by their sequence numbers.
  std::span<const std::int64_t> lines{};
  /// One origin per row, or one for all rows. If empty, the source's name is used.
  std::span<const Origin* const> origins{};
  /// The rows that could not be split into cells. They have placeholders in `cells`.
  Problems malformed{};
  /// True if more input is available, so that the next `read` will not block.
  bool backlog = false;
  /// Each row's key in its source, for the rejects; or empty.
  std::span<const std::string_view> keys{};
  /// Keys whose states are deleted before the first row is processed. For jobs with one key column.
  std::span<const std::string> deleted_keys{};
};

class Source;

/// What a run passes to `Source::open`.
struct SourceContext {
  virtual ~SourceContext() = default;

  /// The columns that the job reads. A source may leave out any others.
  std::vector<std::string> reads;
  /// The job's key columns, its time column, and the unit of numeric times if known.
  std::vector<std::string> key;
  std::string time;
  std::optional<Duration> time_unit;
  /// As `RunOptions::keep_open`.
  bool keep_open = false;
  /// True if the pipeline has a store, so that positions survive a restart.
  bool durable = false;
  /// `open` should call this regularly while it waits, and stop waiting if it returns false.
  std::function<bool()> keep_waiting = [] { return true; };
  /// `open` may call this to commit a starting position that a later run could not determine again,
  /// such as "the current end".
  std::function<void(Source&)> commit_start = [](Source& /*source*/) {};
};

struct SourceProgress {
  /// The line that this run started on, or 0 if it started at the beginning.
  std::int64_t resumed_at_line = 0;
  std::uint64_t bytes_read = 0;
  /// The fraction of the input that has been read, or missing if its length is unknown.
  double fraction = kMissing;
  /// Warnings to show at the end of the run.
  std::vector<std::string> warnings{};
  /// The size of the unread input, if known.
  std::optional<std::uint64_t> bytes_behind{};
  /// The number of messages that had no value, and so produced no row.
  std::uint64_t tombstones = 0;
};

/// The input of a run. Only the thread that runs the pipeline calls a source.
class Source {
 public:
  virtual ~Source() = default;

  /// The name used in messages.
  [[nodiscard]] virtual std::string name() const = 0;
  /// The usual `Rows::syntax`. A batch in a different syntax must have cells for every column.
  [[nodiscard]] virtual std::string_view syntax() const { return {}; }

  /// The word that messages use for the numbers in `Rows::lines`.
  [[nodiscard]] virtual std::string_view line_name() const { return "line"; }

  /// Seeks to the committed position, and returns the names of the columns that every batch will
  /// have. A source that returns no names must have no rows.
  virtual std::vector<std::string> open(const Positions& positions,
                                        const SourceContext& context) = 0;
  /// The type of each column that `open` returned, or none if the source declares no types.
  [[nodiscard]] virtual std::vector<DataType> types() const { return {}; }
  /// The Avro type of a field, as JSON, or empty if it has none. Unlike `types`, it may change
  /// while the source is read, and may know fields that are not columns.
  [[nodiscard]] virtual std::string avro_type(const std::string& /*field*/) const { return {}; }
  /// Returns the next batch, valid until the next call, or null at the end. A source that has to
  /// wait should return an empty batch periodically, so that the pipeline can commit or stop. If
  /// `read` throws `InputError`, the earlier batches are committed.
  virtual const Rows* read() = 0;
  /// Records the position that follows the first `rows` rows of the most recent batch.
  virtual void mark(std::size_t rows, Positions& positions) = 0;
  /// Return true to request a commit before the commit interval has passed, as when no more rows
  /// will come until the last ones are acknowledged.
  [[nodiscard]] virtual bool awaits_commit() const { return false; }
  /// Called once the commit with the last mark is durable, and before the next `mark`.
  virtual void committed() {}

  /// Called when the run stops early. Return true if stopping now would lose rows that cannot be
  /// read again. `read` must then return only those rows, and end.
  virtual bool wind_down() { return false; }

  /// True if the source waits for more input at its end, and so never ends.
  [[nodiscard]] virtual bool follows() const { return false; }
  /// True if the source has rows that it cannot return yet, so an empty batch does not mean idle.
  [[nodiscard]] virtual bool withholds_rows() const { return false; }

  [[nodiscard]] virtual SourceProgress progress() const { return {}; }

  /// Called at the end of every run, even a failed one. `progress` and `open` may be called later.
  virtual void close() noexcept {}
};

}  // namespace stillwell
