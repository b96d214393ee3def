#include "io/avro/writer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "io/avro/binary.hpp"
#include "io/avro/logical.hpp"
#include "state/format/escapes.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::avro {
namespace {

using Form = Datum::Form;

std::optional<std::int64_t> integer_in(const Datum& datum) {
  std::int64_t value = 0;
  const char* const end = datum.text.data() + datum.text.size();
  const auto [stop, error] = std::from_chars(datum.text.data(), end, value);
  if (datum.form != Form::Literal || stop != end || error != std::errc{}) return std::nullopt;
  return value;
}

/// The bytes whose values are a text's characters.
std::optional<std::string> bytes_in(std::string_view text) {
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto lead = static_cast<unsigned char>(text[i]);
    if (lead > 0xC3) return std::nullopt;
    bytes += lead < 0x80 ? text[i] : static_cast<char>((lead << 6) | (text[++i] & 0x3F));
  }
  return bytes;
}

class BinaryWriter {
 public:
  BinaryWriter(Buffer& out, const Datum& datum)
      : out_(&out), steps_left_(kLeastSteps + (kStepsPerByte * datum.text.size())) {}

  bool write(const Type& type, const Datum& datum, Match match) {
    if (steps_left_ == 0) return false;
    --steps_left_;
    const std::size_t start = out_->size();
    const bool fits = write_kind(type, datum, match);
    if (!fits) out_->truncate(start);
    return fits;
  }

 private:
  /// Without a limit, trying the branches of nested unions could take exponential time.
  static constexpr std::size_t kLeastSteps = 1000;
  static constexpr std::size_t kStepsPerByte = 100;

  bool write_kind(const Type& type, const Datum& datum, Match match) {
    switch (type.kind) {
      case Kind::Null:
        return datum.form == Form::Null || (datum.form == Form::Nan && match != Match::Exact);
      case Kind::Boolean:
        out_->append(static_cast<char>(datum.text == "true"));
        return datum.form == Form::Literal && (datum.text == "true" || datum.text == "false");
      case Kind::Int:
      case Kind::Long:
        return write_integer(type, datum);
      case Kind::Float:
      case Kind::Double:
        return write_number(type, datum, match);
      case Kind::Bytes:
      case Kind::Fixed:
        return write_bytes(type, datum, match);
      case Kind::String:
        if (datum.form == Form::String) append_bytes(*out_, datum.text);
        return datum.form == Form::String;
      case Kind::Enum: {
        const auto symbol = std::ranges::find(type.symbols, datum.text);
        append_long(*out_, symbol - type.symbols.begin());
        return datum.form == Form::String && symbol != type.symbols.end();
      }
      case Kind::Union:
        return write_union(type, datum, match);
      case Kind::Record:
        return datum.form == Form::Object && write_record(type, datum, match);
      case Kind::Array:
      case Kind::Map:
        return write_block(type, datum, match);
    }
    return false;
  }

  bool write_integer(const Type& type, const Datum& datum) {
    const bool is_time = type.logical != Logical::None && datum.form == Form::String;
    const auto value = is_time ? parse_ticks(type, datum.text) : integer_in(datum);
    if (!value) return false;
    append_long(*out_, *value);
    return type.kind == Kind::Long || std::in_range<std::int32_t>(*value);
  }

  bool write_number(const Type& type, const Datum& datum, Match match) {
    std::optional<double> x;
    if (datum.form == Form::Nan) x = std::numeric_limits<double>::quiet_NaN();
    if (datum.form == Form::Literal && datum.text != "true" && datum.text != "false") {
      x = parse_number(datum.text);
    }
    if (!x || (match == Match::Exact && integer_in(datum))) return false;
    if (type.kind == Kind::Double) {
      out_->append(&*x, sizeof *x);
      return true;
    }
    const auto narrow = static_cast<float>(*x);
    out_->append(&narrow, sizeof narrow);
    return narrow == *x || std::isnan(*x) || match == Match::Default;
  }

  bool write_bytes(const Type& type, const Datum& datum, Match match) {
    const Logical logical = match == Match::Default ? Logical::None : type.logical;
    std::optional<std::string> bytes;
    if (logical == Logical::Decimal) {
      if (datum.form == Form::Literal) bytes = parse_decimal_bytes(type, datum.text);
    } else if (datum.form == Form::String) {
      bytes = logical == Logical::Uuid ? json::parse_uuid(datum.text) : bytes_in(datum.text);
    }
    if (!bytes) return false;
    if (type.kind == Kind::Bytes) append_long(*out_, std::ssize(*bytes));
    out_->append(*bytes);
    return type.kind == Kind::Bytes || bytes->size() == type.size;
  }

