#include "io/decode/converters.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <new>

#include <fmt/format.h>
#include <iconv.h>
#include <zlib.h>
#include <zstd.h>

#include "state/format/escapes.hpp"
#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/io/files.hpp"

namespace stillwell::detail {
namespace {

using namespace std::string_view_literals;

class Gunzip final : public Converter {
 public:
  Gunzip() {
    constexpr int kGzipOnly = 16;
    if (inflateInit2(&stream_, kGzipOnly + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  ~Gunzip() override { inflateEnd(&stream_); }

  std::size_t convert(std::string_view& in, std::span<char> out) override {
    if (status_ == Z_STREAM_END) {  // Padding or another member may follow.
      in.remove_prefix(std::min(in.find_first_not_of('\0'), in.size()));
      if (in.empty()) return 0;
      inflateReset(&stream_);
    }
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(in.data()));
    stream_.avail_in = static_cast<uInt>(in.size());
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = static_cast<uInt>(out.size());
    status_ = inflate(&stream_, Z_NO_FLUSH);
    in.remove_prefix(in.size() - stream_.avail_in);
    const std::size_t written = out.size() - stream_.avail_out;
    if (written > 0 || status_ == Z_OK || status_ == Z_STREAM_END || status_ == Z_BUF_ERROR) {
      return written;
    }
    throw InputError(
        fmt::format("its gzip data is damaged: {}", stream_.msg != nullptr ? stream_.msg : "?"));
  }

  void finish(std::string_view /*rest*/) const override {
    if (status_ != Z_STREAM_END) throw InputError("its gzip data is cut short");
  }

 private:
  z_stream stream_{};
  int status_ = Z_OK;
};

class Unzstd final : public Converter {
 public:
  Unzstd() {
    if (!stream_) throw std::bad_alloc();
  }

  std::size_t convert(std::string_view& in, std::span<char> out) override {
    // zstd fails after many calls without progress, so do not call it while waiting for input.
    if (in.empty() && (wanted_ == 0 || is_drained_)) return 0;
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    wanted_ = ZSTD_decompressStream(stream_.get(), &to, &from);
    if (ZSTD_isError(wanted_) != 0) {
      throw InputError(fmt::format("its zstd data cannot be read: {}", ZSTD_getErrorName(wanted_)));
    }
    in.remove_prefix(from.pos);
    is_drained_ = to.pos < to.size;
    return to.pos;
  }

  void finish(std::string_view /*rest*/) const override {
    if (wanted_ != 0) throw InputError("its zstd data is cut short");
  }

 private:
  std::unique_ptr<ZSTD_DStream, decltype(&ZSTD_freeDStream)> stream_{ZSTD_createDStream(),
                                                                     ZSTD_freeDStream};
  std::size_t wanted_ = 1;
  bool is_drained_ = true;
};

class Recoder final : public Converter {
 public:
  explicit Recoder(std::string encoding)
      : encoding_(std::move(encoding)), handle_(iconv_open("UTF-8", encoding_.c_str())) {
    if (reinterpret_cast<std::intptr_t>(handle_) != -1) return;
    throw UsageError(
        fmt::format("unknown encoding {}; `iconv --list` has the names", quote(encoding_)));
  }
  ~Recoder() override { iconv_close(handle_); }

  std::size_t convert(std::string_view& in, std::span<char> out) override {
    if (in.empty()) return 0;
    char* from = const_cast<char*>(in.data());
    char* to = out.data();
    std::size_t left = in.size();
    std::size_t room = out.size();
    const bool is_bad = iconv(handle_, &from, &left, &to, &room) == SIZE_MAX && errno == EILSEQ;
    in.remove_prefix(in.size() - left);
    if (is_bad && room == out.size()) finish(in);
    return out.size() - room;
  }

  void finish(std::string_view rest) const override {
    if (rest.empty()) return;
    throw InputError(
        fmt::format("the bytes {} are not valid {}. Give the right --encoding, or remove them",
                    json::to_hex(rest.substr(0, 4)), encoding_));
  }

 private:
  std::string encoding_;
  iconv_t handle_;
};

class CrToLf final : public Converter {
 public:
  std::size_t convert(std::string_view& in, std::span<char> out) override {
    std::size_t written = 0;
    for (; !in.empty() && written < out.size(); in.remove_prefix(1)) {
      const bool follows_return = std::exchange(last_, in.front()) == '\r';
      if (last_ != '\n' || !follows_return) out[written++] = last_ == '\r' ? '\n' : last_;
    }
    return written;
  }

 private:
  char last_ = 0;
};

/// Whether `first` is an incomplete `mark` that more input could complete.
bool is_partial_magic(std::string_view first, std::string_view mark, bool ended) {
  return !ended && first.size() < mark.size() && mark.starts_with(first);
}

}  // namespace

ConverterChoice choose_decompressor(std::string_view first, bool ended) {
  constexpr std::string_view kGzip = "\x1F\x8B";
  constexpr std::array kZstd{"\x28\xB5\x2F\xFD"sv, "\x50\x2A\x4D\x18"sv};
  if (is_partial_magic(first, kGzip, ended)) return std::nullopt;
  if (first.starts_with(kGzip)) return std::make_unique<Gunzip>();
  for (const std::string_view mark : kZstd) {
    if (is_partial_magic(first, mark, ended)) return std::nullopt;
    if (first.starts_with(mark)) return std::make_unique<Unzstd>();
  }
  return nullptr;
}

ConverterChoice choose_recoder(std::string_view first, bool ended) {
  constexpr std::array<std::pair<std::string_view, const char*>, 4> kMarks{
      {{"\xFF\xFE\0\0"sv, "UTF-32LE"},
       {"\0\0\xFE\xFF"sv, "UTF-32BE"},
       {"\xFF\xFE"sv, "UTF-16LE"},
       {"\xFE\xFF"sv, "UTF-16BE"}}};
  for (const auto& [mark, encoding] : kMarks) {
    if (is_partial_magic(first, mark, ended)) return std::nullopt;
    if (first.starts_with(mark)) return recoder(encoding);
  }
  return nullptr;
}

ConverterChoice choose_line_ends(std::string_view first, bool ended) {
  const std::size_t end = first.find_first_of("\r\n");
  if (end == std::string_view::npos) {
    return ended || first.size() > kMaxRowBytes ? ConverterChoice{nullptr} : std::nullopt;
  }
  if (first[end] == '\n' || first.substr(end).starts_with("\r\n")) return nullptr;
  if (end + 1 == first.size() && !ended) return std::nullopt;
  return std::make_unique<CrToLf>();
}

std::unique_ptr<Converter> recoder(const std::string& encoding) {
  return std::make_unique<Recoder>(encoding);
}

}  // namespace stillwell::detail
