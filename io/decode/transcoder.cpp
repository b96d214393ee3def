#include "io/decode/transcoder.hpp"

#include <algorithm>
#include <utility>

#include "io/decode/converters.hpp"

namespace stillwell::detail {

struct Transcoder::Step {
  ConverterChoice (*choose)(std::string_view first, bool ended);
  ConverterChoice converter{};
  /// Output of the previous step, and how many bytes of it have been consumed.
  std::string buffered{};
  std::size_t used = 0;
  bool ended = false;

  [[nodiscard]] std::string_view rest() const { return std::string_view{buffered}.substr(used); }

  /// Converts buffered input. Returns the bytes written, or nullopt if no progress was made.
  std::optional<std::size_t> convert_buffered(std::span<char> into, bool is_last) {
    if (!converter) converter = choose(buffered, is_last);
    if (!converter) return std::nullopt;
    std::string_view left = rest();
    std::size_t written = 0;
    if (*converter) {
      written = (*converter)->convert(left, into);
    } else {
      written = left.copy(into.data(), into.size());
      left.remove_prefix(written);
    }
    const bool made_progress = written > 0 || left.size() < rest().size();
    used = buffered.size() - left.size();
    return made_progress ? std::optional{written} : std::nullopt;
  }
};

Transcoder::Transcoder(const File& file, std::string encoding)
    : file_(&file), encoding_(std::move(encoding)) {
  rewind();
}

Transcoder::~Transcoder() = default;

void Transcoder::rewind() {
  jump(0);
  for (const auto choose : {choose_decompressor, choose_recoder, choose_line_ends}) {
    steps_.push_back({choose});
  }
  if (!encoding_.empty()) steps_[1].converter = recoder(encoding_);
}

void Transcoder::jump(std::uint64_t offset) {
  if (offset != offset_) file_->seek(offset);
  offset_ = offset;
  file_ended_ = false;
  steps_.clear();
}

std::size_t Transcoder::read(std::span<char> into, const ReadMode& mode) {
  return read_through(steps_.size(), into, mode);
}

bool Transcoder::ended() const { return has_ended(steps_.size()); }

bool Transcoder::has_ended(std::size_t steps) const {
  return steps == 0 ? file_ended_ : steps_[steps - 1].ended;
}

bool Transcoder::is_transcoded() const {
  return std::ranges::any_of(steps_, [](const Step& it) { return it.converter && *it.converter; });
}

bool Transcoder::is_detecting_format() const {
  return std::ranges::any_of(steps_,
                             [](const Step& it) { return !it.converter && !it.buffered.empty(); });
}

std::size_t Transcoder::read_through(std::size_t steps, std::span<char> into,
                                     const ReadMode& mode) {
  constexpr std::size_t kBlock = std::size_t{64} << 10;
  if (steps == 0) {
    if (mode.timeout && !file_->wait_for_input(*mode.timeout)) return 0;
    const std::size_t count = file_->read(into);
    offset_ += count;
    file_ended_ = count == 0 && !mode.growing;
    return count;
  }
  Step& step = steps_[steps - 1];
  if (step.converter && !*step.converter && step.rest().empty()) {
    const std::size_t count = read_through(steps - 1, into, mode);
    step.ended = has_ended(steps - 1);
    return count;
  }
  while (true) {
    if (const auto written = step.convert_buffered(into, has_ended(steps - 1))) {
      if (*written > 0) return *written;
      continue;
    }
    if (has_ended(steps - 1)) {
      if (step.converter && *step.converter) (*step.converter)->finish(step.rest());
      step.ended = true;
      return 0;
    }
    step.buffered.erase(0, std::exchange(step.used, 0));
    std::string block(kBlock, '\0');
    const std::size_t count = read_through(steps - 1, block, mode);
    step.buffered.append(block, 0, count);
    if (count == 0 && !has_ended(steps - 1)) return 0;
  }
}

}  // namespace stillwell::detail
