#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "stillwell/core/params.hpp"
#include "stillwell/core/value.hpp"

namespace stillwell {

enum class ParamType : std::uint8_t { Number, Integer, Boolean, Choice, Extent, Array, Text };

/// How a parameter may change from one run to the next, while the states stay sound.
enum class Evolves : std::uint8_t {
  Never,
  Upward,
  /// A limit, which changes no result. It may grow without `--evolve`.
  Limit,
  /// It may change, or give way to another that is marked so. Having none of them is a different
  /// method.
  InGroup,
  Freely,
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

  /// What it accepts, such as `a number in (0, 1]`.
  [[nodiscard]] std::string accepts() const;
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

/// What is declared about an operator, for programs that do not know its type.
struct OperatorInfo {
  std::string name;
  std::string help;
  /// Longer text for the reference page: the method, its edge cases and the state's size.
  std::string details{};
  /// Goes up when the state's meaning changes. `State::upgrade` then takes the older ones.
  std::int64_t state_version = 1;
  std::vector<ParamInfo> params{};
  std::vector<OutputInfo> outputs{};
  std::vector<Example> examples{};

  /// Throws a `UsageError` that starts with the operator's name.
  [[noreturn]] void refuse(const std::string& reason) const;
  /// Refuses a value that is out of the parameter's range, or null if it is required.
  void check(const ParamInfo& param, const Value& value) const;
  /// Calls `set` with each argument and its parameter's index, refusing unknown names and types.
  void bind(const Value& arguments,
            const std::function<void(std::size_t, const Value&)>& set) const;
};

namespace detail {

Value to_value(const Extent& extent);
Value to_value(const Array& array);
Value to_value(const std::string& text);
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
  } else {
    return param_type<typename T::value_type>();
  }
}

std::size_t choice_index(const Value& value, const std::vector<std::string>& choices);

}  // namespace detail

/// An operator's one declaration. The job file, the Python class and its stub, `stillwell ops`,
/// the reference page, the benchmarks and the conformance tests all come from it. Defaults are
/// those of `Params`.
template <class Params>
class Declaration {
 public:
  Declaration(std::string name, std::string help) : info_{std::move(name), std::move(help)} {}

  template <class T>
  Declaration& param(std::string name, T Params::* member, Range range, std::string help) {
    return add({std::move(name), std::move(help), detail::param_type<T>(), range},
               {[member](const Params& params) { return detail::to_value(params.*member); },
                [member](Params& params, const Value& value) {
                  detail::from_value(value, params.*member);
                }});
  }

  template <class T>
  Declaration& param(std::string name, T Params::* member, std::string help) {
    return param(std::move(name), member, Range{}, std::move(help));
  }

  /// A parameter that is an enum. `choices` names its values, in order.
  template <class Enum>
  Declaration& choice(std::string name, Enum Params::* member,
                      const std::vector<std::string>& choices, std::string help) {
    return add({std::move(name), std::move(help), ParamType::Choice, {}, choices},
               {[=](const Params& params) {
                  return Value{choices.at(static_cast<std::size_t>(params.*member))};
                },
                [=](Params& params, const Value& value) {
                  params.*member = static_cast<Enum>(detail::choice_index(value, choices));
                }});
  }

  /// The parameter before this call must be given.
  Declaration& required() {
    info_.params.back().required = true;
    return *this;
  }

  /// The parameter before this call is the number of inputs. A `Catalogue` fills it in.
  Declaration& counts_inputs() {
    info_.params.back().counts_inputs = true;
    return *this;
  }

  /// The states stay sound if the parameter before this call changes so.
  Declaration& evolves(Evolves how = Evolves::Freely) {
    info_.params.back().evolves = how;
    return *this;
  }

  /// One for each field of the operator's `Output`, in order. A lone output is named `value`.
  Declaration& output(std::string name, std::string help) {
    info_.outputs.push_back({std::move(name), std::move(help)});
    return *this;
  }

  Declaration& details(std::string text) {
    info_.details = std::move(text);
    return *this;
  }

  Declaration& state_version(std::int64_t version) {
    info_.state_version = version;
    return *this;
  }

  Declaration& example(std::initializer_list<Member> arguments, std::size_t inputs = 1) {
    info_.examples.push_back({Value::object(arguments), inputs});
    return *this;
  }

  [[nodiscard]] const OperatorInfo& info() const { return info_; }

  /// Returns `params` if each is in its range, and throws `UsageError` if not.
  [[nodiscard]] Params checked(Params params) const {
    for (std::size_t i = 0; i < access_.size(); ++i) {
      info_.check(info_.params[i], access_[i].get(params));
    }
    return params;
  }

  /// Parameters from an object of named arguments.
  [[nodiscard]] Params parse(const Value& arguments) const {
    Params params{};
    info_.bind(arguments,
               [&](std::size_t i, const Value& value) { access_[i].set(params, value); });
    return params;
  }

  /// The job-file form: `op`, then every parameter that has a value.
  [[nodiscard]] Value describe(const Params& params) const {
    Value description = Value::object({{"op", info_.name}});
    for (std::size_t i = 0; i < access_.size(); ++i) {
      Value value = access_[i].get(params);
      if (!value.is_null()) description.set(info_.params[i].name, std::move(value));
    }
    return description;
  }

 private:
  struct Access {
    std::function<Value(const Params&)> get;
    std::function<void(Params&, const Value&)> set;
  };

  Declaration& add(ParamInfo param, Access access) {
    param.default_value = access.get(Params{});
    info_.params.push_back(std::move(param));
    access_.push_back(std::move(access));
    return *this;
  }

  OperatorInfo info_;
  std::vector<Access> access_;
};

}  // namespace stillwell
