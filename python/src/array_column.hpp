#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "stillwell/core/column.hpp"

namespace stillwell::detail::python {

class ArrayColumn;

inline constexpr std::int64_t kDay = 86'400'000'000'000;

/// A run of cells in another library's memory.
struct Chunk {
  enum class Type : std::uint8_t {
    Float32,
    Float64,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    BoolByte,
    BoolBit,
    Time32,
    Time64,
    /// Offsets of 32 or 64 bits into `buffers[0]`, or Arrow's views into any of `buffers`.
    Text32,
    Text64,
    TextView,
    Null,
  };

  Type type = Type::Null;
  std::size_t length = 0;
  /// Cell i is at `data + (first + i) * stride`, and is null if bit `first + i` of `valid` is 0.
  const char* data = nullptr;
  std::ptrdiff_t stride = 0;
  std::size_t first = 0;
  const std::uint8_t* valid = nullptr;
  /// A null mask with one entry per cell, used instead of `valid`.
  const CellKind* kinds = nullptr;
  const void* const* buffers = nullptr;
  /// The time unit, in nanoseconds.
  std::int64_t unit = 1;
  /// If set, the cells are integer indexes into this dictionary.
  std::shared_ptr<ArrayColumn> dictionary{};
  /// Keeps the memory alive.
  std::shared_ptr<const void> owner{};
};

/// A NumPy or Arrow column, read in parts without the GIL. A part is copied only if it is not
/// already a plain array of the type that the pipeline takes.
class ArrayColumn {
 public:
  /// There is at least one chunk, and all have one type.
  explicit ArrayColumn(std::vector<Chunk> chunks);

  [[nodiscard]] std::size_t size() const { return starts_.back(); }
  /// Valid until the next call.
  Column read(std::size_t begin, std::size_t count);
  [[nodiscard]] bool has_dates() const { return chunks_.front().unit == kDay; }
  /// Whether it has a time that nanoseconds cannot hold.
  [[nodiscard]] bool has_far_times() const;
  /// False if it has an unsigned integer that no int64 holds.
  [[nodiscard]] bool is_representable();

 private:
  template <class T>
  Column read_as(std::vector<T>& cells, std::size_t begin, std::size_t count);
  const Column& whole();

  std::vector<Chunk> chunks_;
  /// The first row of each chunk, followed by the total number of rows.
  std::vector<std::size_t> starts_;
  std::variant<std::vector<double>, std::vector<std::int64_t>, std::vector<Time>, std::vector<Flag>,
               std::vector<std::string_view>>
      cells_;
  std::vector<CellKind> kinds_;
  std::optional<Column> whole_;
};

}  // namespace stillwell::detail::python
