#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <span>
#include <string>
#include <string_view>

#include "stillwell/core/missing.hpp"

// What an operator can take from a row: a `double`, or one of the views below. A view owns nothing
// and is valid during one call.

namespace stillwell {

/// A number or a text. The unused member is missing or empty.
struct Scalar {
  Scalar() = default;
  template <class T>
    requires std::integral<T> || std::floating_point<T>
  Scalar(T x) : number(static_cast<double>(x)) {}
  Scalar(std::string_view s) : text(s) {}
  Scalar(const std::string& s) : text(s) {}
  Scalar(const char* s) : text(s) {}

  double number = kMissing;
  std::string_view text;
};

/// Several numbers, any of which may be missing.
class Numbers : public std::span<const double> {
 public:
  Numbers(const double& number) : span(&number, 1) {}
  Numbers(std::initializer_list<double> numbers) : span(numbers.begin(), numbers.size()) {}
  template <std::ranges::contiguous_range R>
  Numbers(const R& numbers) : span(std::ranges::data(numbers), std::ranges::size(numbers)) {}
};

/// What a model learns from. With a missing target, it only predicts.
struct Observation {
  Numbers features;
  double target;
};

namespace detail {

/// What makes two values the same to a count of values. A text is a number only if that number is
/// written as this text, so `7` and `7.0` are 7, whereas `007`, `3.10` and `1e3` stay texts.
Scalar identity_of(Scalar x);

enum class InputKind : std::uint8_t {
  Number,
  /// The cell as the input has it. Every cell of a CSV file is a text.
  Scalar,
  Numbers,
  Observation,
  /// For a stateful map that reads its row by name, whatever the types.
  Cells,
  /// Like `Scalar`, but where the input has no types, a text that spells a number is that number.
  Value,
  /// Like `Scalar`, but the job's time column is given as its parsed times.
  Time,
  /// Like `Scalar`, but where the input has no types, a marker such as `NA` is missing.
  Label,
};

/// What a job knows about a column before it has read a row.
enum class ColumnRole : std::uint8_t {
  /// An input column, or an output that passes on one's values.
  Unknown,
  /// The job's time column, whose cells may be texts, numbers or times.
  EventTime,
  /// An output of numbers, integers or flags.
  Number,
  Time,
  Text,
};

/// What a stage does with a text that is given to an operator of numbers.
enum class TextUse : std::uint8_t {
  /// The row is bad.
  None,
  /// The operator only counts values, so a text is a value like any other.
  Counts,
  /// The operator outputs the first, or the latest, value that it was given.
  KeepsFirst,
  KeepsLast,
};

template <class Input>
constexpr InputKind input_kind() {
  if constexpr (std::same_as<Input, double>) {
    return InputKind::Number;
  } else if constexpr (std::same_as<Input, Scalar>) {
    return InputKind::Scalar;
  } else if constexpr (std::same_as<Input, Numbers>) {
    return InputKind::Numbers;
  } else {
    static_assert(std::same_as<Input, Observation>);
    return InputKind::Observation;
  }
}

/// A column that an expression refers to.
struct NamedInput {
  std::string name;
  /// The location for error messages: `at character 5:`, then the expression with a caret below.
  std::string place{};

  [[nodiscard]] std::string locate(const std::string& message) const {
    if (place.empty()) return message;
    return message + (message.ends_with('?') ? " It is " : ", ") + place;
  }
};

}  // namespace detail

/// How many input columns an operator takes, excluding the target.
struct Arity {
  std::size_t least = 1;
  std::size_t most = 1;

  /// Throws a `UsageError` that names the operator if `inputs` is out of range.
  void check(std::size_t inputs, std::string_view name = "this operator") const {
    if (inputs < least || inputs > most) refuse(inputs, name);
  }
  [[noreturn]] void refuse(std::size_t inputs, std::string_view name) const;
};

}  // namespace stillwell