  bool write_branch(const Type& type, std::size_t index, const Datum& datum, Match match) {
    const std::size_t start = out_->size();
    append_long(*out_, static_cast<std::int64_t>(index));
    const bool fits = write(*type.parts[index], datum, match);
    if (!fits) out_->truncate(start);
    return fits;
  }

  bool write_union(const Type& type, const Datum& datum, Match match) {
    if (match == Match::Default) return write_first(type, datum, match, std::nullopt);
    const bool may_be_wrapper = datum.form == Datum::Form::Object && datum.items.size() == 1;
    for (std::size_t i = 0; may_be_wrapper && i < type.parts.size(); ++i) {
      if (type.spellings[i] == Spelling::Wrapped &&
          datum.items.front().name == type.parts[i]->branch_name()) {
        return write_branch(type, i, datum.items.front(), match);
      }
    }
    // A number that has lost its mark takes the narrowest branch that holds it.
    for (const Spelling spelling : datum.is_wide ? std::array{Spelling::Wide, Spelling::Plain}
                                                 : std::array{Spelling::Plain, Spelling::Wide}) {
      if (write_first(type, datum, Match::Exact, spelling)) return true;
    }
    if (match == Match::Exact) return false;
    return write_first(type, datum, match, Spelling::Wide) ||
           write_first(type, datum, match, Spelling::Plain) ||
           write_only_fit(type, datum, Match::Exact) || write_only_fit(type, datum, match);
  }

  /// Takes the first branch that fits, of those with this spelling, or of all.
  bool write_first(const Type& type, const Datum& datum, Match match,
                   std::optional<Spelling> spelling) {
    for (std::size_t i = 0; i < type.parts.size(); ++i) {
      if ((!spelling || type.spellings[i] == spelling) && write_branch(type, i, datum, match))
        return true;
    }
    return false;
  }

  /// An earlier version may have had one branch where there are now several, and so no wrapper.
  bool write_only_fit(const Type& type, const Datum& datum, Match match) {
    const std::size_t start = out_->size();
    std::vector<std::size_t> fitting;
    for (std::size_t i = 0; i < type.parts.size(); ++i) {
      if (type.spellings[i] == Spelling::Wrapped && write_branch(type, i, datum, match))
        fitting.push_back(i);
      out_->truncate(start);
    }
    return fitting.size() == 1 && write_branch(type, fitting.front(), datum, match);
  }

  bool write_record(const Type& type, const Datum& datum, Match match) {
    std::size_t used = 0;
    for (const Field& field : type.fields) {
      const bool is_next = used < datum.items.size() && datum.items[used].name == field.name;
      const auto member = is_next ? datum.items.begin() + static_cast<std::ptrdiff_t>(used)
                                  : std::ranges::find(datum.items, field.name, &Datum::name);
      if (member == datum.items.end()) {
        if (match == Match::Exact || !write_default(field)) return false;
      } else {
        if (!write(*field.type, *member, match)) return false;
        ++used;
      }
    }
    return used == datum.items.size();
  }

  bool write_default(const Field& field) {
    Datum list;
    list.parse(Value::list({field.declaration["default"]}).json());
    return write(*field.type, list.items.front(), Match::Default);
  }

  bool write_block(const Type& type, const Datum& datum, Match match) {
    if (datum.form != (type.kind == Kind::Map ? Form::Object : Form::Array)) return false;
    if (!datum.items.empty()) append_long(*out_, std::ssize(datum.items));
    for (const Datum& item : datum.items) {
      if (type.kind == Kind::Map) append_bytes(*out_, item.name);
      if (!write(*type.parts.front(), item, match)) return false;
    }
    append_long(*out_, 0);
    return true;
  }

  Buffer* out_;
  std::size_t steps_left_;
};

}  // namespace

bool append_as_avro(Buffer& out, const Type& type, const Datum& datum, Match match) {
  return BinaryWriter{out, datum}.write(type, datum, match);
}

}  // namespace stillwell::detail::avro
