#include "io/text_input.hpp"

#include <algorithm>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include <fmt/format.h>

#include "stillwell/io/files.hpp"

namespace stillwell::detail {

TextInput::TextInput(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? File{STDIN_FILENO, name_} : File{path, O_RDONLY}),
      replayable_(path != "-" && file_.status().regular) {}

bool TextInput::skip_blank_lines() {
  if (constexpr std::string_view kMark = "\xEF\xBB\xBF"; place_.offset == 0) {
    if (pending().starts_with(kMark)) consume(kMark.size(), 0);
    if (!ended_ && kMark.starts_with(pending())) return false;
  }
  while (true) {
    const std::string_view text = pending();
    const auto* const first =
        std::ranges::find_if(text, [](char c) { return c != ' ' && c != '\r'; });
    if (first == text.end()) return false;
    if (*first != '\n') return true;
    consume(static_cast<std::size_t>(first - text.begin()) + 1, 1);
  }
}

bool TextInput::fill(std::chrono::milliseconds patience) {
  constexpr std::size_t kBlock = std::size_t{256} << 10;
  if (pending().size() > kMaxRowBytes) {
    fail(fmt::format("the row is longer than {} MiB", kMaxRowBytes >> 20));
  }
  if (!replayable_ && !file_.wait_for_input(patience)) return false;
  buffer_.drop_front(std::exchange(start_, 0));
  char* const room = buffer_.reserve(kBlock + kPadding);
  const std::size_t count = file_.read({room, kBlock});
  std::fill_n(room + count, kPadding, '\n');
  buffer_.advance(count);
  bytes_read_ += count;
  ended_ = count == 0;
  return true;
}

void TextInput::seek(Place place) {
  file_.seek(place.offset);
  buffer_.clear();
  start_ = 0;
  place_ = place;
  ended_ = false;
}

void TextInput::fail(std::string_view reason) const {
  throw InputError(fmt::format("{}, line {}: {}", name_, place_.line, reason));
}

}  // namespace stillwell::detail
