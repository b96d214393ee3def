#pragma once

#include <algorithm>

#include <fmt/format.h>

#include "bindings.hpp"
#include "core/data/convert.hpp"
#include "errors.hpp"
#include "stillwell/core/any_operator.hpp"
#include "stillwell/core/text.hpp"

// Reads a standalone operator's input from Python objects and arrays.

namespace stillwell::detail::python {

inline constexpr std::size_t kFirstPart = 1024;
inline constexpr std::size_t kLongestPart = std::size_t{1} << 16;

/// Calls `take(first, count)` for each chunk of an array. Chunks grow while they finish quickly:
/// long chunks are faster for some operators, but signals are checked only between chunks.
template <class Take>
void in_parts(std::size_t rows, const Take& take, std::size_t longest = kLongestPart) {
  constexpr std::chrono::milliseconds kQuick{5};
  SignalCheck check;
  for (std::size_t first = 0, most = kFirstPart; first < rows;) {
    const auto start = std::chrono::steady_clock::now();
    const std::size_t count = std::min(most, rows - first);
    take(first, count);
    first += count;
    if (std::chrono::steady_clock::now() - start < kQuick) most = std::min(8 * most, longest);
    if (first < rows) check();
  }
}

/// An object as None, or a bool, int, float or str.
inline py::object plain_cell(py::handle object) {
  if (object.is_none() || PyUnicode_Check(object.ptr()) || PyLong_Check(object.ptr()) ||
      PyFloat_Check(object.ptr())) {
    return py::reinterpret_borrow<py::object>(object);
  }
  return package_function("_columns", "describe")(object);
}

inline double to_number(py::handle object) {
  if (PyFloat_Check(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
  const py::object cell = plain_cell(object);
  if (cell.is_none()) return kMissing;
  const bool is_text = PyUnicode_Check(cell.ptr());
  const auto number = is_text ? parse_number(cell.cast<std::string>()) : double{py::float_(cell)};
  if (!number) throw InputError(std::string{py::repr(object)} + " is not a number");
  if (std::abs(*number) >= 0x1p53 && is_rounded_integer(std::string{py::str(cell)}, *number)) {
    throw InputError(fmt::format("{} {}", std::string{py::repr(object)}, kRoundedInteger));
  }
  return *number;
}

/// Converts an object to a cell for `read_scalars`. The result may point into `text`.
inline Scalar to_scalar(py::handle object, std::string& text) {
  const py::object cell = plain_cell(object);
  if (!PyUnicode_Check(cell.ptr())) {
    const double number = cell.is_none() ? kMissing : double{py::float_(cell)};
    if (!PyLong_Check(cell.ptr()) || std::abs(number) < 0x1p53) return number;
  }
  return text = py::str(cell);
}

/// One row of a model that has `Signature::identifier_inputs`, as columns of one cell.
class MixedRow {
 public:
  /// The result is valid until the next call.
  std::span<const Column> read(py::handle x, py::handle target, const Signature& signature,
                               bool has_time) {
    if (py::isinstance<py::dict>(x)) throw UsageError("expected a dict with the columns' names");
    const bool is_one = PyUnicode_Check(x.ptr()) || !py::isinstance<py::iterable>(x);
    const py::tuple items =
        is_one ? py::tuple{py::make_tuple(x)} : py::tuple{py::reinterpret_borrow<py::object>(x)};
    signature.check_call(items.size(), bool{target}, has_time);
    texts_.resize(items.size());
    cells_.clear();
    for (std::size_t i = 0; i < items.size(); ++i) {
      const py::object item = items[i];
      const bool is_number = i + signature.identifier_inputs < items.size();
      cells_.push_back(is_number ? Cell{to_number(item)} : identifier(item, texts_[i]));
    }
    cells_.emplace_back(to_number(target));
    columns_.clear();
    for (const Cell& cell : cells_) columns_.push_back(column_of(cell));
    return columns_;
  }

 private:
  static Cell identifier(py::handle object, std::string& text) {
    const py::object cell = plain_cell(object);
    if (PyBool_Check(cell.ptr())) return std::string_view{cell.cast<bool>() ? "true" : "false"};
    const Scalar scalar = to_scalar(cell, text);
    return scalar.text.empty() ? Cell{scalar.number} : Cell{scalar.text};
  }

  std::vector<std::string> texts_;
  std::vector<Cell> cells_;
  std::vector<Column> columns_;
};

/// Throws `InputError` if the times decrease. Returns the newest time.
inline Time check_order(std::span<const Time> times, Time newest) {
  for (const Time time : times) {
    if (time < newest) throw_late_row(time, newest);
    newest = time;
  }
  return newest;
}

/// The arrays of an `update_many`, read a part at a time.
class ArrayInput {
 public:
  ArrayInput(const Columns& inputs, ArrayColumn* time, const Signature& signature)
      : inputs_(&inputs),
        time_(time),
        as_scalars_(signature.input == InputKind::Scalar),
        identifiers_(signature.identifier_inputs),
        scratch_(inputs.size()) {
    if (inputs.empty() && time == nullptr) {
      throw UsageError("the values have no columns, so give time to set the number of rows");
    }
    const auto check = [&](const ArrayColumn& column) {
      if (column.size() == rows()) return;
      throw UsageError(
          fmt::format("the arrays differ in length: {} and {}", rows(), column.size()));
    };
    for (const auto& column : inputs) check(*column);
    if (time != nullptr) check(*time);
  }

  [[nodiscard]] std::size_t rows() const {
    return inputs_->empty() ? time_->size() : inputs_->front()->size();
  }

  /// False if every cell is a float, so that `read` cannot fail.
  [[nodiscard]] bool may_be_bad() const {
    return time_ != nullptr || std::ranges::any_of(*inputs_, [](const auto& column) {
             return column->read(0, 0).type() != OutputType::Number;
           });
  }
  /// The columns of a row-major array are copied out one by one, so a part must stay in the cache.
  [[nodiscard]] std::size_t longest_part() const {
    return inputs_->size() > 1 ? 16384 : kLongestPart;
  }

  /// Throws `InputError` for a cell that cannot be read.
  BatchInput read(std::size_t first, std::size_t count) {
    BatchInput input{.rows = count};
    Problems problems;
    numbers_.clear();
    columns_.clear();
    for (std::size_t i = 0; i < inputs_->size(); ++i) {
      const Column column = (*inputs_)[i]->read(first, input.rows);
      if (as_scalars_ && !std::holds_alternative<std::span<const double>>(column.cells)) {
        input.scalars = read_scalars(column, scalars_, digits_);
      } else if (const std::size_t after = inputs_->size() - 1 - i;
                 after > 0 && after <= identifiers_) {
        columns_.push_back(column);
      } else {
        numbers_.push_back(read_numbers(column, std::to_string(i), scratch_[i], problems));
        columns_.push_back({std::span{numbers_.back(), count}});
      }
    }
    if (identifiers_ > 0) input.columns = columns_;
    input.numbers = numbers_;
    if (time_ != nullptr) {
      input.times = read_times(time_->read(first, input.rows), "time", scale_, times_, problems);
    }
    if (problems.empty()) return input;
    throw InputError(
        fmt::format("row {}: {}", first + problems.front().row, problems.front().text()));
  }

 private:
  const Columns* inputs_;
  ArrayColumn* time_;
  bool as_scalars_;
  std::size_t identifiers_;
  std::vector<Column> columns_;
  std::vector<std::vector<double>> scratch_;
  std::vector<const double*> numbers_;
  std::vector<Scalar> scalars_;
  Buffer digits_;
  std::vector<Time> times_;
  TimeScale scale_;
};

}  // namespace stillwell::detail::python
