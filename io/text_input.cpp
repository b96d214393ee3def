#include "io/text_input.hpp"

#include <algorithm>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>

#include "stillwell/io/files.hpp"

namespace stillwell::detail {
namespace {

constexpr std::string_view kMark = "\xEF\xBB\xBF";

}  // namespace

TextInput::TextInput(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? File{STDIN_FILENO, name_} : File{path, O_RDONLY}),
      replayable_(path != "-" && file_.status().regular),
      head_(replayable_ ? file_.read_at(0, kFingerprintBytes) : "") {}

void TextInput::skip_mark() {
  if (place_.offset == 0 && pending().starts_with(kMark)) consume(kMark.size(), 0);
}

bool TextInput::skip_blank_lines() {
  skip_mark();
  if (place_.offset == 0 && !ended_ && kMark.starts_with(pending())) return false;
  Pending after = rest();
  std::int64_t lines = 0;
  const bool found = after.skip_blank_lines(lines);
  consume(pending().size() - after.text.size(), lines);
  return found;
}

void TextInput::check_row_length() const {
  if (pending().size() > kMaxRowBytes) {
    fail(fmt::format("the row is longer than {} MiB", kMaxRowBytes >> 20));
  }
}

bool TextInput::fill(std::chrono::milliseconds patience) {
  check_row_length();
  return read_block(patience, 0);
}

bool TextInput::read_block(std::chrono::milliseconds patience, std::size_t behind) {
  constexpr std::size_t kBlock = std::size_t{256} << 10;
  if (cut_ || (!replayable_ && !file_.wait_for_input(patience))) return false;
  const std::size_t spent = start_ - std::min<std::size_t>(start_, behind + kFingerprintBytes);
  // Dropping bytes moves all the others, so it waits until those are few by comparison.
  if (spent >= 2 * (buffer_.size() - spent)) {
    buffer_.drop_front(spent);
    start_ -= spent;
  }
  char* const room = buffer_.reserve(kBlock + kPadding);
  std::size_t count = file_.read({room, kBlock});
  // Checked after the read, since a file that is cut just before it may have grown again by then.
  cut_ = !intact();
  if (cut_) count = 0;
  std::fill_n(room + count, kPadding, '\n');

  const std::uint64_t from = place_.offset + pending().size();
  if (replayable_ && from <= head_.size() && head_.size() < from + count) {
    const std::string_view unseen = std::string_view{room, count}.substr(head_.size() - from);
    head_ += unseen.substr(0, kFingerprintBytes - head_.size());
  }
  buffer_.advance(count);
  bytes_read_ += count;
  ended_ = count == 0 && !growing_ && !cut_;
  return count > 0 || ended_;
}

void TextInput::seek(Place place) {
  file_.seek(place.offset);
  start_ = std::min(place.offset, kFingerprintBytes);
  std::string before = file_.read_at(place.offset - start_, start_);
  before.resize(start_);
  buffer_.clear();
  buffer_.append(before);
  place_ = place;
  ended_ = false;
}

Prefix TextInput::prefix(std::uint64_t length) const {
  const std::string_view first = std::string_view{head_}.substr(0, length);
  if (length <= kFingerprintBytes) return Prefix::of(length, first, first);
  const std::size_t end = start_ - (place_.offset - length);
  return Prefix::of(length, first,
                    buffer_.view().substr(end - kFingerprintBytes, kFingerprintBytes));
}

bool TextInput::intact() const {
  if (!replayable_) return true;
  const std::size_t count = std::min<std::size_t>(buffer_.size(), kFingerprintBytes);
  const std::uint64_t end = place_.offset + pending().size();
  return file_.read_at(end - count, count) == buffer_.view().substr(buffer_.size() - count) &&
         file_.read_at(0, head_.size()) == head_;
}

void TextInput::fail(std::string_view reason) const {
  throw InputError(fmt::format("{}, line {}: {}", name_, place_.line, reason));
}

}  // namespace stillwell::detail
