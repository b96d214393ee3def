#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "stillwell/core/any_operator.hpp"
#include "stillwell/core/buffer.hpp"

namespace stillwell::detail {

/// Gives each key a slot: 0, 1, 2 and so on, in order of arrival. An erased key's slot is used
/// again.
///
/// A key is its text, so the integer 7 and the text `7` are one key, and `007` is another. Integers
/// and texts of up to 15 bytes are held inline, and are compared as two words.
class KeyIndex {
 public:
  /// Room for the text of an integer key.
  using Digits = std::array<char, 20>;

  KeyIndex();

  /// The key's slot, which is new if the key is.
  Slot intern(std::string_view key);
  Slot intern(std::int64_t key);

  /// The same for many keys, with their cache misses overlapped. `slots` has room for them all.
  void intern(std::span<const std::string_view> keys, Slot* slots);
  void intern(std::span<const std::int64_t> keys, Slot* slots);

  [[nodiscard]] std::optional<Slot> find(std::string_view key) const;
  void erase(Slot slot);
  /// From now on, adds the slot of each new key to `created`, unless that is null.
  void watch(std::vector<Slot>* created) { created_ = created; }

  /// One more than the highest slot that was ever given.
  [[nodiscard]] std::size_t size() const { return codes_.size(); }
  [[nodiscard]] std::size_t keys() const { return codes_.size() - free_.size(); }
  [[nodiscard]] bool is_used(Slot slot) const;
  /// About how many bytes the key takes here, at most.
  [[nodiscard]] std::size_t memory(Slot slot) const;

  /// A slot's key. The view is valid until the index or `digits` changes.
  std::string_view text(Slot slot, Digits& digits) const;

 private:
  struct Code {
    std::uint64_t low;
    std::uint64_t high;
  };
  struct Entry {
    std::uint32_t hash = 0;
    Slot slot = kEmpty;
  };
  static constexpr Slot kEmpty = ~Slot{0};
  static constexpr unsigned kFirstBits = 6;

  static Code encode(std::int64_t key);
  static Code encode(std::string_view key);
  [[nodiscard]] std::uint32_t hash(Code code) const;
  [[nodiscard]] bool matches(Slot slot, Code code, std::string_view key) const;
  [[nodiscard]] std::string_view long_text(Code stored) const;
  [[nodiscard]] std::size_t probe(Code code, std::string_view key) const;
  Slot intern(Code code, std::string_view key);
  template <class Key>
  void intern_many(std::span<const Key> keys, Slot* slots);
  template <class Key>
  void intern_prefetched(std::span<const Key> keys, Slot* slots);
  void grow();
  void keep_long(Code& code, std::string_view key);
  void compact();

  LargeVector<Entry> table_;
  LargeVector<Code> codes_;
  LargeVector<char> long_keys_;
  std::size_t erased_bytes_ = 0;
  std::vector<Slot> free_;
  std::vector<Slot>* created_ = nullptr;
  std::uint64_t seed_;
  /// A hash's top bits are its place in the table.
  unsigned shift_ = 32 - kFirstBits;
};

}  // namespace stillwell::detail
