#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "core/data/checksum.hpp"
#include "stillwell/core/buffer.hpp"

namespace stillwell::detail {

/// A fixed-size Bloom filter that keeps each key's bits in one word. The false-positive rate is
/// about 1 in 1,000 at 24 bits per key, and 1 in 30 at 8 bits per key.
class BloomFilter {
 public:
  explicit BloomFilter(std::size_t bytes) : words_(std::max<std::size_t>(bytes / 8, 64), 0) {}

  void add(std::string_view key) {
    const auto [word, bits] = place(key);
    words_[word] |= bits;
  }
  [[nodiscard]] bool may_have(std::string_view key) const {
    const auto [word, bits] = place(key);
    return (words_[word] & bits) == bits;
  }

 private:
  [[nodiscard]] std::pair<std::size_t, std::uint64_t> place(std::string_view key) const {
    const std::uint64_t hash = hash_bytes(key, 1);
    std::uint64_t bits = 0;
    for (unsigned shift = 0; shift < 30; shift += 6) {
      bits |= std::uint64_t{1} << (hash >> shift & 63);
    }
    return {((hash >> 32) * words_.size()) >> 32, bits};
  }

  LargeVector<std::uint64_t> words_;
};

}  // namespace stillwell::detail
