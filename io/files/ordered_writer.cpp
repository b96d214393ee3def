// Each piece of output is a task that formats it. The task of the first unwritten piece also writes
// that, and those after it that are ready. So no task waits for another, and a piece is written
// once its own task and all the earlier ones are done.

#include "io/files/ordered_writer.hpp"

#include <algorithm>
#include <utility>

namespace stillwell::detail {
namespace {

/// A piece has about this many cells, or one row. Far fewer are not worth a task.
constexpr std::size_t kPieceCells = 2048;
constexpr std::size_t kFewCells = 256;
constexpr std::size_t kPiecesPerThread = 12;
constexpr std::size_t kMostPieces = 64;
/// For the texts that the pieces have copied. The last piece may go beyond it.
constexpr std::size_t kMostCopied = std::size_t{4} << 20;

/// Text that is formatted in place is handed on when there is this much, or it is this long since
/// the last.
constexpr std::size_t kMostBuffered = std::size_t{64} << 10;
constexpr std::chrono::milliseconds kLongestBuffered{2};

using Texts = std::span<const std::string_view>;

/// Each returns how many bytes of text it copied.
std::size_t copy(const Column& from, OwnedColumn& to) {
  if (to.type() != from.type()) to = OwnedColumn{from.type()};
  to.clear();
  to.append(from);
  return to.text_bytes();
}

std::size_t copy(std::span<const Column> from, std::size_t begin, std::size_t count,
                 std::vector<OwnedColumn>& to) {
  to.resize(from.size());
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < from.size(); ++i) bytes += copy(from[i].slice(begin, count), to[i]);
  return bytes;
}

std::vector<Column> views(const std::vector<OwnedColumn>& columns) {
  std::vector<Column> all(columns.size());
  std::ranges::transform(columns, all.begin(), &OwnedColumn::view);
  return all;
}

}  // namespace

struct OrderedWriter::Piece {
  std::size_t rows = 0;
  OwnedColumn raw{OutputType::Text};
  std::vector<OwnedColumn> cells;
  std::vector<OwnedColumn> added;
  std::size_t copied_bytes = 0;
  Buffer text;
  bool is_formatted = false;
  ThreadPool::Task task;
};

OrderedWriter::OrderedWriter(const File& file, const RowWriter& writer, ThreadPool* threads)
    : file_(&file), writer_(&writer), threads_(threads) {}

// A task may be writing later pieces, so all tasks end before any piece does.
OrderedWriter::~OrderedWriter() {
  for (const auto& piece : pieces_) piece->task = {};
}

template <class Step>
void OrderedWriter::guarded(const Step& step) {
  if (failure_) std::rethrow_exception(failure_);
  try {
    step();
  } catch (...) {
    failure_ = std::current_exception();
    throw;
  }
}

void OrderedWriter::write(const Output& output) {
  guarded([&] {
    const bool is_alone = threads_ == nullptr || threads_->size() == 1;
    while (!pieces_.empty() && (is_alone || pieces_.front()->task.is_done())) retire_first();
    const std::size_t width = 1 + output.cells.size() + output.added.size();
    if (!is_alone && output.rows * width >= kFewCells) {
      share_out(output, std::max<std::size_t>(kPieceCells / width, 1));
      return;
    }
    writer_->write(text_, output);
    if (text_.size() < kMostBuffered && Clock::now() - handed_on_ < kLongestBuffered) return;
    if (pieces_.empty()) {
      write_here();
    } else {
      start({}, 0, 0);
    }
    handed_on_ = Clock::now();
  });
}

std::uint64_t OrderedWriter::flush() {
  guarded([&] {
    while (!pieces_.empty()) retire_first();
    write_here();
  });
  return std::exchange(written_, 0);
}

void OrderedWriter::share_out(const Output& output, std::size_t rows_each) {
  for (std::size_t begin = 0, left = (output.rows + rows_each - 1) / rows_each; left > 0; --left) {
    const std::size_t count = (output.rows - begin) / left;
    start(output, begin, count);
    begin += count;
  }
}

/// The piece has `text_`, and then these rows.
void OrderedWriter::start(const Output& output, std::size_t begin, std::size_t count) {
  const std::size_t most = std::min(kPiecesPerThread * threads_->size(), kMostPieces);
  while (pieces_.size() >= most || copied_bytes_ >= kMostCopied) retire_first();
  if (spare_.empty()) spare_.push_back(std::make_unique<Piece>());
  Piece& piece = *pieces_.emplace_back(std::move(spare_.back()));
  spare_.pop_back();

  const Texts raw = output.raw.empty() ? Texts{} : output.raw.subspan(begin, count);
  piece.rows = count;
  piece.copied_bytes = text_.size() + copy(Column{raw}, piece.raw) +
                       copy(output.cells, begin, count, piece.cells) +
                       copy(output.added, begin, count, piece.added);
  copied_bytes_ += piece.copied_bytes;
  piece.text.clear();
  if (text_.size() > 0) std::swap(piece.text, text_);
  piece.is_formatted = false;
  {
    const std::scoped_lock lock{mutex_};
    unwritten_.push_back(&piece);
  }
  piece.task = threads_->start([this, &piece] { run(piece); });
}

/// If this throws, the piece at fault stays in `unwritten_`, so no later one is ever first.
void OrderedWriter::run(Piece& piece) {
  // Its neighbours in memory are other threads', and a buffer's size changes with every cell.
  Buffer text = std::move(piece.text);
  writer_->write(text, {piece.rows, std::get<Texts>(piece.raw.view().cells), views(piece.cells),
                        views(piece.added)});
  piece.text = std::move(text);

  std::unique_lock lock{mutex_};
  piece.is_formatted = true;
  if (unwritten_.front() != &piece) return;
  for (; !unwritten_.empty() && unwritten_.front()->is_formatted; unwritten_.pop_front()) {
    const std::string_view ready = unwritten_.front()->text.view();
    lock.unlock();
    file_->write(ready);
    lock.lock();
  }
}

void OrderedWriter::retire_first() {
  Piece& piece = *pieces_.front();
  piece.task.wait();
  written_ += piece.text.size();
  copied_bytes_ -= piece.copied_bytes;
  // One that has grown for very long rows is not kept.
  if (piece.text.size() <= kMostCopied / 8) spare_.push_back(std::move(pieces_.front()));
  pieces_.pop_front();
}

void OrderedWriter::write_here() {
  file_->write(text_.view());
  written_ += text_.size();
  text_.clear();
}

}  // namespace stillwell::detail
