#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "stillwell/core/any_operator.hpp"
#include "stillwell/core/buffer.hpp"

namespace stillwell::detail {

/// A key given as a text, or as an integer that stands for its decimal text.
template <class T>
concept KeyLike = std::convertible_to<const T&, std::string_view> || std::integral<T>;

/// Maps each key to a slot: 0, 1, 2 and so on, in order of arrival. Erased keys' slots are reused.
///
/// Keys are compared as text, so the integer 7 equals the text `7` but not `007`. Integers and
/// texts of up to 15 bytes are stored inline, and are compared as two words.
class KeyIndex {
 public:
  /// Room for the text of an integer key.
  using Digits = std::array<char, 20>;
  static constexpr Slot kAbsent = ~Slot{0};

  KeyIndex();

  /// Returns the key's slot, and allocates one for a new key.
  Slot intern(std::string_view key);
  Slot intern(std::int64_t key);

  /// Finds a batch of keys, overlapping their cache misses. `slots` has one element per key, which
  /// is `kAbsent` for an unknown key. Returns false if any is. Several threads may call it at once.
  bool find(std::span<const std::string_view> keys, Slot* slots) const;
  bool find(std::span<const std::int64_t> keys, Slot* slots) const;
  /// Interns the keys that `find` has left absent, in order.
  void intern_absent(std::span<const std::string_view> keys, Slot* slots);
  void intern_absent(std::span<const std::int64_t> keys, Slot* slots);

  [[nodiscard]] std::optional<Slot> find(std::string_view key) const;
  void erase(Slot slot);
  /// From now on, adds the slot of each new key to `created`, unless that is null.
  void watch(std::vector<Slot>* created) { created_ = created; }

  /// One more than the highest slot ever allocated.
  [[nodiscard]] std::size_t size() const { return codes_.size(); }
  [[nodiscard]] std::size_t keys() const { return codes_.size() - free_.size(); }
  [[nodiscard]] bool is_used(Slot slot) const;
  /// An approximate upper bound on the bytes that the key uses in this index.
  [[nodiscard]] std::size_t memory(Slot slot) const;

  /// A slot's key. The view is valid until the index or `digits` changes.
  std::string_view text(Slot slot, Digits& digits) const;

 private:
  struct Code {
    std::uint64_t low;
    std::uint64_t high;
  };
  /// A small integer's hash identifies it, so its entry is matched without reading `codes_`. The
  /// top bit of `tagged_slot` is set for every other key.
  struct Entry {
    std::uint32_t hash = 0;
    Slot tagged_slot = kAbsent;

    [[nodiscard]] bool is_empty() const { return tagged_slot == kAbsent; }
    [[nodiscard]] bool is_small_integer() const { return tagged_slot < kOtherKey; }
    [[nodiscard]] Slot slot() const { return is_empty() ? kAbsent : tagged_slot & ~kOtherKey; }
  };
  static constexpr Slot kOtherKey = Slot{1} << 31;
  static constexpr unsigned kFirstBits = 6;

  static Code encode(std::int64_t key);
  static Code encode(std::string_view key);
  [[nodiscard]] std::uint32_t hash(Code code) const;
  static bool is_small_integer(Code code);
  /// Whether an entry that has the key's hash is the key's.
  [[nodiscard]] bool matches(Entry entry, Code code, std::string_view key) const;
  [[nodiscard]] std::string_view long_text(Code stored) const;
  [[nodiscard]] std::size_t probe(Code code, std::string_view key) const;
  Slot intern(Code code, std::string_view key);
  template <class Key>
  bool find_many(std::span<const Key> keys, Slot* slots) const;
  template <class Key>
  bool find_prefetched(std::span<const Key> keys, Slot* slots) const;
  template <class Key>
  void intern_many(std::span<const Key> keys, Slot* slots);
  void grow();
  void store_long_key(Code& code, std::string_view key);
  void compact();

  LargeVector<Entry> table_;
  LargeVector<Code> codes_;
  LargeVector<char> long_keys_;
  std::size_t erased_bytes_ = 0;
  std::vector<Slot> free_;
  std::vector<Slot>* created_ = nullptr;
  std::uint64_t seed_;
  /// A hash's top bits are its table index.
  unsigned shift_ = 32 - kFirstBits;
};

}  // namespace stillwell::detail
