#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "io/reading/segment.hpp"

namespace stillwell::detail {

/// Gives an input's rows in order, while a crew parses those that follow.
///
/// It cuts the text into segments at line ends, on the guess that each starts a row. A segment is
/// used only if the rows before it end just there. Otherwise the text from their true end is cut
/// again, twice as long each time that it has no whole row, so the work stays linear.
class ReadAhead {
 public:
  /// Parsed rows that are next in the input: those of a segment, from `first` on.
  struct Run {
    const Segment* segment = nullptr;
    std::size_t first = 0;
    /// Where the segment starts in the input.
    TextInput::Place start;

    [[nodiscard]] TextInput::Place in_input(TextInput::Place place) const {
      return {start.offset + place.offset, start.line + place.line};
    }
  };

  /// All three must outlive it. The parser is prepared, and its table is the model for segments.
  ReadAhead(TextInput& input, const RowParser& parser, const CellTable& table);

  /// Lets go of the rows that were taken. Until the next call it may use the crew, if there is one,
  /// and reads input only if `may_read`.
  void begin_batch(ThreadPool* threads, bool may_read);
  /// Null if no row is whole without waiting for input, or the next is too long. Also null rather
  /// than read on while the batch holds much text.
  const Run* next();
  /// Consumes the first rows of `next`. Their cells, and the input's prefixes that end with them,
  /// last until the next batch begins.
  void take(std::size_t rows);
  /// Whether the batch holds so much that it should end.
  [[nodiscard]] bool is_batch_full() const;

  /// Ends its tasks. No input is lost.
  void close() noexcept;

 private:
  using Owned = std::unique_ptr<Segment>;

  bool parse_next();
  void leave_current();
  Owned cut_next();
  void cut_ahead(std::uint64_t from);
  Owned make_segment();
  void recycle(Owned segment);
  void read_up_to(std::size_t pending);

  TextInput* input_;
  const RowParser* parser_;
  const CellTable* table_;
  /// How many rows a segment has room for, and how many segments may be ahead, or in a batch.
  std::size_t most_rows_;
  std::size_t most_segments_;
  ThreadPool* threads_ = nullptr;
  bool may_read_ = true;
  /// How long segments should be, by the rows so far.
  std::size_t length_;
  /// The last segment's `reach` if it ran out of text, and else 0. The next row goes beyond it.
  std::uint64_t tried_ = 0;

  /// The end of the batch's first row.
  std::optional<std::uint64_t> first_end_;
  std::vector<Owned> taken_;
  Owned current_;
  Run run_;
  std::deque<Owned> ahead_;
  std::vector<Owned> spare_;
};

}  // namespace stillwell::detail
