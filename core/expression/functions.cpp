#include "functions.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "cell_functions.hpp"

namespace stillwell::detail::formula {
namespace {

// Missing values are NaN on the stack, so an expression matches its parts run as separate stages.

template <class F, std::size_t... kArgument>
void apply(double* arguments, std::size_t rows) {
  run_vectorised(rows, [=] {
    for (std::size_t i = 0; i < rows; ++i) {
      arguments[i] = finite_or_missing(F{}(arguments[(kArgument * kStackRows) + i]...));
    }
  });
}

template <class F>
constexpr Function unary(std::string_view name, F /*f*/, bool is_condition = false) {
  return {name, 1, is_condition, apply<F, 0>};
}

template <class F>
constexpr Function binary(std::string_view name, F /*f*/, bool is_condition = false) {
  return {name, 2, is_condition, apply<F, 0, 1>};
}

/// Wraps `F` so that the result is missing if either argument is.
template <class F>
struct Strict {
  double operator()(double a, double b) const {
    return std::isunordered(a, b) ? kMissing : static_cast<double>(F{}(a, b));
  }
};

template <class F>
constexpr Function strict(std::string_view name, F /*f*/, bool is_condition = false) {
  return binary(name, Strict<F>{}, is_condition);
}

constexpr Function with_form(Form form, Function function, CellFunction on_cells = nullptr) {
  function.form = form;
  function.on_cells = on_cells;
  return function;
}

template <class F>
constexpr Function comparison(std::string_view name, F f, Form form) {
  return with_form(form, strict(name, f, true));
}

constexpr Function of_cell(std::string_view name, Form form, CellFunction on_cells, Type result) {
  return {.name = name, .form = form, .on_cells = on_cells, .result = result};
}

constexpr Function folding(Function function) {
  function.folds = true;
  return function;
}

constexpr auto kIsMissing = [](double a) { return static_cast<double>(is_missing(a)); };
constexpr auto kCoalesce = [](double a, double b) { return std::isnan(a) ? b : a; };
constexpr auto kNot = [](double a) { return std::isnan(a) ? a : static_cast<double>(a == 0); };

/// As in SQL, the result is false if either side is false, even if the other is missing.
constexpr auto kAnd = [](double a, double b) {
  if (a == 0 || b == 0) return 0.0;
  return std::isunordered(a, b) ? kMissing : 1.0;
};

/// With the divisor's sign, as in Python.
constexpr auto kRemainder = [](double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) == (b < 0) ? rest : rest + b;
};

constexpr auto kChoose = [](double condition, double then, double otherwise) {
  if (std::isnan(condition)) return kMissing;
  return condition != 0 ? then : otherwise;
};

}  // namespace

std::span<const Function> operators() {
  static constexpr std::array kAll{
      binary("+", std::plus{}),
      with_form(Form::Subtraction, binary("-", std::minus{})),
      binary("*", std::multiplies{}),
      binary("/", std::divides{}),
      binary("%", kRemainder),
      strict("**", [](double a, double b) { return std::pow(a, b); }),
      unary("negate", std::negate{}),
      comparison("==", std::equal_to{}, Form::Equality),
      comparison("!=", std::not_equal_to{}, Form::Equality),
      comparison("<", std::less{}, Form::Order),
      comparison("<=", std::less_equal{}, Form::Order),
      comparison(">", std::greater{}, Form::Order),
      comparison(">=", std::greater_equal{}, Form::Order),
      unary("not", kNot, true),
      binary("and", kAnd, true),
      binary(
          "or", [](double a, double b) { return kNot(kAnd(kNot(a), kNot(b))); }, true),
  };
  return kAll;
}

std::span<const Function> functions() {
  static constexpr std::array kAll{
      unary("abs", [](double a) { return std::abs(a); }),
      unary("sqrt", [](double a) { return std::sqrt(a); }),
      unary("exp", [](double a) { return std::exp(a); }),
      unary("log", [](double a) { return std::log(a); }),
      unary("log10", [](double a) { return std::log10(a); }),
      unary("sin", [](double a) { return std::sin(a); }),
      unary("cos", [](double a) { return std::cos(a); }),
      unary("tan", [](double a) { return std::tan(a); }),
      unary("asin", [](double a) { return std::asin(a); }),
      unary("acos", [](double a) { return std::acos(a); }),
      unary("atan", [](double a) { return std::atan(a); }),
      binary("atan2", [](double y, double x) { return std::atan2(y, x); }),
      unary("floor", [](double a) { return std::floor(a); }),
      unary("ceil", [](double a) { return std::ceil(a); }),
      unary("round", [](double a) { return std::nearbyint(a); }),
      folding(strict("min", [](double a, double b) { return std::min(a, b); })),
      folding(strict("max", [](double a, double b) { return std::max(a, b); })),
      with_form(Form::Missing, unary("missing", kIsMissing, true), missing_cells),
      with_form(Form::Choice, {"if", 3, false, apply<decltype(kChoose), 0, 1, 2>}, choose_cells),
      with_form(Form::Choice, folding(binary("coalesce", kCoalesce)), coalesce_cells),
      of_cell("lower", Form::OfText, lower_texts, Type::Text),
      of_cell("upper", Form::OfText, upper_texts, Type::Text),
      of_cell("trim", Form::OfText, trim_texts, Type::Text),
      of_cell("time", Form::OfTime, as_times, Type::Time),
      of_cell("date", Form::OfTime, dates_of, Type::TimeText),
      of_cell("weekday", Form::OfTime, weekdays_of, Type::Number),
      of_cell("hour", Form::OfTime, hours_of, Type::Number),
      of_cell("minute", Form::OfTime, minutes_of, Type::Number),
  };
  return kAll;
}

}  // namespace stillwell::detail::formula
