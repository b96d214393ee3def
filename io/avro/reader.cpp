#include "io/avro/reader.hpp"

#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "io/avro/binary.hpp"
#include "io/avro/logical.hpp"
#include "state/format/escapes.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::avro {
namespace {

class BinaryReader {
 public:
  BinaryReader(Buffer& out, std::string_view bytes)
      : out_(&out), in_(bytes), limit_(out.size() + kLeastRoom + (kRoomPerByte * bytes.size())) {}

  void read_all(const Type& type) try {
    read(type, 0);
    if (!in_.done()) fail("it has " + counted(in_.take_rest().size(), "byte") + " too many");
  } catch (const StoreError&) {
    fail("it is truncated, or has a wrong length");
  }

 private:
  /// The JSON parser's limit.
  static constexpr int kDeepest = 64;
  /// A null takes no bytes, so a few bytes can declare an array of any size.
  static constexpr std::size_t kLeastRoom = std::size_t{1} << 20;
  static constexpr std::size_t kRoomPerByte = 256;

  [[noreturn]] void fail(const std::string& reason) const {
    throw InputError(
        field_ == nullptr ? reason : fmt::format("at the field {}, {}", quote(*field_), reason));
  }

  void read(const Type& type, int depth) {
    if (depth > kDeepest) fail(fmt::format("it is nested more than {} deep", kDeepest));
    if (out_->size() > limit_) fail("it declares far more values than it has bytes");
    switch (type.kind) {
      case Kind::Null:
        out_->append("null");
        break;
      case Kind::Boolean:
        out_->append(index(2, "a boolean", in_.take_as<std::uint8_t>()) == 1 ? "true" : "false");
        break;
      case Kind::Int:
      case Kind::Long:
        read_integer(type);
        break;
      case Kind::Float:
        write_number(in_.take_as<float>());
        break;
      case Kind::Double:
        write_number(in_.take_as<double>());
        break;
      case Kind::Bytes:
        write_bytes(type, take_bytes());
        break;
      case Kind::Fixed:
        write_bytes(type, in_.take(type.size));
        break;
      case Kind::String:
        read_string();
        break;
      case Kind::Enum:
        append_json_string(*out_,
                           type.symbols[index(type.symbols.size(), "an enum", take_long(in_))]);
        break;
      case Kind::Union:
        read_union(type, depth);
        break;
      case Kind::Record:
        read_record(type, depth + 1);
        break;
      case Kind::Array:
      case Kind::Map:
        read_blocks(type, depth + 1);
        break;
    }
  }

  [[nodiscard]] std::size_t index(std::size_t count, std::string_view what,
                                  std::int64_t found) const {
    if (found >= 0 && std::cmp_less(found, count)) return static_cast<std::size_t>(found);
    fail(fmt::format("{} of {} has the index {}", what, counted(count, "choice"), found));
  }

  std::string_view take_bytes() { return in_.take(static_cast<std::uint64_t>(take_long(in_))); }

  void read_integer(const Type& type) {
    const std::int64_t value = take_long(in_);
    if (type.kind == Kind::Int && !std::in_range<std::int32_t>(value)) {
      fail(fmt::format("{} is too large for an int", value));
    }
    const auto text = type.logical == Logical::None ? std::nullopt : format_ticks(type, value);
    if (text) {
      append_json_string(*out_, *text);
    } else {
      const fmt::format_int digits{value};
      out_->append(digits.data(), digits.size());
    }
  }

  void write_number(double x) {
    if (std::isnan(x)) {
      out_->append(kNanJson);
    } else if (std::isinf(x)) {
      out_->append(x > 0 ? "1e999" : "-1e999");
    } else {
      append_number(*out_, x);
    }
  }

  void write_bytes(const Type& type, std::string_view bytes) {
    if (type.logical == Logical::Decimal) {
      if (bytes.size() > kLongestDecimal) fail("a decimal has " + counted(bytes.size(), "byte"));
      out_->append(format_decimal(type, bytes));
      return;
    }
    std::string text;
    for (const char byte : bytes) {
      const auto code = static_cast<unsigned char>(byte);
      if (code >= 0x80) text += static_cast<char>(0xC0 | (code >> 6));
      text += static_cast<char>(code >= 0x80 ? code & 0xBF : code);
    }
    append_json_string(*out_, type.logical == Logical::Uuid ? json::format_uuid(bytes) : text);
  }

  void read_string() {
    const std::string_view text = take_bytes();
    if (!json::is_utf8(text)) fail("a string is not UTF-8");
    append_json_string(*out_, text);
  }

  void read_union(const Type& type, int depth) {
    const std::size_t chosen = index(type.parts.size(), "a union", take_long(in_));
    const Type& branch = *type.parts[chosen];
    if (type.spellings[chosen] != Spelling::Wrapped) {
      read(branch, depth);
      if (type.spellings[chosen] == Spelling::Wide) out_->append(kWideMark);
      return;
    }
    out_->append('{');
    append_json_string(*out_, branch.branch_name());
    out_->append(':');
    read(branch, depth + 1);
    out_->append('}');
  }

  void read_record(const Type& type, int depth) {
    const std::string* const outer = field_;
    out_->append('{');
    for (const Field& field : type.fields) {
      if (&field != type.fields.data()) out_->append(',');
      field_ = &field.name;
      append_json_string(*out_, field.name);
      out_->append(':');
      read(*field.type, depth);
    }
    out_->append('}');
    field_ = outer;
  }

  void read_blocks(const Type& type, int depth) {
    const bool is_map = type.kind == Kind::Map;
    out_->append(is_map ? '{' : '[');
    const std::size_t start = out_->size();
    for (std::int64_t count = take_long(in_); count != 0; count = take_long(in_)) {
      if (count < 0) take_long(in_);  // The block's size in bytes.
      for (; count != 0; count += count < 0 ? 1 : -1) {
        if (out_->size() > start) out_->append(',');
        if (is_map) {
          read_string();
          out_->append(':');
        }
        read(*type.parts.front(), depth);
      }
    }
    out_->append(is_map ? '}' : ']');
  }

  Buffer* out_;
  ByteReader in_;
  std::size_t limit_;
  /// The name of the field that is being read, or null.
  const std::string* field_ = nullptr;
};

}  // namespace

void append_as_json(Buffer& out, const Type& type, std::string_view bytes) {
  BinaryReader{out, bytes}.read_all(type);
}

}  // namespace stillwell::detail::avro
