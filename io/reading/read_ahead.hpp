#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "io/reading/segment.hpp"

namespace stillwell::detail {

/// Returns an input's rows in order, while a thread pool parses the rows that follow.
///
/// Text is split into segments at line ends, speculating that each segment starts a row. A segment
/// is used only if the preceding row ends exactly at its start. Otherwise the text is split again
/// from the true row end, doubling the length until a row fits, so the work stays linear.
class ReadAhead {
 public:
  /// The next parsed rows of the input: the rows of `segment` from index `first` on.
  struct Run {
    const Segment* segment = nullptr;
    std::size_t first = 0;
    /// Where the segment starts in the input.
    TextInput::Place start;

    [[nodiscard]] TextInput::Place in_input(TextInput::Place place) const {
      return {start.offset + place.offset, start.line + place.line};
    }
  };

  /// The arguments must outlive this object. `parser` is prepared, and `table` is its table layout.
  ReadAhead(TextInput& input, const RowParser& parser, const CellTable& table);

  /// Releases the consumed rows. Until the next call, parsing uses `threads` (if not null), and
  /// input is read only if `may_read`.
  void begin_batch(ThreadPool* threads, bool may_read);
  /// Returns null if no complete row is available without waiting, if the next row is too long, or
  /// if more input is needed while the batch already holds a lot of text.
  const Run* next();
  /// Consumes the first `rows` rows of `next()`. Their cells, and the input prefixes that end at
  /// them, stay valid until the next batch begins.
  void consume(std::size_t rows);
  [[nodiscard]] bool is_batch_full() const;

  /// Ends background parsing. No input is lost.
  void close() noexcept;

 private:
  using Owned = std::unique_ptr<Segment>;

  bool parse_next();
  void leave_current();
  Owned next_segment();
  void prefetch(std::uint64_t from);
  Owned make_segment();
  void recycle(Owned segment);
  void read_up_to(std::size_t pending);

  TextInput* input_;
  const RowParser* parser_;
  const CellTable* table_;
  /// The row capacity of a segment, and the limit on segments read ahead or in one batch.
  std::size_t max_rows_;
  std::size_t max_segments_;
  ThreadPool* threads_ = nullptr;
  bool may_read_ = true;
  /// The target segment size in bytes, estimated from the rows so far.
  std::size_t length_;
  /// The last segment's `reach` if it ran out of text, otherwise 0. The next row ends beyond it.
  std::uint64_t tried_ = 0;

  /// The end of the batch's first row.
  std::optional<std::uint64_t> first_end_;
  std::vector<Owned> consumed_;
  Owned current_;
  Run run_;
  std::deque<Owned> ahead_;
  std::vector<Owned> spare_;
};

}  // namespace stillwell::detail
