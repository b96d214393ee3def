#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include <parquet/types.h>

#include "stillwell/core/buffer.hpp"

namespace stillwell::detail::columnar {

/// Numbers distinct numbers or strings in order of appearance. Floats are compared by their bits.
template <class T>
class ValueIndex {
  static constexpr bool kIsText = std::is_same_v<T, parquet::ByteArray>;

 public:
  [[gnu::always_inline]] std::uint32_t operator()(const T& value) {
    const Key key = key_of(value);
    std::size_t at = home_of(key);
    for (; slots_[at] != 0; at = next(at)) {
      const std::uint32_t index = slots_[at] - 1;
      if (is_same(index, key, value)) [[likely]] {
        return index;
      }
    }
    return add(at, key, value);
  }

  [[nodiscard]] const std::vector<T>& values() const { return values_; }
  [[nodiscard]] std::size_t bytes() const { return texts_.size() + (values_.size() * sizeof(T)); }

 private:
  /// With its length, this determines a string of up to 16 bytes. A longer one has its hash here.
  struct Key {
    std::uint64_t head = 0;
    std::uint64_t tail = 0;

    bool operator==(const Key&) const = default;
  };

  static std::string_view text_of(const parquet::ByteArray& value) {
    return {reinterpret_cast<const char*>(value.ptr), value.len};
  }

  static Key key_of(const T& value) {
    Key key;
    if constexpr (!kIsText) {
      std::memcpy(&key.head, &value, sizeof value);
    } else if (value.len > sizeof key) {
      key.head = std::hash<std::string_view>{}(text_of(value));
    } else if (value.len >= 4) {
      // Four words that may overlap cover each of these lengths, without a branch on it.
      const auto word = [&](std::size_t at) {
        std::uint32_t bits = 0;
        std::memcpy(&bits, value.ptr + at, sizeof bits);
        return std::uint64_t{bits};
      };
      const std::size_t last = value.len - 4;
      const std::size_t step = std::min<std::size_t>(last, 4);
      key = {word(0) | (word(step) << 32), word(last - step) | (word(last) << 32)};
    } else {
      for (const char c : text_of(value)) key.head = (key.head << 8) | static_cast<std::uint8_t>(c);
    }
    return key;
  }

  [[nodiscard]] std::size_t home_of(Key key) const {
    constexpr std::uint64_t kMixer = 0x9E37'79B9'7F4A'7C15;
    const std::uint64_t mixed = (key.head + std::rotl(key.tail * kMixer, 32)) * kMixer;
    return ((mixed ^ (mixed >> 32)) * kMixer) >> shift_;
  }
  [[nodiscard]] std::size_t next(std::size_t at) const { return (at + 1) & (slots_.size() - 1); }

  [[nodiscard]] bool is_same(std::uint32_t index, Key key, const T& value) const {
    if constexpr (kIsText) {
      return keys_[index] == key && values_[index].len == value.len &&
             (value.len <= sizeof key || text_of(values_[index]) == text_of(value));
    } else {
      return key_of(values_[index]) == key;
    }
  }

  [[gnu::noinline]] std::uint32_t add(std::size_t at, Key key, const T& value) {
    if constexpr (kIsText) {
      keys_.push_back(key);
      values_.emplace_back(value.len > 0 ? texts_.keep(text_of(value)) : std::string_view{""});
    } else {
      values_.push_back(value);
    }
    slots_[at] = static_cast<std::uint32_t>(values_.size());
    // A small table stays sparse, because a collision costs a mispredicted branch.
    if (values_.size() * (slots_.size() < kSparseSlots ? 16 : 4) > slots_.size()) {
      slots_.assign(2 * slots_.size(), 0);
      --shift_;
      for (std::uint32_t count = 0; const T& known : values_) {
        for (at = home_of(key_of(known)); slots_[at] != 0;) at = next(at);
        slots_[at] = ++count;
      }
    }
    return static_cast<std::uint32_t>(values_.size() - 1);
  }

  static constexpr std::size_t kSparseSlots = std::size_t{1} << 17;

  /// Each is an index plus 1, or 0.
  std::vector<std::uint32_t> slots_ = std::vector<std::uint32_t>(256);
  unsigned shift_ = 64 - 8;
  std::vector<T> values_;
  std::vector<Key> keys_;
  Arena texts_;
};

}  // namespace stillwell::detail::columnar
