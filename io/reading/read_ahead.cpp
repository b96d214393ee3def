#include "io/reading/read_ahead.hpp"

#include <algorithm>
#include <utility>

namespace stillwell::detail {
namespace {

// Each segment is one task, so segments are short. The target size is half the row capacity.
constexpr std::size_t kSegmentBytes = std::size_t{48} << 10;
constexpr std::size_t kSegmentRows = 2048;
constexpr std::size_t kSegmentCells = std::size_t{1} << 15;
/// The longest row, with its line end.
constexpr std::size_t kLongestSegment = kMaxRowBytes + 2;

constexpr std::size_t kSegmentsPerThread = 4;
constexpr std::size_t kMaxSegments = 32;
/// Limits the total cells in the segments of a very wide file.
constexpr std::size_t kMaxSegmentCells = std::size_t{1} << 20;
constexpr std::size_t kAheadBytes = std::size_t{2} << 20;
constexpr std::size_t kBatchBytes = std::size_t{1} << 20;

/// The length of the fewest complete lines that span `least` bytes, or else of all complete lines.
std::size_t whole_lines(std::string_view text, std::size_t least) {
  std::size_t end = text.find('\n', least - 1);
  if (end == std::string_view::npos) end = text.substr(0, least).rfind('\n');
  return end == std::string_view::npos ? 0 : end + 1;
}

std::size_t kept_columns(const CellTable& table) {
  const auto kept = std::ranges::count_if(table.texts, [](const auto& c) { return !c.empty(); });
  return std::max<std::size_t>(static_cast<std::size_t>(kept), 1);
}

/// The memory cost of a segment's table, in cells. Every column, read or not, adds four.
std::size_t table_cost(const CellTable& table, std::size_t rows) {
  return (kept_columns(table) * rows) + (4 * table.texts.size());
}

}  // namespace

ReadAhead::ReadAhead(TextInput& input, const RowParser& parser, const CellTable& table)
    : input_(&input),
      parser_(&parser),
      table_(&table),
      max_rows_(std::clamp<std::size_t>(kSegmentCells / kept_columns(table), 1, kSegmentRows)),
      max_segments_(std::clamp<std::size_t>(kMaxSegmentCells / table_cost(table, max_rows_), 2,
                                            kMaxSegments)),
      length_(max_rows_) {}

void ReadAhead::begin_batch(ThreadPool* threads, bool may_read) {
  threads_ = threads;
  may_read_ = may_read;
  first_end_.reset();
  for (Owned& segment : consumed_) recycle(std::move(segment));
  consumed_.clear();
}

const ReadAhead::Run* ReadAhead::next() {
  while (!current_ || run_.first == current_->rows()) {
    if (current_) leave_current();
    if (!parse_next()) return nullptr;
  }
  return &run_;
}

void ReadAhead::consume(std::size_t rows) {
  if (!first_end_) first_end_ = run_.in_input(current_->ends[run_.first]).offset;
  run_.first += rows;
  input_->consume_to(run_.in_input(current_->ends[run_.first - 1]));
}

bool ReadAhead::is_batch_full() const {
  std::size_t bytes = 0;
  for (const Owned& segment : consumed_) bytes += segment->text.size();
  return first_end_ && (bytes >= kBatchBytes || consumed_.size() >= max_segments_);
}

void ReadAhead::close() noexcept {
  ahead_.clear();
  spare_.clear();
  threads_ = nullptr;
}

void ReadAhead::leave_current() {
  input_->consume_to(run_.in_input(current_->stop));
  if (current_->rows() == 0) {
    recycle(std::move(current_));
  } else {
    consumed_.push_back(std::move(current_));
  }
}

/// Parses the segment at the input's current offset and makes it `current_`.
bool ReadAhead::parse_next() {
  const std::uint64_t here = input_->place().offset;
  for (; !ahead_.empty() && ahead_.front()->offset < here; ahead_.pop_front()) {
    recycle(std::move(ahead_.front()));
  }
  const bool was_prefetched = !ahead_.empty() && ahead_.front()->offset == here;
  Owned segment = was_prefetched ? std::move(ahead_.front()) : next_segment();
  if (!segment) return false;
  if (was_prefetched) ahead_.pop_front();

  prefetch(segment->reach());
  if (was_prefetched) {
    segment->parsing.wait();
  } else {
    segment->parse();
  }
  const std::size_t rows = segment->rows();
  tried_ = rows < max_rows_ ? segment->reach() : 0;
  if (rows > 0) {
    const std::size_t bytes = segment->stop.offset * max_rows_ / (2 * rows);
    length_ = std::clamp<std::size_t>(bytes, 1, kSegmentBytes);
  }
  run_ = {segment.get(), 0, input_->place()};
  current_ = std::move(segment);
  return true;
}

/// Returns the segment at the current offset, or null if all available text has been tried.
ReadAhead::Owned ReadAhead::next_segment() {
  const std::uint64_t known = std::max(tried_, input_->place().offset);
  std::size_t least = length_;
  // End at the start of a speculative segment, so that the latter remains usable.
  const auto after = std::ranges::find_if(ahead_, [&](auto& one) { return one->offset > known; });
  if (after != ahead_.end()) {
    least = std::min<std::size_t>((*after)->offset - input_->place().offset, 2 * length_);
  }
  least = std::clamp<std::size_t>(2 * (known - input_->place().offset), least, kLongestSegment);
  read_up_to(least + 1);
  input_->skip_bom();

  const std::uint64_t here = input_->place().offset;
  const std::string_view text = input_->pending().substr(0, kLongestSegment);
  std::size_t length = whole_lines(text, least);
  if (length == 0 || here + length <= known) length = text.size();
  const bool is_last =
      input_->ended() && length == input_->pending().size() && length < kLongestSegment;
  if (length == 0 || here + length + (is_last ? 1 : 0) <= known) return nullptr;
  Owned segment = make_segment();
  segment->assign(here, text.substr(0, length), is_last);
  return segment;
}

/// Starts parse tasks for the unassigned text after `from`.
void ReadAhead::prefetch(std::uint64_t from) {
  if (threads_ == nullptr || threads_->size() == 1) return;
  if (!ahead_.empty()) from = std::max(from, ahead_.back()->reach());
  while (ahead_.size() < std::min(kSegmentsPerThread * threads_->size(), max_segments_)) {
    const std::size_t skip = from - input_->place().offset;
    if (skip >= kAheadBytes) return;
    read_up_to(skip + length_);
    const std::string_view text = input_->pending().substr(0, kAheadBytes);
    const std::size_t length = skip < text.size() ? whole_lines(text.substr(skip), length_) : 0;
    if (length == 0) return;
    Owned segment = make_segment();
    segment->assign(from, text.substr(skip, length), false);
    segment->parsing = threads_->start([one = segment.get()] { one->parse(); });
    ahead_.push_back(std::move(segment));
    from += length;
  }
}

ReadAhead::Owned ReadAhead::make_segment() {
  if (spare_.empty()) return std::make_unique<Segment>(*parser_, *table_, max_rows_);
  Owned segment = std::move(spare_.back());
  spare_.pop_back();
  return segment;
}

/// Keeps a segment for reuse, unless its buffer grew for a very long row.
void ReadAhead::recycle(Owned segment) {
  segment->parsing = {};
  if (segment->text.size() <= 4 * kSegmentBytes) spare_.push_back(std::move(segment));
}

/// Reads until `pending` bytes are buffered, or until a read would block.
void ReadAhead::read_up_to(std::size_t pending) {
  const std::size_t behind = first_end_ ? input_->place().offset - *first_end_ : 0;
  if (!may_read_ || behind > 2 * kBatchBytes) return;
  while (input_->pending().size() < pending && !input_->ended()) {
    if (!input_->read_block(std::chrono::milliseconds{0}, behind)) return;
  }
}

}  // namespace stillwell::detail
