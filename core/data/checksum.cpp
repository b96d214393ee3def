#include "core/data/checksum.hpp"

#include <array>
#include <bit>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "stillwell/core/error.hpp"

namespace stillwell::detail {

constexpr std::size_t kChecksumSize = sizeof(std::uint64_t);

std::uint64_t hash_bytes(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::string checksum(std::string_view name, std::string_view bytes) {
  const auto sum =
      std::bit_cast<std::array<char, kChecksumSize>>(hash_bytes(bytes, hash_bytes(name)));
  return {sum.data(), sum.size()};
}

std::string_view verified(std::string_view name, std::string_view sealed) {
  if (sealed.size() >= kChecksumSize) {
    const std::string_view bytes = sealed.substr(0, sealed.size() - kChecksumSize);
    if (sealed.ends_with(checksum(name, bytes))) return bytes;
  }
  throw StoreError("the bytes are damaged: their checksum does not match");
}

}  // namespace stillwell::detail
