#include "io/decode/prefix.hpp"

#include <algorithm>

#include <fcntl.h>

#include <fmt/format.h>

#include "core/data/checksum.hpp"
#include "stillwell/core/error.hpp"

namespace stillwell::detail {

Prefix Prefix::of(std::uint64_t length, std::string_view first, std::string_view last) {
  return {length, fmt::format("{:016x}", hash_bytes(std::string{first}.append(last)))};
}

Prefix Prefix::of(const File& file, std::uint64_t length) {
  const std::uint64_t part = std::min(length, kFingerprintBytes);
  return of(length, file.read_at(0, part), file.read_at(length - part, part));
}

bool Prefix::starts(const File& file) const {
  return length == 0 || (file.status().size >= length && of(file, length) == *this);
}

std::optional<File> open_if_exists(const std::string& path) {
  try {
    return File{path, O_RDONLY};
  } catch (const IoError& error) {
    if (error.code() != ENOENT) throw;
    return std::nullopt;
  }
}

bool has_prefix(const std::string& path, const Prefix& prefix) {
  const std::optional<File> file = open_if_exists(path);
  return file && prefix.starts(*file);
}

Prefix prefix_of(const std::string& path, std::uint64_t length) {
  const std::optional<File> file = open_if_exists(path);
  return file ? Prefix::of(*file, std::min(length, file->status().size)) : Prefix{};
}

}  // namespace stillwell::detail
