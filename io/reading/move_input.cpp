#include "io/reading/move_input.hpp"

#include <fmt/format.h>

#include "io/reading/file_reader.hpp"
#include "state/store/offsets_relation.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

/// Iterates over a file's rows from the start, tracking the position.
class RowCursor {
 public:
  explicit RowCursor(const InputPosition& position)
      : here_(position),
        reader_(
            position.path,
            position.format.empty() ? std::nullopt : std::optional{parse_format(position.format)},
            FileStyle::decode(position.style)) {
    // An unterminated last line counts as a row only if it has already been consumed as one.
    const std::uint64_t size = reader_.input().file().status().size;
    reader_.input().set_growing(!position.input.empty() && position.taken.length != size);
    if (position.rows > 0) reader_.inherit(position);
    reader_.expect(ReadContext::reading(position.columns));
    if (const auto* const columns = reader_.columns({})) layout_.columns = *columns;
    layout_.syntax = here_.format;
    first_row_ = reader_.input().place().offset;
    reader_.advance(here_, 0);
  }

  [[nodiscard]] const InputPosition& here() const { return here_; }
  /// Where the next row, or the blank lines before it, start.
  [[nodiscard]] std::uint64_t offset() const {
    return here_.rows == 0 ? first_row_ : here_.taken.length;
  }

  /// Consumes rows until `is_there()`, which must be monotonic. Returns false if the file ends.
  template <class IsThere>
  bool advance_until(const IsThere& is_there) {
    while (!is_there()) {
      const std::size_t count = layout_.columns.empty() ? 0 : reader_.read(layout_).cells.rows();
      if (count == 0) return false;
      const InputPosition before = here_;
      reader_.advance(here_, count);
      if (!is_there()) continue;
      here_ = before;
      for (std::size_t taken = 1; !is_there(); ++taken) {
        previous_ = offset();
        reader_.advance(here_, taken);
      }
    }
    return true;
  }

  [[nodiscard]] std::uint64_t last_row_offset() const { return previous_; }
  [[nodiscard]] bool has_only_blank_lines(std::uint64_t from, std::uint64_t to) const {
    constexpr std::uint64_t kMaxBytes = 1 << 16;
    const std::string text = reader_.input().file().read_at(from, std::min(to - from, kMaxBytes));
    return text.size() == to - from && text.find_first_not_of(" \r\n") == std::string::npos &&
           text.ends_with('\n');
  }

 private:
  InputPosition here_;
  FileReader reader_;
  BatchLayout layout_;
  std::uint64_t first_row_ = 0;
  std::uint64_t previous_ = 0;
};

InputPosition after_rows(const InputPosition& position, std::int64_t rows) {
  RowCursor cursor{position};
  if (!cursor.advance_until([&] { return cursor.here().rows >= rows; })) {
    throw InputError(fmt::format("it has only {}",
                                 counted(static_cast<std::uint64_t>(cursor.here().rows), "row")));
  }
  return cursor.here();
}

InputPosition at_byte(const InputPosition& position, std::uint64_t byte) {
  if (position.text.length > 0 && byte > 0) {
    throw InputError("it is compressed or recoded, so byte offsets do not apply. Set rows instead");
  }
  RowCursor cursor{position};
  const bool is_within = cursor.advance_until([&] { return cursor.offset() >= byte; });
  if (byte == 0 || cursor.offset() == byte) return cursor.here();
  if (!is_within && cursor.has_only_blank_lines(cursor.offset(), byte)) return cursor.here();
  if (!is_within) throw InputError(fmt::format("its rows end at byte {}", cursor.offset()));
  if (cursor.here().rows > 0 && cursor.has_only_blank_lines(cursor.last_row_offset(), byte)) {
    return after_rows(position, cursor.here().rows - 1);
  }
  throw InputError(fmt::format("no row starts there. The nearest row offsets are {} and {}",
                               cursor.last_row_offset(), cursor.offset()));
}

}  // namespace

InputPosition resolve_position(const Value& stored) {
  InputPosition position = InputPosition::decode(stored);
  const Value& byte = stored[kMoveToByte];
  const Value& rows = stored[kMoveToRow];
  if (byte.is_null() && rows.is_null()) return position;
  const std::int64_t place = (byte.is_null() ? rows : byte).as_integer();
  try {
    if (place < 0) throw InputError("that is negative");
    if (position.replaced || !has_prefix(position.path, position.taken)) {
      throw InputError("it is gone, or no longer has the bytes that were read from it");
    }
    InputPosition there = byte.is_null() ? after_rows(position, place)
                                         : at_byte(position, static_cast<std::uint64_t>(place));
    if (!rows.is_null() && rows != Value{there.rows}) {
      throw InputError(
          fmt::format("that is after row {}, not {}. Set only one of position and rows", there.rows,
                      rows.json()));
    }
    there.tail = false;
    return there;
  } catch (const InputError& error) {
    throw InputError(fmt::format("the position in {} cannot be moved to {} {}: {}", position.path,
                                 byte.is_null() ? "after row" : "byte", place, error.what()));
  }
}

}  // namespace stillwell::detail
