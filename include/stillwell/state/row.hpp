#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stillwell/core/any_operator.hpp"

namespace stillwell {

namespace detail {

/// Gives a stateful map access to the keys, cells and timers of a batch's rows, by row index.
class RowAccess {
 public:
  virtual ~RowAccess() = default;

  [[nodiscard]] virtual std::vector<std::string> key(std::size_t row) const = 0;
  [[nodiscard]] virtual std::vector<std::string> names(std::size_t row) const = 0;
  /// With `typed`, text from an untyped format such as CSV is parsed into the value it represents.
  [[nodiscard]] virtual std::optional<Cell> find(std::size_t row, std::string_view column,
                                                 bool typed) const = 0;
  [[nodiscard]] virtual std::optional<Duration> time_unit() const = 0;
  virtual void note_cleared(std::size_t row) = 0;
  /// Cancels all of the key's timers if `at` is empty.
  virtual void cancel_timer(std::size_t row, std::optional<Time> at) = 0;
  virtual void set_timer(std::size_t row, Time at) = 0;
};

struct MapBatch {
  BatchInput input;
  RowAccess* access = nullptr;
  /// Set to the row whose handler threw.
  std::size_t failed_row = 0;
};

[[noreturn]] void refuse_cell(std::string_view column, const Cell& cell, const char* wanted);
[[noreturn]] void refuse_input(std::size_t input, std::size_t inputs);
Time time_from(std::string_view column, const Cell& cell);
std::int64_t integer_from(std::string_view column, const Cell& cell);

template <class T>
inline constexpr bool kIsOptional = false;
template <class T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

/// Sets a field from a cell. Throws `InputError` if the field's type cannot hold it.
template <class T>
void set_from_cell(T& field, std::string_view column, const Cell& cell) {
  if constexpr (kIsOptional<T>) {
    const auto number = number_of(cell);
    if (number && std::isnan(*number)) {
      field.reset();
    } else {
      set_from_cell(field.emplace(), column, cell);
    }
  } else if constexpr (std::same_as<T, std::string>) {
    field = text_of(cell);
  } else if constexpr (std::same_as<T, Time>) {
    field = time_from(column, cell);
  } else if constexpr (std::integral<T> && !std::same_as<T, bool>) {
    const std::int64_t integer = integer_from(column, cell);
    if (!std::in_range<T>(integer)) refuse_cell(column, cell, "a number that fits its field");
    field = static_cast<T>(integer);
  } else {
    const auto number = number_of(cell);
    if (!number) refuse_cell(column, cell, "a number");
    if constexpr (std::floating_point<T>) {
      field = static_cast<T>(*number);
    } else if constexpr (std::same_as<T, Flag>) {
      field = is_missing(*number) ? Flag{} : Flag{*number != 0};
    } else {
      field = !is_missing(*number) && *number != 0;
    }
  }
}

/// Converts a field to a cell, which may point into the field.
template <class T>
Cell cell_of(const T& field) {
  if constexpr (kIsOptional<T>) {
    return field ? cell_of(*field) : Cell{};
  } else if constexpr (std::same_as<T, Flag>) {
    return field.missing() ? Cell{} : Cell{static_cast<bool>(field)};
  } else if constexpr (std::same_as<T, Time>) {
    return field == kNoTime ? Cell{} : Cell{field};
  } else if constexpr (std::same_as<T, bool>) {
    return field;
  } else if constexpr (std::integral<T>) {
    if (!std::in_range<std::int64_t>(field)) throw InputError("an integer is 2^63 or more");
    return static_cast<std::int64_t>(field);
  } else if constexpr (std::floating_point<T>) {
    return static_cast<double>(field);
  } else {
    return std::string_view{field};
  }
}

template <class T>
constexpr OutputType output_type() {
  if constexpr (kIsOptional<T>) {
    return output_type<typename T::value_type>();
  } else if constexpr (std::same_as<T, bool> || std::same_as<T, Flag>) {
    return OutputType::Flag;
  } else if constexpr (std::integral<T>) {
    return OutputType::Integer;
  } else if constexpr (std::floating_point<T>) {
    return OutputType::Number;
  } else if constexpr (std::same_as<T, Time>) {
    return OutputType::Time;
  } else {
    static_assert(std::convertible_to<T, std::string_view>,
                  "a column is a number, bool, Flag, Time or string, or an optional of one");
    return OutputType::Text;
  }
}

}  // namespace detail

/// The row passed to a stateful map's handler, valid only during the call. A timer's row has the
/// key and the timer's time, and its other cells are missing.
class Row {
 public:
  Row(const detail::MapBatch& batch, std::size_t index) : batch_(&batch), index_(index) {}

  /// One of the stage's inputs, as a number. This is the fast way to read a row.
  double operator[](std::size_t input) const {
    const std::span<const double* const> numbers = batch_->input.numbers;
    if (input >= numbers.size()) detail::refuse_input(input, numbers.size());
    return numbers[input][index_];
  }

  /// `kNoTime` if the job has no time column.
  [[nodiscard]] Time time() const {
    return batch_->input.times != nullptr ? batch_->input.times[index_] : kNoTime;
  }
  /// The unit of numeric times, if the time column has had any.
  [[nodiscard]] std::optional<Duration> time_unit() const { return batch_->access->time_unit(); }
  /// One string per key column.
  [[nodiscard]] std::vector<std::string> key() const { return batch_->access->key(index_); }

  /// Access by column name. A handler sees the stage's inputs, the outputs of earlier stages and,
  /// if the stage names no inputs, the whole input row. Each accessor throws if the column is
  /// absent or has the wrong type.
  [[nodiscard]] Cell cell(std::string_view column) const;
  [[nodiscard]] double number(std::string_view column) const { return get<double>(column); }
  /// The cell's text, as it appeared in the input.
  [[nodiscard]] std::string text(std::string_view column) const { return get<std::string>(column); }
  /// Fills a struct from the columns that have the names of its `STILLWELL_FIELDS`.
  template <HasFields Message>
  [[nodiscard]] Message as() const {
    Message message{};
    detail::for_each_field(message,
                           [&]<class T>(const char* name, T& field) { field = get<T>(name); });
    return message;
  }
  [[nodiscard]] std::vector<std::string> columns() const { return batch_->access->names(index_); }
  /// Returns nothing if there is no such column. With `typed`, numeric CSV text becomes a number.
  [[nodiscard]] std::optional<Cell> find(std::string_view column, bool typed = true) const {
    return batch_->access->find(index_, column, typed);
  }

  /// Resets the key's state when the handler returns. A cleared state uses no space in the store.
  void clear_state() {
    cleared_ = true;
    batch_->access->note_cleared(index_);
  }
  [[nodiscard]] bool is_cleared() const { return cleared_; }

  /// A timer fires just before this key's first row at or after `at`, or at a drain. Setting the
  /// same time again has no effect.
  void set_timer(Time at) { batch_->access->set_timer(index_, at); }
  void cancel_timer(Time at) { batch_->access->cancel_timer(index_, at); }
  void cancel_timers() { batch_->access->cancel_timer(index_, std::nullopt); }

 private:
  [[nodiscard]] Cell require(std::string_view column, bool typed) const;

  template <class T>
  [[nodiscard]] T get(std::string_view column) const {
    T field{};
    detail::set_from_cell(field, column, require(column, false));
    return field;
  }

  const detail::MapBatch* batch_;
  std::size_t index_;
  bool cleared_ = false;
};

}  // namespace stillwell
