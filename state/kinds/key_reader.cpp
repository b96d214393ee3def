#include "state/kinds/key_reader.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "stillwell/state/job.hpp"

namespace stillwell::detail {
namespace {

using Texts = std::span<const std::string_view>;

bool is_whole(double x) {
  return std::abs(x) < 0x1p63 && x == static_cast<double>(static_cast<std::int64_t>(x));
}

/// Whether no text is empty or too long. Either case sets a high bit, so no branch is needed.
bool are_keys(Texts texts) {
  static_assert(std::has_single_bit(Job::kLongestKey));
  std::size_t bits = 0;
  for (const std::string_view text : texts) bits |= text.size() - 1;
  return bits < Job::kLongestKey;
}

/// Shortens `7.0` and `7.00` to `7`.
std::string_view without_zero_fraction(std::string_view number) {
  const std::size_t last = number.find_last_not_of('0');
  return last != std::string_view::npos && number[last] == '.' ? number.substr(0, last) : number;
}

/// A cell's text as a key, or empty if it is missing. It may point into `digits`.
std::string_view key_text(const Column& column, std::size_t row, Buffer& digits) {
  if (const auto* texts = std::get_if<Texts>(&column.cells)) {
    const std::string_view text = (*texts)[row];
    return column.kind(row) == CellKind::Literal ? without_zero_fraction(text) : text;
  }
  digits.clear();
  const auto* numbers = std::get_if<std::span<const double>>(&column.cells);
  if (numbers != nullptr && is_whole((*numbers)[row])) {
    digits.append(std::to_string(static_cast<std::int64_t>((*numbers)[row])));
  } else if (numbers == nullptr || !is_missing((*numbers)[row])) {
    column.append_text(digits, row);
  }
  return digits.view();
}

}  // namespace

Keys KeyReader::read(std::span<const KeyColumn> columns, Problems& problems) {
  if (columns.empty()) return {};
  if (const Column& column = columns.front().cells; columns.size() == 1 && !column.kinds) {
    if (const auto* integers = std::get_if<std::span<const std::int64_t>>(&column.cells)) {
      return *integers;
    }
    const auto* texts = std::get_if<Texts>(&column.cells);
    if (texts != nullptr && are_keys(*texts)) return *texts;
    const auto* numbers = std::get_if<std::span<const double>>(&column.cells);
    if (numbers != nullptr && std::ranges::all_of(*numbers, is_whole)) {
      integers_.resize(numbers->size());
      std::ranges::transform(*numbers, integers_.begin(),
                             [](double x) { return static_cast<std::int64_t>(x); });
      return integers_;
    }
  }
  return build(columns, problems);
}

Keys KeyReader::build(std::span<const KeyColumn> columns, Problems& problems) {
  const std::size_t rows = columns.front().cells.size();
  bytes_.clear();
  ends_.resize(rows);
  for (std::size_t row = 0; row < rows; ++row) {
    for (const auto& [name, cells] : columns) {
      const std::string_view part = key_text(cells, row, digits_);
      if (part.empty()) report(problems, cells, *name, row, "is a missing key");
      if (part.size() > Job::kLongestKey) {
        report(problems, cells, *name, row, "is longer than the 64 KiB that a key may have");
      }
      if (columns.size() == 1) {
        bytes_.append(part);
      } else {
        append_text_with_length(bytes_, part);
      }
    }
    ends_[row] = bytes_.size();
  }
  texts_.resize(rows);
  for (std::size_t row = 0, start = 0; row < rows; start = ends_[row++]) {
    texts_[row] = bytes_.view().substr(start, ends_[row] - start);
  }
  return texts_;
}

}  // namespace stillwell::detail
