#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "stillwell/core/history.hpp"
#include "stillwell/core/params.hpp"
#include "stillwell/core/value.hpp"

namespace stillwell {

/// How a parameter may change between runs without invalidating the stored states.
enum class Evolves : std::uint8_t {
  Never,
  Upward,
  /// A limit, which changes no result. It may grow without `--evolve`.
  Limit,
  /// The parameter may change, or be replaced by another `InGroup` parameter. Setting none of the
  /// group selects a different method.
  InGroup,
  Freely,
};

namespace detail {

enum class ParamType : std::uint8_t {
  Number,
  Integer,
  Boolean,
  Choice,
  Extent,
  Array,
  Text,
  Level,
  Columns,
  Column,
  Document
};

struct ParamInfo {
  std::string name;
  std::string help;
  ParamType type = ParamType::Number;
  Range range{};
  std::vector<std::string> choices{};
  /// Null where the parameter has no default.
  Value default_value{};
  bool required = false;
  bool counts_inputs = false;
  Evolves evolves = Evolves::Never;
  /// The default of earlier releases, if it was another.
  Value former_default{};
  /// Whether an `Extent` cannot be a number of rows.
  bool is_duration = false;

  /// Describes the valid values, such as `a number in (0, 1]`.
  [[nodiscard]] std::string accepts() const;
  /// Whether a text for this parameter is the name of a column.
  [[nodiscard]] bool takes_column() const {
    return type == ParamType::Level || type == ParamType::Column;
  }
};

struct OutputInfo {
  std::string name;
  std::string help;
};

/// Valid parameters. The conformance suite and the benchmarks run every example.
struct Example {
  Value arguments;
  std::size_t inputs = 1;
};

/// Reads and writes one member of an operator's `Params`, whatever its type.
struct ParamAccess {
  std::ptrdiff_t offset;
  Value (*get)(const void* member);
  void (*set)(void* member, const Value& value);
};

/// What is declared about an operator, for programs that do not know its type.
struct OperatorInfo {
  std::string name;
  std::string help;
  /// Longer text for the reference page: the method, its edge cases and the state's size.
  std::string details{};
  /// Incremented when the state's meaning changes. `State::upgrade` converts older states.
  std::int64_t state_version = 1;
  std::vector<ParamInfo> params{};
  std::vector<OutputInfo> outputs{};
  std::vector<Example> examples{};
  /// Null unless the parameters can be estimated from data.
  Fit fit = nullptr;
  /// For an operator whose first inputs each have their own meaning: the usual names of each.
  std::vector<std::vector<std::string>> inputs{};

  /// One for each of `params`.
  std::vector<ParamAccess> access{};

  /// Throws a `UsageError` that starts with the operator's name.
  [[noreturn]] void refuse(const std::string& reason) const;

  /// The columns that the parameters in `values`, a `Params`, name. They are in declared order.
  [[nodiscard]] std::vector<std::string> parameter_inputs(const void* values) const;

  /// For each of `inputs`, the one of `columns` that is named after it, as `High` and `bar_high`
  /// are after `high`. Empty unless each has exactly one.
  [[nodiscard]] std::vector<std::string> match_inputs(std::span<const std::string> columns) const;

  // The implementation of `Declaration`, which is compiled once. Each `void*` is a `Params`.
  void add_param(std::string_view param, std::string_view about, ParamType type, const Range& range,
                 const std::vector<std::string>& choices, const ParamAccess& member,
                 const void* defaults);
  void add_output(std::string_view output, std::string_view about);
  void add_example(std::initializer_list<Member> arguments, std::size_t inputs);
  void check(const void* values) const;
  void parse(const Value& arguments, void* values) const;
  [[nodiscard]] Value describe(const void* values) const;

