#include <array>
#include <bit>
#include <cstring>

#include "bindings.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::python {
namespace {

using Type = Chunk::Type;

/// Cells that have to be turned into UTF-8 first.
class OwnedText {
 public:
  explicit OwnedText(std::size_t rows) {
    offsets_.reserve(rows + 1);
    offsets_.push_back(0);
    kinds_.reserve(rows);
  }

  void end_cell(CellKind kind) {
    offsets_.push_back(static_cast<std::int64_t>(bytes.size()));
    kinds_.push_back(kind);
  }

  static Chunk finish(const std::shared_ptr<OwnedText>& text) {
    text->start_ = text->bytes.view().data();
    return {.type = Type::Text64,
            .length = text->kinds_.size(),
            .data = reinterpret_cast<const char*>(text->offsets_.data()),
            .stride = sizeof(std::int64_t),
            .kinds = text->kinds_.data(),
            .buffers = &text->start_,
            .owner = text};
  }

  Buffer bytes;

 private:
  LargeVector<std::int64_t> offsets_;
  LargeVector<CellKind> kinds_;
  const void* start_ = nullptr;
};

void append_str(Buffer& out, py::handle text) {
  Py_ssize_t size = 0;
  const char* const bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) throw py::error_already_set();
  out.append(bytes, static_cast<std::size_t>(size));
}

CellKind append_object(Buffer& out, py::handle object, const py::function& describe) {
  if (PyUnicode_Check(object.ptr())) {
    append_str(out, object);
    return CellKind::Plain;
  }
  if (object.is_none()) return CellKind::Null;
  if (PyBool_Check(object.ptr())) {
    out.append(object.ptr() == Py_True ? "true" : "false");
  } else if (PyLong_CheckExact(object.ptr())) {
    append_str(out, py::str(object));
  } else if (PyFloat_Check(object.ptr())) {
    const double x = PyFloat_AS_DOUBLE(object.ptr());
    if (is_missing(x)) return CellKind::Null;
    append_number(out, x);
  } else {
    const py::object described = describe(object);
    if (!PyBytes_Check(described.ptr())) return append_object(out, described, describe);
    out.append(described.cast<std::string_view>());
  }
  return CellKind::Literal;
}

/// NumPy pads its fixed-width strings with zeros.
void append_ucs4(Buffer& out, const char* cell, std::size_t width) {
  const auto point = [cell](std::size_t i) {
    std::uint32_t code = 0;
    std::memcpy(&code, cell + (4 * i), sizeof code);
    return code;
  };
  while (width > 0 && point(width - 1) == 0) --width;
  char* const start = out.reserve(4 * width);
  char* at = start;
  for (std::size_t i = 0; i < width; ++i) {
    const std::uint32_t code = point(i);
    if (code < 0x80) {
      *at++ = static_cast<char>(code);
      continue;
    }
    unsigned more = 1U + (code >= 0x800 ? 1U : 0U) + (code >= 0x10000 ? 1U : 0U);
    *at++ = static_cast<char>((0xFF80U >> more) | (code >> (6 * more)));
    while (more-- > 0) *at++ = static_cast<char>(0x80U | ((code >> (6 * more)) & 0x3FU));
  }
  out.advance(static_cast<std::size_t>(at - start));
}

Chunk as_text(const py::array& array, const py::function& describe) {
  const auto text = std::make_shared<OwnedText>(array.size());
  const bool objects = array.dtype().kind() == 'O';
  const auto width = static_cast<std::size_t>(array.itemsize() / 4);
  const char* cell = static_cast<const char*>(array.data());
  for (py::ssize_t i = 0, rows = array.size(), stride = array.strides(0); i < rows;
       ++i, cell += stride) {
    if (objects) {
      PyObject* object = nullptr;
      std::memcpy(static_cast<void*>(&object), cell, sizeof(void*));
      text->end_cell(append_object(text->bytes, object != nullptr ? object : Py_None, describe));
    } else {
      append_ucs4(text->bytes, cell, width);
      text->end_cell(CellKind::Plain);
    }
  }
  return OwnedText::finish(text);
}

std::optional<Type> fixed_type(char kind, std::size_t size) {
  constexpr std::array kSigned{Type::Int8, Type::Int16, Type::Int32, Type::Int64};
  constexpr std::array kUnsigned{Type::UInt8, Type::UInt16, Type::UInt32, Type::UInt64};
  const auto order = static_cast<std::size_t>(std::countr_zero(size));
  if (kind == 'i') return kSigned.at(order);
  if (kind == 'u') return kUnsigned.at(order);
  if (kind == 'f' && size == 4) return Type::Float32;
  if (kind == 'f' && size == 8) return Type::Float64;
  if (kind == 'b') return Type::BoolByte;
  if (kind == 'M') return Type::Time64;
  return std::nullopt;
}

}  // namespace

std::shared_ptr<ArrayColumn> import_list(const py::list& cells, const py::function& describe) {
  const auto text = std::make_shared<OwnedText>(cells.size());
  for (const py::handle cell : cells) text->end_cell(append_object(text->bytes, cell, describe));
  return std::make_shared<ArrayColumn>(std::vector{OwnedText::finish(text)});
}

std::shared_ptr<ArrayColumn> import_numpy(const py::array& array, const py::function& describe) {
  const py::dtype type = array.dtype();
  if (array.ndim() != 1 || type.byteorder() == '>') return nullptr;
  if (type.kind() == 'O' || type.kind() == 'U') {
    return std::make_shared<ArrayColumn>(std::vector{as_text(array, describe)});
  }
  const auto fixed = fixed_type(type.kind(), static_cast<std::size_t>(type.itemsize()));
  if (!fixed) return nullptr;
  Chunk chunk{.type = *fixed,
              .length = static_cast<std::size_t>(array.size()),
              .data = static_cast<const char*>(array.data()),
              .stride = array.strides(0),
              .owner = std::make_shared<py::array>(array)};
  if (chunk.type == Type::Time64) {
    const py::tuple unit = py::module_::import("numpy").attr("datetime_data")(type);
    const auto length = parse_duration(std::string{py::str("{1}{0}").format(*unit)});
    if (!length) return nullptr;
    chunk.unit = length->count();
  }
  auto column = std::make_shared<ArrayColumn>(std::vector{std::move(chunk)});
  return column->is_representable() ? column : nullptr;
}

}  // namespace stillwell::detail::python
