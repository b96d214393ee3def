// Each chunk of output is formatted by its own task. The task of the first unwritten chunk also
// writes that chunk and any ready chunks after it, so no task ever waits for another.

#include "io/files/ordered_writer.hpp"

#include <algorithm>
#include <utility>

namespace stillwell::detail {
namespace {

/// A chunk has about this many cells, and at least one row. Far fewer are not worth a task.
constexpr std::size_t kChunkCells = 2048;
constexpr std::size_t kMinParallelCells = 256;
constexpr std::size_t kChunksPerThread = 12;
constexpr std::size_t kMaxChunks = 64;
/// The limit on text copied into pending chunks. The last chunk may exceed it.
constexpr std::size_t kMaxCopiedBytes = std::size_t{4} << 20;

/// Text formatted on the caller's thread is passed on when it reaches this size or this age.
constexpr std::size_t kMaxBufferedBytes = std::size_t{64} << 10;
constexpr std::chrono::milliseconds kMaxBufferAge{2};

using Texts = std::span<const std::string_view>;

/// Both overloads return the number of bytes of text copied.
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

struct OrderedWriter::Chunk {
  std::size_t rows = 0;
  OwnedColumn raw{OutputType::Text};
  std::vector<OwnedColumn> cells;
  std::vector<OwnedColumn> added;
  std::size_t copied_bytes = 0;
  Buffer text;
  bool is_formatted = false;
  ThreadPool::Task task;
};

OrderedWriter::OrderedWriter(const File& file, const RowWriter& writer, ThreadPool* threads,
                             bool is_durable)
    : file_(&file), writer_(&writer), threads_(threads), is_durable_(is_durable) {}

// A task may be writing later chunks, so all tasks must end before any chunk is destroyed.
OrderedWriter::~OrderedWriter() {
  for (const auto& chunk : chunks_) chunk->task = {};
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
    const bool is_serial = threads_ == nullptr || threads_->size() == 1;
    while (!chunks_.empty() && (is_serial || chunks_.front()->task.is_done())) retire_first();
    const std::size_t width = 1 + output.cells.size() + output.added.size();
    if (!is_serial && output.rows * width >= kMinParallelCells) {
      const std::size_t each = std::max<std::size_t>(kChunkCells / width, 1);
      for (std::size_t begin = 0, left = (output.rows + each - 1) / each; left > 0; --left) {
        const std::size_t count = (output.rows - begin) / left;
        start(output, begin, count);
        begin += count;
      }
      return;
    }
    writer_->write(text_, output);
    if (text_.size() < kMaxBufferedBytes && Clock::now() - last_handoff_ < kMaxBufferAge) return;
    if (chunks_.empty()) {
      write_buffered();
    } else {
      start({}, 0, 0);
    }
    last_handoff_ = Clock::now();
  });
}

std::uint64_t OrderedWriter::flush() {
  guarded([&] {
    while (!chunks_.empty()) retire_first();
    write_buffered();
  });
  return std::exchange(written_, 0);
}

/// Starts a task for a chunk that consists of `text_` followed by the given rows.
void OrderedWriter::start(const Output& output, std::size_t begin, std::size_t count) {
  const std::size_t limit = std::min(kChunksPerThread * threads_->size(), kMaxChunks);
  while (chunks_.size() >= limit || copied_bytes_ >= kMaxCopiedBytes) retire_first();
  if (spare_.empty()) spare_.push_back(std::make_unique<Chunk>());
  Chunk& chunk = *chunks_.emplace_back(std::move(spare_.back()));
  spare_.pop_back();

  const Texts raw = output.raw.empty() ? Texts{} : output.raw.subspan(begin, count);
  chunk.rows = count;
  chunk.copied_bytes = text_.size() + copy(Column{raw}, chunk.raw) +
                       copy(output.cells, begin, count, chunk.cells) +
                       copy(output.added, begin, count, chunk.added);
  copied_bytes_ += chunk.copied_bytes;
  chunk.text.clear();
  if (text_.size() > 0) std::swap(chunk.text, text_);
  chunk.is_formatted = false;
  {
    const std::scoped_lock lock{mutex_};
    unwritten_.push_back(&chunk);
  }
  chunk.task = threads_->start([this, &chunk] { run(chunk); });
}

/// If this throws, the failed chunk stays in `unwritten_`, so no later chunk is written.
void OrderedWriter::run(Chunk& chunk) {
  // Use a local buffer to avoid false sharing: the buffer's size changes with every cell.
  Buffer text = std::move(chunk.text);
  writer_->write(text, {chunk.rows, std::get<Texts>(chunk.raw.view().cells), views(chunk.cells),
                        views(chunk.added)});
  chunk.text = std::move(text);

  std::unique_lock lock{mutex_};
  chunk.is_formatted = true;
  if (unwritten_.front() != &chunk) return;
  for (; !unwritten_.empty() && unwritten_.front()->is_formatted; unwritten_.pop_front()) {
    const std::string_view ready = unwritten_.front()->text.view();
    lock.unlock();
    write_to_file(ready);
    lock.lock();
  }
}

void OrderedWriter::retire_first() {
  Chunk& chunk = *chunks_.front();
  chunk.task.wait();
  written_ += chunk.text.size();
  copied_bytes_ -= chunk.copied_bytes;
  // Reuse the chunk, unless very long rows have inflated its buffer.
  if (chunk.text.size() <= kMaxCopiedBytes / 8) spare_.push_back(std::move(chunks_.front()));
  chunks_.pop_front();
}

void OrderedWriter::write_to_file(std::string_view text) {
  constexpr std::size_t kWritebackBytes = std::size_t{4} << 20;
  file_->write(text);
  cached_bytes_ += text.size();
  if (!is_durable_ || cached_bytes_ < kWritebackBytes) return;
  cached_bytes_ = 0;
  file_->start_writeback();
}

void OrderedWriter::write_buffered() {
  write_to_file(text_.view());
  written_ += text_.size();
  text_.clear();
}

}  // namespace stillwell::detail
