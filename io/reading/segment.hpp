#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "io/formats/codec.hpp"

namespace stillwell::detail {

/// A copy of some input, and the rows that it holds if it starts with one. It shares nothing, so
/// any thread may parse it. Its places count bytes and lines from its own start.
struct Segment {
  /// It has the columns that `model` has, with room for `room` rows.
  Segment(const RowParser& prepared, const CellTable& model, std::size_t room);

  void assign(std::uint64_t at, std::string_view bytes, bool is_last);
  /// Goes on until the table is full, or no whole row is left.
  void parse();

  [[nodiscard]] std::size_t rows() const { return raw.size(); }
  /// How far it sees into the input. The input's end counts as one more byte.
  [[nodiscard]] std::uint64_t reach() const { return offset + text.size() + (ends_input ? 1 : 0); }

  std::unique_ptr<RowParser> parser;
  std::size_t most_rows;
  std::uint64_t offset = 0;
  Buffer text;
  bool ends_input = false;

  CellTable table;
  std::vector<std::string_view> raw;
  /// The line that each row starts on, and the place after each.
  std::vector<std::int64_t> lines;
  std::vector<TextInput::Place> ends;
  Problems malformed;
  /// Where it stopped, which may be after blank lines.
  TextInput::Place stop;

  /// It is last, so that it ends before what it uses does.
  ThreadPool::Task parsing;
};

}  // namespace stillwell::detail
