#include "io/decode/text_input.hpp"

#include <algorithm>

#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>

#include "stillwell/io/files.hpp"

namespace stillwell::detail {

TextInput::TextInput(const std::string& path, std::string encoding)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? File{STDIN_FILENO, name_} : File{path, O_RDONLY}),
      replayable_(path != "-" && file_.status().regular),
      text_(file_, std::move(encoding)),
      head_(replayable_ ? file_.read_at(0, kFingerprintBytes) : "") {}

std::string TextInput::reopen_line() {
  const std::string_view before = buffer_.view().substr(0, start_);
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  start_ -= line.size();
  place_.offset -= line.size();
  return std::string{line};
}

void TextInput::skip_bom() {
  if (place_.offset == 0 && pending().starts_with(kUtf8Bom)) consume(kUtf8Bom.size(), 0);
}

bool TextInput::skip_blank_lines() {
  skip_bom();
  if (place_.offset == 0 && !ended_ && kUtf8Bom.starts_with(pending())) return false;
  Pending after = rest();
  std::int64_t lines = 0;
  const bool found = after.skip_blank_lines(lines);
  consume(pending().size() - after.text.size(), lines);
  return found;
}

void TextInput::check_row_length() const {
  if (pending().size() > kMaxRowBytes) {
    fail(fmt::format(
        "the row is longer than {} MiB{}", kMaxRowBytes >> 20,
        pending().find('\n') == std::string_view::npos ? "" : "; is a quote never closed?"));
  }
}

bool TextInput::fill(std::chrono::milliseconds timeout) {
  check_row_length();
  const bool has_read = read_block(timeout, 0);
  if (!failure_.empty()) fail(failure_);
  return has_read;
}

bool TextInput::read_block(std::chrono::milliseconds timeout, std::size_t behind) {
  constexpr std::size_t kBlock = std::size_t{256} << 10;
  if (cut_ || !failure_.empty()) return false;
  const std::size_t spent = start_ - std::min<std::size_t>(start_, behind + kFingerprintBytes);
  // Dropping consumed bytes moves the rest, so wait until the rest is small by comparison.
  if (spent >= 2 * (buffer_.size() - spent)) {
    buffer_.drop_front(spent);
    start_ -= spent;
  }
  char* const room = buffer_.reserve(kBlock + kPadding);
  const std::uint64_t seen = text_.offset();
  std::size_t count = 0;
  try {
    count =
        text_.read({room, kBlock}, {replayable_ ? std::nullopt : std::optional{timeout}, growing_});
  } catch (const InputError& error) {
    failure_ = error.what();  // Reported once the preceding rows have been consumed.
  }
  // Check after the read: a file truncated just before the read may already have grown again.
  cut_ = !intact();
  if (cut_) count = 0;
  std::fill_n(room + count, kPadding, '\n');

  const std::uint64_t from = place_.offset + pending().size();
  std::string& head = is_transcoded() ? text_head_ : head_;
  if (replayable_ && from <= head.size() && head.size() < from + count) {
    const std::string_view unseen = std::string_view{room, count}.substr(head.size() - from);
    head += unseen.substr(0, kFingerprintBytes - head.size());
  }
  buffer_.advance(count);
  bytes_read_ += text_.offset() - seen;
  ended_ = count == 0 && text_.ended() && !cut_;
  return count > 0 || ended_;
}

void TextInput::seek(Place place) {
  text_.jump(place.offset);
  start_ = std::min(place.offset, kFingerprintBytes);
  std::string before = file_.read_at(place.offset - start_, start_);
  before.resize(start_);
  buffer_.clear();
  buffer_.append(before);
  place_ = place;
  ended_ = false;
}

void TextInput::replay(Place place) {
  seek({});
  text_.rewind();
  failure_.clear();
  while (place_.offset < place.offset && !ended_ && read_block({}, 0)) {
    consume(std::min<std::uint64_t>(pending().size(), place.offset - place_.offset), 0);
  }
  place_.line = place.line;
}

Prefix TextInput::file_head(std::uint64_t length) const {
  const std::string_view first = std::string_view{head_}.substr(0, length);
  return Prefix::of(first.size(), first, first);
}

Prefix TextInput::prefix(std::uint64_t length) const {
  const std::string_view first =
      std::string_view{is_transcoded() ? text_head_ : head_}.substr(0, length);
  if (length <= kFingerprintBytes) return Prefix::of(length, first, first);
  const std::size_t end = start_ - (place_.offset - length);
  return Prefix::of(length, first,
                    buffer_.view().substr(end - kFingerprintBytes, kFingerprintBytes));
}

bool TextInput::intact() const {
  if (!replayable_) return true;
  if (is_transcoded()) {
    return file_.status().size >= file_bytes_read() && file_.read_at(0, head_.size()) == head_;
  }
  const std::size_t count = std::min<std::size_t>(buffer_.size(), kFingerprintBytes);
  const std::uint64_t end = place_.offset + pending().size();
  return file_.read_at(end - count, count) == buffer_.view().substr(buffer_.size() - count) &&
         file_.read_at(0, head_.size()) == head_;
}

void TextInput::fail(std::string_view reason) const {
  throw InputError(fmt::format("{}, line {}: {}", name_, place_.line, reason));
}

}  // namespace stillwell::detail