 private:
  [[nodiscard]] Value get(std::size_t index, const void* values) const;
};

Value to_value(const Extent& extent);
Value to_value(const Array& array);
Value to_value(const std::string& text);
Value to_value(const ColumnName& column);
Value to_value(const std::vector<std::string>& columns);
Value to_value(const Level& level);
Value to_value(const Document& document);
template <class T>
  requires std::is_arithmetic_v<T>
Value to_value(T number) {
  return number;
}
template <class T>
Value to_value(const std::optional<T>& value) {
  return value ? to_value(*value) : Value{};
}

/// Each throws `UsageError` for a value of another type.
void from_value(const Value& value, double& out);
void from_value(const Value& value, std::int64_t& out);
void from_value(const Value& value, bool& out);
void from_value(const Value& value, Extent& out);
void from_value(const Value& value, Array& out);
void from_value(const Value& value, std::string& out);
void from_value(const Value& value, ColumnName& out);
void from_value(const Value& value, std::vector<std::string>& out);
void from_value(const Value& value, Level& out);
void from_value(const Value& value, Document& out);
template <class T>
void from_value(const Value& value, std::optional<T>& out) {
  from_value(value, out.emplace());
}

template <class T>
constexpr ParamType param_type() {
  if constexpr (std::is_same_v<T, double>) {
    return ParamType::Number;
  } else if constexpr (std::is_same_v<T, std::int64_t>) {
    return ParamType::Integer;
  } else if constexpr (std::is_same_v<T, bool>) {
    return ParamType::Boolean;
  } else if constexpr (std::is_same_v<T, Extent>) {
    return ParamType::Extent;
  } else if constexpr (std::is_same_v<T, Array>) {
    return ParamType::Array;
  } else if constexpr (std::is_same_v<T, std::string>) {
    return ParamType::Text;
  } else if constexpr (std::is_same_v<T, Level>) {
    return ParamType::Level;
  } else if constexpr (std::is_same_v<T, ColumnName>) {
    return ParamType::Column;
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    return ParamType::Columns;
  } else if constexpr (std::is_same_v<T, Document>) {
    return ParamType::Document;
  } else {
    return param_type<typename T::value_type>();
  }
}

/// Access to a member that is read and written as an `As`.
template <class As, class T>
ParamAccess access_to(const T& member, const void* params) {
  return {reinterpret_cast<std::intptr_t>(&member) - reinterpret_cast<std::intptr_t>(params),
          [](const void* at) { return to_value(static_cast<As>(*static_cast<const T*>(at))); },
          [](void* at, const Value& value) {
            As given{};
            from_value(value, given);
            *static_cast<T*>(at) = static_cast<T>(given);
          }};
}

}  // namespace detail

/// An operator's declaration, which drives the job file, the Python class and stub, the reference
/// page, `stillwell ops`, the benchmarks and the conformance tests. Defaults come from `Params`.
template <class Params>
class Declaration {
 public:
  Declaration(std::string name, std::string help) : info_{std::move(name), std::move(help)} {}

  template <class T>
  Declaration& param(std::string_view name, T Params::* member, Range range,
                     std::string_view help) {
    info_.add_param(name, help, detail::param_type<T>(), range, {},
                    detail::access_to<T>(defaults_.*member, &defaults_), &defaults_);
    return *this;
  }

  template <class T>
  Declaration& param(std::string_view name, T Params::* member, std::string_view help) {
    return param(name, member, Range{}, help);
  }

  /// A parameter that is an enum. `choices` names its values, in order.
  template <class Enum>
  Declaration& choice(std::string_view name, Enum Params::* member,
                      const std::vector<std::string>& choices, std::string_view help) {
    info_.add_param(name, help, detail::ParamType::Choice, {}, choices,
                    detail::access_to<std::int64_t>(defaults_.*member, &defaults_), &defaults_);
    return *this;
  }

  /// Marks the previous parameter as required.
  Declaration& required() {
    info_.params.back().required = true;
    return *this;
  }

  /// Marks the previous parameter, an `Extent`, as one that must be a duration.
  Declaration& duration() {
    info_.params.back().is_duration = true;
    return *this;
  }

  /// Marks the previous parameter as the number of inputs, which a `Catalogue` fills in.
  Declaration& counts_inputs() {
    info_.params.back().counts_inputs = true;
    return *this;
  }

  /// Declares how the previous parameter may change without invalidating the stored states.
  Declaration& evolves(Evolves how = Evolves::Freely) {
    info_.params.back().evolves = how;
    return *this;
  }

  /// A store that has this earlier default of the previous parameter opens under the present one.
  Declaration& former_default(Value value) {
    info_.params.back().former_default = std::move(value);
    return *this;
  }

  Declaration& fit(Fit estimate) {
    info_.fit = estimate;
    return *this;
  }

  /// The usual names of the next input, in lower case. A stage that names no inputs reads the
  /// first of them, and one that names the inputs in another order is refused.
  Declaration& input(std::vector<std::string> names) {
    info_.inputs.push_back(std::move(names));
    return *this;
  }

  /// One for each field of the operator's `Output`, in order. A lone output is named `value`.
  Declaration& output(std::string_view name, std::string_view help) {
    info_.add_output(name, help);
    return *this;
  }

  Declaration& details(std::string_view text) {
    info_.details = text;
    return *this;
  }

  Declaration& state_version(std::int64_t version) {
    info_.state_version = version;
    return *this;
  }

  Declaration& example(std::initializer_list<Member> arguments, std::size_t inputs = 1) {
    info_.add_example(arguments, inputs);
    return *this;
  }

  [[nodiscard]] const detail::OperatorInfo& info() const { return info_; }

  /// Returns `params` if each is in its range, and throws `UsageError` if not.
  [[nodiscard]] Params checked(Params params) const {
    info_.check(&params);
    return params;
  }

  /// Parameters from an object of named arguments.
  [[nodiscard]] Params parse(const Value& arguments) const {
    Params params{};
    info_.parse(arguments, &params);
    return params;
  }

  /// The job-file form: `op`, then every parameter that has a value.
  [[nodiscard]] Value describe(const Params& params) const { return info_.describe(&params); }

 private:
  detail::OperatorInfo info_;
  Params defaults_{};
};

}  // namespace stillwell
