#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "io/formats/codec.hpp"

namespace stillwell::detail {

/// A copy of part of the input, parsed on the assumption that it starts at a row. It shares no
/// data, so any thread may parse it. Byte and line positions are relative to its start.
struct Segment {
  /// Allocates the same columns as `model`, with capacity for `room` rows.
  Segment(const RowParser& prepared, const CellTable& model, std::size_t room);

  void assign(std::uint64_t at, std::string_view bytes, bool is_last);
  /// Parses until the table is full or no complete row is left.
  void parse();

  [[nodiscard]] std::size_t rows() const { return raw.size(); }
  /// The input offset at which this segment ends. The end of input counts as one more byte.
  [[nodiscard]] std::uint64_t reach() const { return offset + text.size() + (ends_input ? 1 : 0); }

  std::unique_ptr<RowParser> parser;
  std::size_t max_rows;
  std::uint64_t offset = 0;
  Buffer text;
  bool ends_input = false;

  CellTable table;
  std::vector<std::string_view> raw;
  /// The first line and the end position of each row.
  std::vector<std::int64_t> lines;
  std::vector<TextInput::Place> ends;
  Problems malformed;
  /// Where parsing stopped, which may be after trailing blank lines.
  TextInput::Place stop;

  /// Declared last, so that the task ends before the members that it uses are destroyed.
  ThreadPool::Task parsing;

 private:
  void take_regular_rows(Pending& rest, std::int64_t& line);
  void parse_cells();
};

}  // namespace stillwell::detail
