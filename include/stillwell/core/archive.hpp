#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include <cereal/cereal.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/chrono.hpp>
#include <cereal/types/deque.hpp>
#include <cereal/types/list.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/unordered_map.hpp>
#include <cereal/types/unordered_set.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>

#include "stillwell/core/buffer.hpp"
#include "stillwell/core/fields.hpp"
#include "stillwell/core/value.hpp"

namespace stillwell {

static_assert(std::endian::native == std::endian::little, "stored numbers are little-endian");

namespace detail {

/// Writes a length in base 128, low digits first.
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
    const std::string_view taken = rest_.substr(0, count);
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
    if (rest_.empty() || static_cast<unsigned char>(rest_.front()) >= 0x80) return take_long();
    return take_as<std::uint8_t>();
  }
  /// A length, and so many bytes.
  std::string_view take_text() { return take(take_length()); }
  std::string_view take_rest() { return take(rest_.size()); }

  /// Throws unless `count` bytes are left.
  void expect(std::uint64_t count) const {
    if (count > rest_.size()) fail(count);
  }
  /// Throws if any bytes are left.
  void expect_end() const;
  [[nodiscard]] bool done() const { return rest_.empty(); }

 private:
  std::uint64_t take_long();
  [[noreturn]] void fail(std::uint64_t count) const;

  std::string_view rest_;
};

}  // namespace detail

/// The cereal archive that states are stored in: fields in order, without names or padding.
class OutputArchive : public cereal::OutputArchive<OutputArchive, cereal::AllowEmptyClassElision> {
 public:
  OutputArchive() : cereal::OutputArchive<OutputArchive, cereal::AllowEmptyClassElision>(this) {}

  detail::Buffer bytes;
};

/// Reads what `OutputArchive` wrote. Each length is checked before anything is allocated for it.
/// Setting up an archive costs more than reading a small state, so reuse it by assigning `bytes`.
class InputArchive : public cereal::InputArchive<InputArchive, cereal::AllowEmptyClassElision> {
 public:
  explicit InputArchive(std::string_view input = {})
      : cereal::InputArchive<InputArchive, cereal::AllowEmptyClassElision>(this), bytes(input) {}

  detail::ByteReader bytes;
};

template <class T>
  requires std::is_arithmetic_v<T>
void save(OutputArchive& archive, const T& value) {
  archive.bytes.append(&value, sizeof value);
}

template <class T>
  requires std::is_arithmetic_v<T>
void load(InputArchive& archive, T& value) {
  const std::string_view bytes = archive.bytes.take(sizeof value);
  if constexpr (std::is_same_v<T, bool>) {
    value = bytes[0] != 0;
  } else {
    std::memcpy(&value, bytes.data(), bytes.size());
  }
}

template <class T>
void save(OutputArchive& archive, const cereal::BinaryData<T>& data) {
  archive.bytes.append(data.data, data.size);
}

template <class T>
void load(InputArchive& archive, cereal::BinaryData<T>& data) {
  const std::string_view bytes = archive.bytes.take(data.size);
  if (!bytes.empty()) std::memcpy(data.data, bytes.data(), bytes.size());
}

template <class T>
void save(OutputArchive& archive, const cereal::SizeTag<T>& tag) {
  detail::append_length(archive.bytes, tag.size);
}

template <class T>
void load(InputArchive& archive, cereal::SizeTag<T>& tag) {
  tag.size = archive.bytes.take_length();
  archive.bytes.expect(tag.size);  // Every element takes at least one byte.
}

template <class Archive, class T>
  requires std::is_same_v<Archive, InputArchive> || std::is_same_v<Archive, OutputArchive>
void serialize(Archive& archive, cereal::NameValuePair<T>& pair) {
  archive(pair.value);
}

namespace detail {

/// A value as bytes, and back. Decoding throws `StoreError` on bytes that encode no value.
std::string encode_value(const Value& value);
Value decode_value(std::string_view bytes);

}  // namespace detail

}  // namespace stillwell

CEREAL_SETUP_ARCHIVE_TRAITS(stillwell::InputArchive, stillwell::OutputArchive)

namespace cereal {

/// Lets every cereal archive, ours or stock, take a struct that has `STILLWELL_FIELDS`.
template <class Archive, stillwell::HasFields T>
void serialize(Archive& archive, T& object) {
  stillwell::detail::for_each_field(
      object, [&](const char* name, auto& field) { archive(make_nvp(name, field)); });
  if constexpr (Archive::is_loading::value && requires { object.rebuild(); }) object.rebuild();
}

}  // namespace cereal
