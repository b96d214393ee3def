#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "machine.hpp"

namespace stillwell::detail::formula {

/// The type of a part of a formula. The first three become whatever their context needs. A choice
/// between two types has the later one.
enum class Type : std::uint8_t {
  Null,
  Unknown,
  EventTime,
  /// A text that spells a time: a quoted one, or the result of `date`.
  TimeText,
  Text,
  Time,
  Number,
};

/// The rule that gives the types of a function's arguments.
enum class Form : std::uint8_t {
  OfNumbers,
  OfText,
  OfTime,
  Subtraction,
  Order,
  Equality,
  Missing,
  /// The result is one of the last two arguments.
  Choice,
};

struct Function {
  std::string_view name;
  std::size_t arguments = 1;
  bool is_condition = false;
  NumberFunction on_numbers = nullptr;
  Form form = Form::OfNumbers;
  CellFunction on_cells = nullptr;
  Type result = Type::Number;
  /// Whether it takes any further arguments, two at a time from the left.
  bool folds = false;
};

/// The infix and prefix operators. Unary minus is named `negate`.
std::span<const Function> operators();
std::span<const Function> functions();

}  // namespace stillwell::detail::formula
