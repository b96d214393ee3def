#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stillwell/core/time.hpp"
#include "stillwell/core/value.hpp"

namespace stillwell {

/// A number of rows (`20`) or a duration (`5min`, `"5m"`).
class Extent {
 public:
  /// No extent. An operator that needs one refuses it.
  constexpr Extent() = default;
  template <class T>
    requires std::integral<T> || std::floating_point<T>
  constexpr Extent(T rows) : kind_(Kind::Rows), rows_(static_cast<double>(rows)) {}
  template <class Rep, class Period>
  constexpr Extent(std::chrono::duration<Rep, Period> duration)
      : kind_(Kind::Duration), duration_(std::chrono::round<Duration>(duration)) {}
  /// Throws `UsageError` unless the text is a duration.
  Extent(std::string_view duration);
  template <std::size_t N>
  Extent(const char (&duration)[N]) : Extent(std::string_view{duration}) {}

  [[nodiscard]] constexpr bool empty() const { return kind_ == Kind::None; }
  [[nodiscard]] constexpr bool is_duration() const { return kind_ == Kind::Duration; }
  [[nodiscard]] constexpr double rows() const { return rows_; }
  [[nodiscard]] constexpr Duration duration() const { return duration_; }

 private:
  enum class Kind : std::uint8_t { None, Rows, Duration };

  Kind kind_ = Kind::None;
  double rows_ = 0;
  Duration duration_{};
};

/// A number, a vector or a matrix. Each operator defines how it interprets the first two.
class Array {
 public:
  Array() = default;
  Array(double number) : numbers_{number} {}
  /// A template, so that `{{1}, {2}}` is taken as rows.
  template <class = void>
  Array(std::initializer_list<double> numbers) : Array(std::vector<double>(numbers)) {}
  Array(std::vector<double> numbers) : numbers_(std::move(numbers)), rank_(1) {}
  /// Throws `UsageError` if the rows differ in length.
  Array(std::initializer_list<std::initializer_list<double>> rows);
  explicit Array(const std::vector<std::vector<double>>& rows);

  [[nodiscard]] bool empty() const { return numbers_.empty(); }
  /// 0 for a number, 1 for a list, 2 for rows.
  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t columns() const { return numbers_.size() / rows_; }
  /// The elements in row-major order.
  [[nodiscard]] const std::vector<double>& numbers() const { return numbers_; }

 private:
  std::vector<double> numbers_;
  std::size_t rows_ = 1;
  int rank_ = 0;
};

/// A parameter that names a column, whose cells give the parameter's value for each row.
///
/// Names are interned for the life of the process, so that parameters stay trivially copyable and
/// a batch loop can keep them in registers.
class ColumnName {
 public:
  /// No column.
  constexpr ColumnName() = default;
  /// Throws `UsageError` if the name is empty.
  explicit ColumnName(std::string_view name);
  template <std::size_t N>
  ColumnName(const char (&name)[N]) : ColumnName(std::string_view{name}) {}

  [[nodiscard]] constexpr bool empty() const { return name_ == nullptr; }
  [[nodiscard]] std::string name() const { return empty() ? std::string{} : *name_; }

 private:
  const std::string* name_ = nullptr;
};

inline ColumnName col(std::string_view name) { return ColumnName{name}; }

/// A number (`30`), a column (`col("limit")`) or neither. As an optional, it holds the number.
class Level : public std::optional<double> {
 public:
  constexpr Level() = default;
  template <class T>
    requires std::integral<T> || std::floating_point<T>
  constexpr Level(T x) : std::optional<double>(static_cast<double>(x)) {}
  constexpr Level(std::optional<double> x) : std::optional<double>(x) {}
  constexpr Level(std::nullopt_t /*none*/) {}
  constexpr Level(ColumnName name) : column_(name) {}

  [[nodiscard]] constexpr bool empty() const { return !has_value() && !is_column(); }
  [[nodiscard]] constexpr bool is_column() const { return !column_.empty(); }
  [[nodiscard]] constexpr const std::optional<double>& number() const { return *this; }
  [[nodiscard]] constexpr ColumnName column() const { return column_; }

 private:
  ColumnName column_;
};

/// A JSON document, given as its text, as an object or as a file's path. A file is read at once,
/// and only its text is kept, so a stored job does not depend on the file.
class Document {
 public:
  static constexpr std::size_t kMostBytes = std::size_t{32} << 20;

  Document() = default;
  /// Throws `UsageError` if the file cannot be read, or the text has over `kMostBytes`.
  Document(std::string_view text_or_path);
  Document(const std::string& text_or_path) : Document(std::string_view{text_or_path}) {}
  Document(const char* text_or_path) : Document(std::string_view{text_or_path}) {}

  /// Whether a text is a file's path, and not a document.
  static bool is_path(std::string_view text);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// The numbers that a parameter may take: `above(0).at_most(1)`. NaN and infinity never pass.
struct Range {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  bool includes_low = false;
  bool includes_high = false;
  bool integers = false;

  [[nodiscard]] constexpr Range at_most(double x) const {
    return {low, x, includes_low, true, integers};
  }
  [[nodiscard]] constexpr Range below(double x) const {
    return {low, x, includes_low, false, integers};
  }
  [[nodiscard]] constexpr Range whole() const {
    return {low, high, includes_low, includes_high, true};
  }

  [[nodiscard]] bool contains(double x) const;
  /// Such as `(0, 1]`. Empty if every finite number passes.
  [[nodiscard]] std::string text() const;
};

constexpr Range above(double x) { return {.low = x}; }
constexpr Range at_least(double x) { return {.low = x, .includes_low = true}; }

namespace detail {

inline constexpr std::int64_t kMaxWindowRows = 100'000'000;

inline constexpr Range kWindowRows = at_least(1).at_most(kMaxWindowRows).whole();

/// For a window with one weight per row: the weights are computed up front and used on every row.
inline constexpr Range kWeightedRows = at_least(1).at_most(1'000'000).whole();

}  // namespace detail

}  // namespace stillwell
