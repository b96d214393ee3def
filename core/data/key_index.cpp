#include "stillwell/core/key_index.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <random>
#include <utility>

#include "core/data/checksum.hpp"

namespace stillwell::detail {
namespace {

// A code's last byte is a tag. A tag of up to 15 is the length of the inline text in the other
// bytes. For an integer, `low` is its value. For a long text, `low` is its hash, and the rest of
// `high` is its offset in `long_keys_`.
constexpr std::size_t kLongestInline = 15;
constexpr unsigned kKindShift = 56;
constexpr std::uint64_t kInteger = std::uint64_t{0x40} << kKindShift;
constexpr std::uint64_t kFree = std::uint64_t{0x20} << kKindShift;
constexpr std::uint64_t kLong = std::uint64_t{0x80} << kKindShift;

using LengthPrefix = std::uint32_t;

constexpr std::size_t kMostKeys = (std::size_t{1} << 31) - 1;
/// Up to this many entries, a table and its keys stay in the cache.
constexpr std::size_t kSmallTable = std::size_t{1} << 16;
/// Keys added together: enough to keep the memory system busy, and few enough for L1.
constexpr std::size_t kGroup = 128;

template <class T>
std::uint64_t load(const char* bytes) {
  T word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

/// The integer that is written exactly as `text`, if there is one.
std::optional<std::int64_t> as_integer(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  if (digits.empty() || (digits.front() == '0' && text.size() > 1)) return std::nullopt;
  constexpr std::size_t kNeverOverflows = 18;
  std::int64_t value = 0;
  if (digits.size() <= kNeverOverflows) {
    for (const char digit : digits) {
      if (digit < '0' || digit > '9') return std::nullopt;
      value = (10 * value) + (digit - '0');
    }
    return digits.size() < text.size() ? -value : value;
  }
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (stop != end || error != std::errc{}) return std::nullopt;
  return value;
}

std::string_view long_form(std::string_view key) { return key; }
std::string_view long_form(std::int64_t /*key*/) { return {}; }

/// A random seed that prevents deliberate hash collisions. Slots and results do not depend on it.
std::uint64_t process_seed() {
  static const std::uint64_t seed = [] {
    std::random_device device;
    return (std::uint64_t{device()} << 32) | device();
  }();
  return seed;
}

}  // namespace

KeyIndex::KeyIndex() : table_(std::size_t{1} << kFirstBits), seed_(process_seed()) {}

inline KeyIndex::Code KeyIndex::encode(std::int64_t key) {
  return {static_cast<std::uint64_t>(key), kInteger};
}

[[gnu::always_inline]] inline KeyIndex::Code KeyIndex::encode(std::string_view key) {
  const std::size_t size = key.size();
  if (size == 0) return {0, 0};
  if (key.front() <= '9' && key.front() >= '-') {
    if (const auto integer = as_integer(key)) return encode(*integer);
  }
  if (size > kLongestInline) return {hash_bytes(key, process_seed()), kLong};

  // Two overlapping loads cover the text without reading past it.
  const char* const p = key.data();
  Code code{0, std::uint64_t{size} << kKindShift};
  if (size >= 8) {
    code.low = load<std::uint64_t>(p);
    code.high |= (load<std::uint64_t>(p + size - 8) >> 8) >> (8 * (kLongestInline - size));
  } else if (size >= 4) {
    code.low = load<std::uint32_t>(p) | (load<std::uint32_t>(p + size - 4) << (8 * (size - 4)));
  } else {
    code.low = load<std::uint8_t>(p) | (load<std::uint8_t>(p + (size / 2)) << (8 * (size / 2))) |
               (load<std::uint8_t>(p + size - 1) << (8 * (size - 1)));
  }
  return code;
}

inline bool KeyIndex::is_small_integer(Code code) {
  return code.high == kInteger && code.low >> 32 == 0;
}

inline std::uint32_t KeyIndex::hash(Code code) const {
  if (is_small_integer(code)) {  // Each step can be inverted, so no two have the same hash.
    const std::uint32_t mixed = static_cast<std::uint32_t>(code.low ^ seed_) * 0x9E3779B1U;
    return (mixed ^ (mixed >> 15)) * 0x85EBCA6BU;
  }
  __extension__ using Wide = unsigned __int128;
  constexpr std::uint64_t kGolden = 0x9E3779B97F4A7C15;
  const Wide product = Wide{code.low ^ seed_} * (code.high ^ kGolden);
  const auto folded = static_cast<std::uint64_t>(product ^ (product >> 64));
  return static_cast<std::uint32_t>((folded * kGolden) >> 32);
}

std::string_view KeyIndex::long_text(Code stored) const {
  const char* const at = long_keys_.data() + (stored.high ^ kLong);
  return {at + sizeof(LengthPrefix), load<LengthPrefix>(at)};
}

inline bool KeyIndex::matches(Entry entry, Code code, std::string_view key) const {
  if (is_small_integer(code)) return entry.is_small_integer();
  if (entry.is_empty()) return false;
  const Code stored = codes_[entry.slot()];
  if (stored.low != code.low) return false;
  if (code.high != kLong) return stored.high == code.high;
  return stored.high >= kLong && long_text(stored) == key;
}

/// The key's entry, or the empty one where it would go.
inline std::size_t KeyIndex::probe(Code code, std::string_view key) const {
  const std::uint32_t wanted = hash(code);
  for (std::size_t at = wanted >> shift_;; at = (at + 1) & (table_.size() - 1)) {
    const Entry entry = table_[at];
    if (entry.is_empty() || (entry.hash == wanted && matches(entry, code, key))) return at;
  }
}

[[gnu::noinline]] Slot KeyIndex::intern(Code code, std::string_view key) {
  Entry& entry = table_[probe(code, key)];
  if (!entry.is_empty()) return entry.slot();
  if (keys() == kMostKeys) throw UsageError("there are 2^31 keys or more");

  Code stored = code;
  if (code.high == kLong) store_long_key(stored, key);
  const Slot slot = free_.empty() ? static_cast<Slot>(size()) : free_.back();
  if (free_.empty()) {
    make_room(codes_, size() + 1);
    codes_.push_back(stored);
  } else {
    codes_[slot] = stored;
    free_.pop_back();
  }
  entry = {hash(code), is_small_integer(code) ? slot : slot | kOtherKey};
  if (created_ != nullptr) created_->push_back(slot);

  // A small table is kept sparse: there a mispredicted second probe costs more than the memory.
  if (table_.size() < kSmallTable ? 16 * size() > table_.size() : 3 * size() > 2 * table_.size()) {
    grow();
  }
  return slot;
}

void KeyIndex::store_long_key(Code& code, std::string_view key) {
  if (!std::in_range<LengthPrefix>(key.size())) throw UsageError("a key is 4 GiB or longer");
  const auto length = static_cast<LengthPrefix>(key.size());
  const std::size_t at = long_keys_.size();
  make_room(long_keys_, at + sizeof length + length);
  long_keys_.resize(at + sizeof length + length);
  std::memcpy(&long_keys_[at], &length, sizeof length);
  key.copy(&long_keys_[at + sizeof length], length);
  code.high = kLong | at;
}

bool KeyIndex::is_used(Slot slot) const { return codes_[slot].high != kFree; }

void KeyIndex::erase(Slot slot) {
  Digits digits{};
  const std::string_view key = text(slot, digits);
  const std::size_t mask = table_.size() - 1;
  // Backward-shift deletion: a later entry fills the hole unless its home index is after the hole.
  std::size_t hole = probe(encode(key), key);
  for (std::size_t at = (hole + 1) & mask; !table_[at].is_empty(); at = (at + 1) & mask) {
    if (((at - (table_[at].hash >> shift_)) & mask) < ((at - hole) & mask)) continue;
    table_[hole] = table_[at];
    hole = at;
  }
  table_[hole] = {};
  if (codes_[slot].high >= kLong) erased_bytes_ += sizeof(LengthPrefix) + key.size();
  codes_[slot] = {0, kFree};
  free_.push_back(slot);
  if (2 * erased_bytes_ > long_keys_.size() + size()) compact();
}

void KeyIndex::compact() {
  KeyIndex old;
  old.long_keys_ = std::exchange(long_keys_, {});
  for (Code& code : codes_) {
    if (code.high >= kLong) store_long_key(code, old.long_text(code));
  }
  erased_bytes_ = 0;
}

// Entries are in hash order, except those that wrapped around to the front. So the new table fills
// from the front while the old one is released, and the two are never both fully resident.
void KeyIndex::grow() {
  constexpr std::size_t kPiece = std::size_t{1} << 18;
  const std::size_t size = 2 * table_.size();
  LargeVector<Entry> table;
  table.reserve(size);
  --shift_;
  const auto place = [&](Entry entry) {
    for (std::size_t at = entry.hash >> shift_;; at = (at + 1) & (size - 1)) {
      if (at >= table.size()) table.resize(std::min(size, at + kPiece));
      if (!table[at].is_empty()) continue;
      table[at] = entry;
      return;
    }
  };
  const std::vector<Entry> front{table_.begin(), std::ranges::find_if(table_, &Entry::is_empty)};
  for (std::size_t i = front.size(); i < table_.size(); ++i) {
    if (i % kPiece == 0) discard_large(table_.data(), i * sizeof(Entry));
    if (!table_[i].is_empty()) place(table_[i]);
  }
  std::ranges::for_each(front, place);
  table.resize(size);
  table_ = std::move(table);
}

template <class Key>
bool KeyIndex::find_many(std::span<const Key> keys, Slot* slots) const {
  if (table_.size() > kSmallTable) return find_prefetched(keys, slots);
  bool has_all = true;
  const Entry* const table = table_.data();
  const unsigned shift = shift_;
  for (const Key key : keys) {
    const Code code = encode(key);
    const std::uint32_t wanted = hash(code);
    const Entry entry = table[wanted >> shift];
    Slot slot = entry.tagged_slot & ~kOtherKey;
    if (entry.hash != wanted || !matches(entry, code, long_form(key))) [[unlikely]] {
      slot = table[probe(code, long_form(key))].slot();
      has_all &= slot != kAbsent;
    }
    *slots++ = slot;
  }
  return has_all;
}

// A key takes up to three steps, `kAhead` keys apart. Each starts the load that the next one needs.
template <class Key>
bool KeyIndex::find_prefetched(std::span<const Key> keys, Slot* slots) const {
  constexpr std::size_t kAhead = 32;
  constexpr std::size_t kInFlight = 4 * kAhead;
  bool has_all = true;
  std::array<Code, kInFlight> codes;
  std::array<std::uint32_t, kInFlight> hashes;
  const Entry* const table = table_.data();
  const std::size_t mask = table_.size() - 1;
  const unsigned shift = shift_;
  for (std::size_t step = 0; step < keys.size() + (2 * kAhead); ++step) {
    if (step < keys.size()) {
      const Code code = codes[step % kInFlight] = encode(keys[step]);
      const std::uint32_t wanted = hashes[step % kInFlight] = hash(code);
      __builtin_prefetch(table + (wanted >> shift));
      __builtin_prefetch(table + (wanted >> shift) + 2);
    }
    if (const std::size_t i = step - kAhead; i < keys.size()) {
      const std::uint32_t wanted = hashes[i % kInFlight];
      std::size_t at = wanted >> shift;
      while (table[at].hash != wanted && !table[at].is_empty()) at = (at + 1) & mask;
      const Entry entry = table[at];
      slots[i] = entry.tagged_slot;
      if (!entry.is_small_integer() && !entry.is_empty()) __builtin_prefetch(&codes_[entry.slot()]);
    }
    if (const std::size_t i = step - (2 * kAhead); i < keys.size()) {
      Entry entry{0, slots[i]};
      const Code code = codes[i % kInFlight];
      if (!entry.is_empty() && !matches(entry, code, long_form(keys[i]))) [[unlikely]] {
        entry = table[probe(code, long_form(keys[i]))];
      }
      slots[i] = entry.slot();
      has_all &= !entry.is_empty();
    }
  }
  return has_all;
}

template <class Key>
void KeyIndex::intern_many(std::span<const Key> keys, Slot* slots) {
  std::array<std::size_t, kGroup> rows;
  std::array<Code, kGroup> codes;
  for (std::size_t next = 0; next < keys.size();) {
    std::size_t count = 0;
    for (; next < keys.size() && count < kGroup; ++next) {
      rows[count] = next;
      count += slots[next] == kAbsent ? 1 : 0;
    }
    for (std::size_t i = 0; i < count; ++i) {
      codes[i] = encode(keys[rows[i]]);
      __builtin_prefetch(&table_[hash(codes[i]) >> shift_], 1);
    }
    for (std::size_t i = 0; i < count; ++i) {
      slots[rows[i]] = intern(codes[i], long_form(keys[rows[i]]));
    }
  }
}

Slot KeyIndex::intern(std::string_view key) { return intern(encode(key), key); }
Slot KeyIndex::intern(std::int64_t key) { return intern(encode(key), {}); }

bool KeyIndex::find(std::span<const std::string_view> keys, Slot* slots) const {
  return find_many(keys, slots);
}

bool KeyIndex::find(std::span<const std::int64_t> keys, Slot* slots) const {
  return find_many(keys, slots);
}

void KeyIndex::intern_absent(std::span<const std::string_view> keys, Slot* slots) {
  intern_many(keys, slots);
}

void KeyIndex::intern_absent(std::span<const std::int64_t> keys, Slot* slots) {
  intern_many(keys, slots);
}

std::optional<Slot> KeyIndex::find(std::string_view key) const {
  const Slot slot = table_[probe(encode(key), key)].slot();
  if (slot == kAbsent) return std::nullopt;
  return slot;
}

std::size_t KeyIndex::memory(Slot slot) const {
  // The table is 1/3 to 2/3 full, and erased texts are freed once they are half of all text.
  const Code code = codes_[slot];
  return sizeof code + (3 * sizeof(Entry)) +
         (code.high >= kLong ? 2 * (sizeof(LengthPrefix) + long_text(code).size()) : 0);
}

std::string_view KeyIndex::text(Slot slot, Digits& digits) const {
  const Code& code = codes_[slot];
  if (code.high >= kLong) return long_text(code);
  if (code.high != kInteger) return {reinterpret_cast<const char*>(&code), code.high >> kKindShift};
  const auto value = static_cast<std::int64_t>(code.low);
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

}  // namespace stillwell::detail
