#include "array_column.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>

#include "stillwell/core/error.hpp"

namespace stillwell::detail::python {
namespace {

using Type = Chunk::Type;

template <class T>
T load(const char* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

bool bit(const void* bits, std::size_t i) {
  return ((static_cast<const std::uint8_t*>(bits)[i / 8] >> (i % 8)) & 1U) != 0;
}

const char* address(const Chunk& chunk, std::size_t i) {
  return chunk.data + (static_cast<std::ptrdiff_t>(chunk.first + i) * chunk.stride);
}

bool is_null(const Chunk& chunk, std::size_t i) {
  return chunk.type == Type::Null || (chunk.valid != nullptr && !bit(chunk.valid, chunk.first + i));
}

/// Fills `out`, computing each element from the address of its cell.
template <class T, class Read>
void fill(const Chunk& chunk, std::size_t begin, std::span<T> out, const Read& read) {
  const char* at = address(chunk, begin);
  const std::ptrdiff_t stride = chunk.stride;
  for (T& cell : out) {
    cell = read(at);
    at += stride;
  }
}

template <class Stored, class T>
void widen(const Chunk& chunk, std::size_t begin, std::span<T> out) {
  fill(chunk, begin, out, [](const char* at) { return static_cast<T>(load<Stored>(at)); });
}

void decode(const Chunk& chunk, std::size_t begin, std::span<double> out) {
  if (chunk.type == Type::Float32) widen<float>(chunk, begin, out);
  if (chunk.type == Type::Float64) widen<double>(chunk, begin, out);
}

void decode(const Chunk& chunk, std::size_t begin, std::span<std::int64_t> out) {
  if (chunk.type == Type::Int8) widen<std::int8_t>(chunk, begin, out);
  if (chunk.type == Type::Int16) widen<std::int16_t>(chunk, begin, out);
  if (chunk.type == Type::Int32) widen<std::int32_t>(chunk, begin, out);
  if (chunk.type == Type::UInt8) widen<std::uint8_t>(chunk, begin, out);
  if (chunk.type == Type::UInt16) widen<std::uint16_t>(chunk, begin, out);
  if (chunk.type == Type::UInt32) widen<std::uint32_t>(chunk, begin, out);
  if (chunk.type == Type::Int64 || chunk.type == Type::UInt64) {
    widen<std::int64_t>(chunk, begin, out);
  }
}

/// A time that nanoseconds cannot hold is missing, as NaT is.
void decode(const Chunk& chunk, std::size_t begin, std::span<Time> out) {
  fill(chunk, begin, out, [&](const char* at) {
    const std::int64_t count =
        chunk.type == Type::Time32 ? load<std::int32_t>(at) : load<std::int64_t>(at);
    std::int64_t nanoseconds = 0;
    return __builtin_mul_overflow(count, chunk.unit, &nanoseconds) ? kNoTime
                                                                   : Time{Duration{nanoseconds}};
  });
}

void decode(const Chunk& chunk, std::size_t begin, std::span<Flag> out) {
  for (std::size_t i = 0; i < out.size(); ++i) {
    out[i] = chunk.type == Type::BoolBit ? bit(chunk.data, chunk.first + begin + i)
                                         : *address(chunk, begin + i) != 0;
  }
}

template <class Offset>
void decode_offsets(const Chunk& chunk, std::size_t begin, std::span<std::string_view> out) {
  const char* const text = static_cast<const char*>(chunk.buffers[0]);
  fill(chunk, begin, out, [text](const char* at) {
    return std::string_view{text + load<Offset>(at), text + load<Offset>(at + sizeof(Offset))};
  });
}

void decode(const Chunk& chunk, std::size_t begin, std::span<std::string_view> out) {
  if (chunk.type == Type::Text32) decode_offsets<std::int32_t>(chunk, begin, out);
  if (chunk.type == Type::Text64) decode_offsets<std::int64_t>(chunk, begin, out);
  if (chunk.type != Type::TextView) return;
  // A view is a length, then up to 12 bytes of text, or else a prefix, a buffer and an offset.
  const auto read = [buffers = chunk.buffers](const char* at) {
    const std::size_t length = load<std::uint32_t>(at);
    if (length <= 12) return std::string_view{at + 4, length};
    const char* const buffer = static_cast<const char*>(buffers[load<std::uint32_t>(at + 8)]);
    return std::string_view{buffer + load<std::uint32_t>(at + 12), length};
  };
  if (chunk.valid == nullptr) {
    fill(chunk, begin, out, read);
    return;
  }
  for (std::size_t i = 0; i < out.size(); ++i) {  // A null's view may point anywhere.
    if (!is_null(chunk, begin + i)) out[i] = read(address(chunk, begin + i));
  }
}

template <class T>
T missing_cell() {
  if constexpr (std::is_same_v<T, double>) return kMissing;
  if constexpr (std::is_same_v<T, Time>) return kNoTime;
  return T{};
}

template <class T>
bool is_plain_array(const Chunk& chunk) {
  const bool same_type = (std::is_same_v<T, double> && chunk.type == Type::Float64) ||
                         (std::is_same_v<T, std::int64_t> && chunk.type == Type::Int64) ||
                         (std::is_same_v<T, Time> && chunk.type == Type::Time64 && chunk.unit == 1);
  return same_type && !chunk.dictionary && chunk.valid == nullptr &&
         std::cmp_equal(chunk.stride, sizeof(T)) &&
         reinterpret_cast<std::uintptr_t>(chunk.data) % alignof(T) == 0;
}

template <class T>
void look_up(const Chunk& chunk, const Column& dictionary, std::size_t begin, std::span<T> out,
             std::span<CellKind> kinds) {
  const auto values = std::get<std::span<const T>>(dictionary.cells);
  std::vector<std::int64_t> indices(out.size());
  decode(chunk, begin, std::span{indices});
  for (std::size_t i = 0; i < out.size(); ++i) {
    if (is_null(chunk, begin + i)) continue;
    const auto index = static_cast<std::size_t>(indices[i]);
    if (index >= values.size()) {
      throw InputError("a categorical column has a code with no category");
    }
    out[i] = values[index];
    kinds[i] = dictionary.kind(index);
  }
}

}  // namespace

ArrayColumn::ArrayColumn(std::vector<Chunk> chunks) : chunks_(std::move(chunks)), starts_{0} {
  for (const Chunk& chunk : chunks_) starts_.push_back(starts_.back() + chunk.length);
  const Chunk& first = chunks_.front();
  const Type type = first.dictionary ? first.dictionary->chunks_.front().type : first.type;
  if (type >= Type::Text32) {
    cells_.emplace<std::vector<std::string_view>>();
  } else if (type >= Type::Time32) {
    cells_.emplace<std::vector<Time>>();
  } else if (type >= Type::BoolByte) {
    cells_.emplace<std::vector<Flag>>();
  } else if (type >= Type::Int8) {
    cells_.emplace<std::vector<std::int64_t>>();
  }
}

bool ArrayColumn::is_representable() {
  return std::ranges::all_of(chunks_, [](const Chunk& chunk) {
    for (std::size_t i = 0; chunk.type == Type::UInt64 && i < chunk.length; ++i) {
      if (load<std::int64_t>(address(chunk, i)) < 0 && !is_null(chunk, i)) return false;
    }
    return !chunk.dictionary || chunk.dictionary->is_representable();
  });
}

bool ArrayColumn::has_far_times() const {
  return std::ranges::any_of(chunks_, [](const Chunk& chunk) {
    for (std::size_t i = 0; chunk.unit > 1 && i < chunk.length; ++i) {
      Time time;
      decode(chunk, i, {&time, 1});
      const bool is_nat = chunk.type == Type::Time64 && load<Time>(address(chunk, i)) == kNoTime;
      if (time == kNoTime && !is_nat && !is_null(chunk, i)) return true;
    }
    return false;
  });
}

const Column& ArrayColumn::whole() {
  if (!whole_) whole_ = read(0, size());
  return *whole_;
}

Column ArrayColumn::read(std::size_t begin, std::size_t count) {
  return std::visit([&](auto& cells) { return read_as(cells, begin, count); }, cells_);
}

template <class T>
Column ArrayColumn::read_as(std::vector<T>& cells, std::size_t begin, std::size_t count) {
  if (count == 0) return {std::span<const T>{}};
  auto index =
      static_cast<std::size_t>(std::ranges::upper_bound(starts_, begin) - starts_.begin() - 1);
  if (const Chunk& chunk = chunks_[index];
      begin + count <= starts_[index + 1] && is_plain_array<T>(chunk)) {
    return {std::span{reinterpret_cast<const T*>(address(chunk, begin - starts_[index])), count}};
  }

  cells.resize(count);
  kinds_.assign(count, CellKind::Plain);
  bool plain = true;
  for (std::size_t done = 0; done < count; ++index) {
    const Chunk& chunk = chunks_[index];
    const std::size_t from = begin + done - starts_[index];
    const std::span<T> out =
        std::span{cells}.subspan(done, std::min(count - done, chunk.length - from));
    const std::span<CellKind> kinds = std::span{kinds_}.subspan(done, out.size());
    done += out.size();
    if (out.empty()) continue;
    plain = plain && !chunk.dictionary && !chunk.kinds && !chunk.valid && chunk.type != Type::Null;
    if (chunk.dictionary) {
      look_up(chunk, chunk.dictionary->whole(), from, out, kinds);
    } else {
      decode(chunk, from, out);
    }
    if (chunk.kinds != nullptr) std::copy_n(chunk.kinds + from, out.size(), kinds.begin());
    for (std::size_t i = 0; (chunk.valid != nullptr || chunk.type == Type::Null) && i < out.size();
         ++i) {
      if (!is_null(chunk, from + i)) continue;
      out[i] = missing_cell<T>();
      kinds[i] = CellKind::Null;
    }
  }
  plain = plain || std::ranges::count(kinds_, CellKind::Plain) == std::ssize(kinds_);
  return {std::span<const T>{cells}, plain ? nullptr : kinds_.data()};
}

}  // namespace stillwell::detail::python
