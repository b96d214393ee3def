#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stillwell/core/fields.hpp"
#include "stillwell/core/inputs.hpp"
#include "stillwell/core/missing.hpp"

// What an operator can give for a row: a `double`, a `Flag`, or a struct with `STILLWELL_FIELDS`
// whose fields are doubles, flags, `Components`, `Labels` and `OptionalText`, each missing by
// default. A chain passes on only numbers, so there a text is a missing value.

namespace stillwell {

/// One output with several numbers, held without allocation. As columns they are numbered from 0,
/// unless there is only one.
class Components {
 public:
  static constexpr std::size_t kCapacity = 64;

  /// `size` missing numbers.
  explicit Components(std::size_t size = 0) : size_(size) {
    std::fill_n(numbers_.begin(), size, kMissing);
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  double& operator[](std::size_t i) { return numbers_[i]; }
  double operator[](std::size_t i) const { return numbers_[i]; }
  [[nodiscard]] const double* begin() const { return numbers_.data(); }
  [[nodiscard]] const double* end() const { return numbers_.data() + size_; }

 private:
  std::size_t size_;
  std::array<double, kCapacity> numbers_;
};

/// A `Scalar` that owns its text: one of the input's values, in a state or an output.
struct Label {
  double number = kMissing;
  std::string text{};
  STILLWELL_FIELDS(number, text)
};

/// One output with several labels, which allocates only for long texts. As columns they are
/// numbered as `Components` are.
class Labels {
 public:
  static constexpr std::size_t kCapacity = 32;

  /// `size` missing values.
  explicit Labels(std::size_t size = 0) : size_(size) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  Label& operator[](std::size_t i) { return labels_[i]; }
  const Label& operator[](std::size_t i) const { return labels_[i]; }

 private:
  std::size_t size_;
  std::array<Label, kCapacity> labels_;
};

/// A column of texts, which exists only if the parameters ask for it. An empty text is missing.
using OptionalText = std::optional<std::string>;

/// The output of every detector.
struct Detection {
  double score = kMissing;
  Flag alarm{};
  STILLWELL_FIELDS(score, alarm)
};

/// Operators output numbers, flags and texts. A stateful map may output the other types too.
enum class OutputType : std::uint8_t { Number, Flag, Integer, Time, Text };

struct OutputColumn {
  std::string name;
  OutputType type = OutputType::Number;
  /// Whether the column repeats values of the input, and so has texts if the input has.
  bool passes_values = false;

  [[nodiscard]] bool may_hold_texts() const { return passes_values || type == OutputType::Text; }
};

namespace detail {

/// The type's name in a schema, such as `float64`.
std::string_view type_name(OutputType type);

inline double as_number(const Scalar& x) { return x.number; }
inline double as_number(std::string_view /*text*/) { return kMissing; }

/// Calls `visit(name, number, value)` for each column of an output. `value` is a double, a flag, a
/// `Scalar` or a string view. `number` is a component's number, or -1 where the name stands alone.
template <class Output, class Visit>
void for_each_column(const Output& output, const Visit& visit, const char* name = "value") {
  if constexpr (HasFields<const Output>) {
    for_each_field(output, [&](const char* field_name, const auto& field) {
      for_each_column(field, visit, field_name);
    });
  } else if constexpr (std::same_as<Output, Components>) {
    for (std::size_t i = 0; i < output.size(); ++i) {
      visit(name, output.size() == 1 ? -1 : static_cast<int>(i), output[i]);
    }
  } else if constexpr (std::same_as<Output, Labels>) {
    for (std::size_t i = 0; i < output.size(); ++i) {
      visit(name, output.size() == 1 ? -1 : static_cast<int>(i),
            output[i].text.empty() ? Scalar{output[i].number} : Scalar{output[i].text});
    }
  } else if constexpr (std::same_as<Output, OptionalText>) {
    if (output) visit(name, -1, std::string_view{*output});
  } else {
    visit(name, -1, output);
  }
}

template <class Output>
std::vector<OutputColumn> columns_of(const Output& output) {
  std::vector<OutputColumn> columns;
  for_each_column(output, [&]<class T>(const char* name, int number, T) {
    OutputType type = std::same_as<T, Flag> ? OutputType::Flag : OutputType::Number;
    if (std::same_as<T, std::string_view>) type = OutputType::Text;
    columns.push_back(
        {name + (number < 0 ? "" : std::to_string(number)), type, std::same_as<T, Scalar>});
  });
  return columns;
}

template <class Output>
double column_at(const Output& output, std::size_t index) {
  double found = kMissing;
  std::size_t at = 0;
  for_each_column(output, [&](const char*, int, auto value) {
    if (at++ == index) found = as_number(value);
  });
  return found;
}

/// The index of the named column. Throws `UsageError`, suggesting the closest name, if not found.
std::size_t find_output(const std::vector<OutputColumn>& columns, std::string_view name);

}  // namespace detail

}  // namespace stillwell
