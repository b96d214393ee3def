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

/// What the pipeline knows of the rows that a map is working on, by their place in the batch.
class RowAccess {
 public:
  virtual ~RowAccess() = default;

  [[nodiscard]] virtual std::vector<std::string> key(std::size_t row) const = 0;
  [[nodiscard]] virtual std::vector<std::string> names(std::size_t row) const = 0;
  /// With `typed`, a text from a format that has no types becomes what it spells.
  [[nodiscard]] virtual std::optional<Cell> find(std::size_t row, std::string_view column,
                                                 bool typed) const = 0;
  [[nodiscard]] virtual std::optional<Duration> time_unit() const = 0;
  virtual void note_cleared(std::size_t row) = 0;
  /// Null stands for all of the key's timers.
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

/// A field as a cell, which may point into it.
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

/// The row that a stateful map's handler is given, valid during that call. For a timer it has the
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
  /// What numbers in the time column count, if it has had any.
  [[nodiscard]] std::optional<Duration> time_unit() const { return batch_->access->time_unit(); }
  /// A text for each key column.
  [[nodiscard]] std::vector<std::string> key() const { return batch_->access->key(index_); }

  /// Columns by name: the stage's inputs, those of earlier stages, and if the stage names no
  /// inputs, all of the input row. Each throws for a column that is not there or not of the type.
  [[nodiscard]] Cell cell(std::string_view column) const;
  [[nodiscard]] double number(std::string_view column) const { return get<double>(column); }
  /// As it was written.
  [[nodiscard]] std::string text(std::string_view column) const { return get<std::string>(column); }
  /// A struct whose listed fields are named as columns.
  template <HasFields Message>
  [[nodiscard]] Message as() const {
    Message message{};
    detail::for_each_field(message,
                           [&]<class T>(const char* name, T& field) { field = get<T>(name); });
    return message;
  }
  [[nodiscard]] std::vector<std::string> columns() const { return batch_->access->names(index_); }
  /// Nothing if there is no such column. With `typed`, a CSV cell that spells a number is one.
  [[nodiscard]] std::optional<Cell> find(std::string_view column, bool typed = true) const {
    return batch_->access->find(index_, column, typed);
  }

  /// Once the handler returns, the key's state is as new, and takes no room in the store.
  void clear_state() {
    cleared_ = true;
    batch_->access->note_cleared(index_);
  }
  [[nodiscard]] bool is_cleared() const { return cleared_; }

  /// A timer fires just before this key's first row at or after its time, or at a drain. There is
  /// one for each time, however often it is set.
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
