#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/convert.hpp"
#include "stillwell/state/frame.hpp"
#include "stillwell/state/positions.hpp"

namespace stillwell {

/// One batch from a source.
struct Rows {
  Batch cells;
  /// Each row as it was written, in the source's syntax. Empty if it has none.
  std::span<const std::string_view> raw{};
  /// The line that each row starts on. If empty, rows are known by their sequence numbers.
  std::span<const std::int64_t> lines{};
  /// The rows that could not be split into cells. Their cells are there, but mean nothing.
  Problems malformed{};
};

/// What a run needs of its source.
struct Demand {
  /// The columns that the job reads, and those that it adds.
  std::vector<std::string> reads;
  std::vector<std::string> adds;
  /// Whether the sink needs every column as cells, because it cannot copy the raw rows.
  bool every_column = false;
};

struct SourceProgress {
  /// The line that this run started on, or 0 if it started at the beginning.
  std::int64_t resumed_at_line = 0;
  std::uint64_t bytes_read = 0;
  /// The share of the input that is behind, or missing if its length is not known.
  double fraction = kMissing;
  /// What the user should be told at the end of the run.
  std::vector<std::string> warnings{};
};

/// Where a run's rows come from. Only the thread that runs the pipeline calls it.
class Source {
 public:
  virtual ~Source() = default;

  /// What messages call it.
  [[nodiscard]] virtual std::string name() const = 0;
  /// The syntax of `Rows::raw`, such as `csv`, or empty if there is none.
  [[nodiscard]] virtual std::string_view syntax() const { return {}; }

  /// Goes to its committed position, and returns the names of its columns.
  virtual std::vector<std::string> open(const Positions& positions, const Demand& demand) = 0;
  /// The next batch, valid until the next call, or null at the end. A source that has to wait
  /// returns an empty batch now and then, so that the pipeline can commit or stop. If it throws
  /// `InputError`, the earlier batches are committed.
  virtual const Rows* read() = 0;
  /// Notes its position: after the batches before the last, and the first `rows` of that one.
  virtual void mark(std::size_t rows, Positions& positions) = 0;

  /// The run is to stop early. True if that would lose rows that cannot be read again: `read` then
  /// gives only those, and ends.
  virtual bool wind_down() { return false; }

  [[nodiscard]] virtual SourceProgress progress() const { return {}; }
};

}  // namespace stillwell
