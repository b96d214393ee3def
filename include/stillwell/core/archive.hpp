#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "stillwell/core/buffer.hpp"
#include "stillwell/core/fields.hpp"
#include "stillwell/core/value.hpp"

namespace stillwell::detail {

static_assert(std::endian::native == std::endian::little, "stored numbers are little-endian");

/// Writes a length as an unsigned LEB128 varint.
inline void append_length(Buffer& out, std::uint64_t length) {
  for (; length >= 0x80; length >>= 7) out.append(static_cast<char>(length | 0x80));
  out.append(static_cast<char>(length));
}

inline void append_text_with_length(Buffer& out, std::string_view text) {
  append_length(out, text.size());
  out.append(text);
}

/// Reads from bytes that it does not own. Reading past their end throws `StoreError`.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(std::uint64_t count) {
    expect(count);
    const std::string_view taken{rest_.data(), count};
    rest_.remove_prefix(count);
    return taken;
  }
  template <class T>
  T take_as() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  std::uint64_t take_length() {
    if (rest_.empty() || static_cast<unsigned char>(rest_.front()) >= 0x80) return take_varint();
    return take_as<std::uint8_t>();
  }
  std::string_view take_text() { return take(take_length()); }
  std::string_view take_rest() { return take(rest_.size()); }

  void expect(std::uint64_t count) const {
    if (count > rest_.size()) fail(count);
  }
  void expect_end() const;
  [[nodiscard]] bool done() const { return rest_.empty(); }

 private:
  std::uint64_t take_varint();
  [[noreturn]] void fail(std::uint64_t count) const;

  std::string_view rest_;
};

template <class T>
concept OptionalField = requires(T& field) { field.has_value(), field.emplace(); };
template <class T>
concept PairField = requires(T& field) { field.first, field.second; };
/// Numbers, enums, times and durations are stored as their bytes in memory.
template <class T>
concept PlainField = std::is_arithmetic_v<T> || std::is_enum_v<T> || std::same_as<T, Time> ||
                     std::same_as<T, Duration>;
/// A container whose elements can be copied as one block.
template <class T>
concept PlainArray = requires(T& field) { field.data(); } && PlainField<typename T::value_type> &&
                     !std::same_as<typename T::value_type, bool>;
template <class T>
concept FixedSize = requires { sizeof(std::tuple_size<T>); };
/// Gives access to the container inside a queue, a stack or a priority queue.
template <class T>
struct Adaptor : T {
  static auto container() { return &Adaptor::c; }
};

/// Writes a state as it is stored: its fields in order, without names or padding. docs/format.md
/// has the encoding of each type.
struct OutputArchive {
  template <class T>
  void operator()(const T& field) {
    if constexpr (PlainField<T>) {
      bytes.append(&field, sizeof field);
    } else if constexpr (HasFields<T>) {
      field.with_fields()([&](const auto&... all) { ((*this)(all), ...); });
    } else if constexpr (OptionalField<T>) {
      (*this)(!field.has_value());
      if (field) (*this)(*field);
    } else if constexpr (PairField<T>) {
      (*this)(field.first);
      (*this)(field.second);
    } else if constexpr (requires { typename T::container_type; }) {
      (*this)(field.*Adaptor<T>::container());
    } else {
      if constexpr (!FixedSize<T>) append_length(bytes, field.size());
      if constexpr (PlainArray<T>) {
        bytes.append(field.data(), field.size() * sizeof(*field.data()));
      } else if constexpr (requires { field.begin(); }) {
        for (const typename T::value_type& item : field) (*this)(item);
      } else {
        for (std::size_t i = 0; i < field.size(); ++i) (*this)(field[i]);
      }
    }
  }

  Buffer bytes;
};

/// Reads what `OutputArchive` wrote. Each length is checked before anything is allocated for it.
struct InputArchive {
  explicit InputArchive(std::string_view input = {}) : bytes(input) {}

  template <class T>
  void operator()(T& field) {
    if constexpr (std::same_as<T, bool>) {
      field = bytes.take_as<std::uint8_t>() != 0;
    } else if constexpr (PlainField<T>) {
      field = bytes.take_as<T>();
    } else if constexpr (HasFields<T>) {
      field.with_fields()([&](auto&... all) { ((*this)(all), ...); });
      if constexpr (requires { field.rebuild(); }) field.rebuild();
    } else if constexpr (OptionalField<T>) {
      field.reset();
      if (!read<bool>()) (*this)(field.emplace());
    } else if constexpr (PairField<T>) {
      (*this)(field.first);
      (*this)(field.second);
    } else if constexpr (requires { typename T::container_type; }) {
      (*this)(field.*Adaptor<T>::container());
    } else if constexpr (FixedSize<T>) {
      for (auto& item : field) (*this)(item);
    } else {
      read_container(field);
    }
  }

  template <class T>
  T read() {
    T field{};
    (*this)(field);
    return field;
  }

  /// A container's length. Every element takes at least one byte, which bounds it.
  std::uint64_t read_length() {
    const std::uint64_t length = bytes.take_length();
    bytes.expect(length);
    return length;
  }

  ByteReader bytes;

 private:
  template <class T>
  void read_container(T& field) {
    using Item = typename T::value_type;
    const std::uint64_t size = read_length();
    if constexpr (requires { field.clear(); }) field.clear();
    if constexpr (PlainArray<T>) {
      const std::string_view block = bytes.take(size * sizeof(Item));
      field.resize(size);
      if (size > 0) std::memcpy(static_cast<void*>(field.data()), block.data(), block.size());
    } else if constexpr (requires { typename T::mapped_type; }) {
      using Entry = std::pair<typename T::key_type, typename T::mapped_type>;
      for (std::uint64_t i = 0; i < size; ++i) field.insert(field.end(), read<Entry>());
    } else if constexpr (requires { field.resize(size); }) {
      field.resize(size);
      for (auto&& item : field) {
        if constexpr (std::same_as<Item, bool>) {
          item = read<bool>();
        } else {
          (*this)(item);
        }
      }
    } else if constexpr (requires { field.end(); }) {
      for (std::uint64_t i = 0; i < size; ++i) field.insert(field.end(), read<Item>());
    } else {
      for (Item& item : field.assign(size)) (*this)(item);
    }
  }
};

/// Serialises and deserialises a `Value`. Decoding throws `StoreError` on invalid bytes.
std::string encode_value(const Value& value);
Value decode_value(std::string_view bytes);

}  // namespace stillwell::detail
