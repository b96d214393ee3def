#include <algorithm>
#include <array>
#include <string_view>

#include "bindings.hpp"

namespace stillwell::detail::python {
namespace {

// The layouts of these three are fixed by Arrow's C data and stream interfaces.

struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  std::int64_t flags;
  std::int64_t n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length;
  std::int64_t null_count;
  std::int64_t offset;
  std::int64_t n_buffers;
  std::int64_t n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

template <class T>
struct Owned : T {
  Owned() : T{} {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (this->release != nullptr) this->release(this);
  }
};

using Type = Chunk::Type;

struct ArrowLayout {
  std::string_view format;
  Type type;
  std::ptrdiff_t stride;
  std::int64_t unit = 1;
};

/// A timestamp's format ends with a time zone, but the values are always in UTC.
constexpr std::array<ArrowLayout, 21> kLayouts{{
    {"f", Type::Float32, 4},
    {"g", Type::Float64, 8},
    {"c", Type::Int8, 1},
    {"s", Type::Int16, 2},
    {"i", Type::Int32, 4},
    {"l", Type::Int64, 8},
    {"C", Type::UInt8, 1},
    {"S", Type::UInt16, 2},
    {"I", Type::UInt32, 4},
    {"L", Type::UInt64, 8},
    {"b", Type::BoolBit, 0},
    {"n", Type::Null, 0},
    {"u", Type::Text32, 4},
    {"U", Type::Text64, 8},
    {"vu", Type::TextView, 16},
    {"tdD", Type::Time32, 4, kDay},
    {"tdm", Type::Time64, 8, 1'000'000},
    {"tss", Type::Time64, 8, 1'000'000'000},
    {"tsm", Type::Time64, 8, 1'000'000},
    {"tsu", Type::Time64, 8, 1'000},
    {"tsn", Type::Time64, 8},
}};

std::optional<Chunk> import_chunk(const ArrowSchema& schema, const ArrowArray& array) {
  const std::string_view format{schema.format};
  const auto* layout =
      std::ranges::find(kLayouts, format.substr(0, format.find(':')), &ArrowLayout::format);
  if (layout == kLayouts.end()) return std::nullopt;
  Chunk chunk{.type = layout->type,
              .length = static_cast<std::size_t>(array.length),
              .stride = layout->stride,
              .first = static_cast<std::size_t>(array.offset),
              .unit = layout->unit};
  if (chunk.type != Type::Null) {
    chunk.valid =
        array.null_count == 0 ? nullptr : static_cast<const std::uint8_t*>(array.buffers[0]);
    chunk.data = static_cast<const char*>(array.buffers[1]);
    chunk.buffers = array.buffers + 2;
  }
  if (schema.dictionary != nullptr) {
    std::optional<Chunk> values = import_chunk(*schema.dictionary, *array.dictionary);
    if (!values || values->dictionary) return std::nullopt;
    chunk.dictionary = std::make_shared<ArrayColumn>(std::vector{std::move(*values)});
  }
  return chunk;
}

}  // namespace

std::shared_ptr<ArrayColumn> import_arrow(const py::capsule& capsule) {
  auto* const stream =
      static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"));
  if (stream == nullptr) throw py::error_already_set();
  const auto check = [&](int code) {
    if (code == 0) return;
    const char* const message = stream->get_last_error(stream);
    throw InputError(std::string{"an Arrow stream failed: "} + (message != nullptr ? message : ""));
  };

  Owned<ArrowSchema> schema;
  check(stream->get_schema(stream, &schema));
  std::vector<Chunk> chunks;
  while (true) {
    const auto array = std::make_shared<Owned<ArrowArray>>();
    check(stream->get_next(stream, array.get()));
    if (array->release == nullptr) break;
    std::optional<Chunk> chunk = import_chunk(schema, *array);
    if (!chunk) return nullptr;
    chunk->owner = array;
    chunks.push_back(std::move(*chunk));
  }
  if (chunks.empty()) chunks.emplace_back();
  auto column = std::make_shared<ArrayColumn>(std::move(chunks));
  return column->is_representable() ? column : nullptr;
}

}  // namespace stillwell::detail::python
