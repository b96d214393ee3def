#include "stillwell/core/convert.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "stillwell/core/text.hpp"

namespace stillwell {

std::string Problem::text() const {
  if (column.empty()) return reason;
  return "column " + detail::quote(column) + ": " + detail::quote(value) + " " + reason;
}

namespace detail {
namespace {

using namespace std::chrono_literals;

std::optional<double> to_number(double x) { return x; }
std::optional<double> to_number(std::int64_t x) { return static_cast<double>(x); }
std::optional<double> to_number(Flag flag) { return as_number(flag); }
std::optional<double> to_number(Time /*time*/) { return std::nullopt; }
std::optional<double> to_number(std::string_view text) {
  const std::optional<double> number = parse_number(text);
  return number || !marks_gap(text) ? number : kMissing;
}

Duration likely_unit(double since_epoch) {
  Duration unit = 1s;
  for (const double limit : {1e11, 1e14, 1e17}) {
    if (std::abs(since_epoch) >= limit) unit /= 1000;
  }
  return unit;
}

/// Reads cells as times, and settles the unit at the first number that gives one.
class TimeReader {
 public:
  TimeReader(std::optional<Duration>& unit, const TimeSpelling* spelling)
      : unit_(&unit), spelling_(spelling) {}

  std::size_t row = 0;
  /// What the spelling has against the last cell.
  mutable std::string objection;

  /// `kNoTime` if the cell is missing, and nothing if it is no time.
  std::optional<Time> operator()(Time time) const { return time; }
  std::optional<Time> operator()(Flag /*flag*/) const { return std::nullopt; }

  std::optional<Time> operator()(std::int64_t count) const {
    if (spelling_ != nullptr && spelling_->reads_integers()) return (*this)(std::to_string(count));
    const Duration unit = unit_->value_or(1ns);
    std::int64_t nanoseconds = 0;
    if (__builtin_mul_overflow(count, unit.count(), &nanoseconds)) return std::nullopt;
    return settle(unit, Duration{nanoseconds});
  }

  // By way of its shortest text, so that 0.1 in a frame is the same time as 0.1 in a file.
  std::optional<Time> operator()(double count) const {
    if (is_missing(count)) return kNoTime;
    digits_.clear();
    append_number(digits_, count);
    return (*this)(digits_.view());
  }

  std::optional<Time> operator()(std::string_view text) const {
    const std::optional<Time> time = read(text);
    if (time || !has_decimal_comma(trim(text))) return time;
    std::string usual{text};
    std::ranges::replace(usual, ',', '.');
    objection.clear();
    return read(usual);
  }

 private:
  /// Whether it is digits around one comma, which cannot be parting thousands.
  static bool has_decimal_comma(std::string_view text) {
    const std::size_t comma = text.find_first_not_of("0123456789");
    return comma < text.size() && text[comma] == ',' &&
           comma == text.find_last_not_of("0123456789") &&
           (comma > 3 || text.size() - comma != 4 || text.front() == '0');
  }

  [[nodiscard]] std::optional<Time> read(std::string_view text) const {
    const std::optional<Time> time = spelling_ != nullptr
                                         ? spelling_->read(text, row, unit_->has_value(), objection)
                                         : parse_time(text);
    if (time || !objection.empty()) return time;
    if (spells_missing(text)) return kNoTime;
    const Duration unit = *unit_ ? **unit_ : likely_unit(parse_number(text).value_or(0));
    const auto since_epoch = parse_multiple(trim(text), unit);
    if (!since_epoch) return std::nullopt;
    return settle(unit, *since_epoch);
  }

  [[nodiscard]] Time settle(Duration unit, Duration since_epoch) const {
    *unit_ = unit;
    return Time{since_epoch};
  }

  std::optional<Duration>* unit_;
  const TimeSpelling* spelling_;
  mutable Buffer digits_;
};

std::string not_a_time(const std::optional<Duration>& unit, bool takes_format) {
  const std::string number =
      unit ? "a number of " + format_duration(*unit).substr(1) + " since 1970 (see time_unit)"
           : "a number since 1970";
  return "is not a time from 1678 to 2261: expected ISO 8601 or " + number +
         (takes_format ? ". For another form, give time_format" : "");
}

}  // namespace

void report(Problems& problems, const Column& column, const std::string& name, std::size_t row,
            std::string reason) {
  Buffer value;
  column.append_text(value, row);
  problems.push_back({row, std::move(reason), name, std::string{value.view()}});
}

const double* read_numbers(const Column& column, const std::string& name,
                           std::vector<double>& scratch, Problems& problems) {
  if (const auto* numbers = std::get_if<std::span<const double>>(&column.cells)) {
    return numbers->data();
  }
  scratch.resize(column.size());
  std::visit(
      [&](auto cells) {
        for (std::size_t i = 0; i < cells.size(); ++i) {
          const auto number = column.kind(i) == CellKind::Null ? kMissing : to_number(cells[i]);
          if (!number) report(problems, column, name, i, "is not a number");
          scratch[i] = number.value_or(kMissing);
        }
      },
      column.cells);
  return scratch.data();
}

const Scalar* read_scalars(const Column& column, std::vector<Scalar>& scratch, Buffer& digits) {
  constexpr std::int64_t kLargestExact = std::int64_t{1} << 53;
  constexpr std::size_t kLongestText = 32;
  digits.clear();
  digits.reserve(column.size() * kLongestText);  // So that no view of it moves.
  const auto as_text = [&](std::size_t i) {
    const std::size_t start = digits.size();
    column.append_text(digits, i);
    return digits.view().substr(start);
  };
  scratch.assign(column.size(), Scalar{});
  std::visit(
      [&]<class T>(std::span<const T> cells) {
        for (std::size_t i = 0; i < cells.size(); ++i) {
          if (column.kind(i) == CellKind::Null) continue;
          if constexpr (std::is_same_v<T, std::int64_t>) {
            const bool exact = cells[i] < kLargestExact && cells[i] > -kLargestExact;
            scratch[i] = exact ? Scalar{cells[i]} : Scalar{as_text(i)};
          } else if constexpr (std::is_same_v<T, Time>) {
            scratch[i] = as_text(i);
          } else if constexpr (std::is_same_v<T, Flag>) {
            scratch[i] = as_number(cells[i]);
          } else {
            scratch[i] = cells[i];
          }
        }
      },
      column.cells);
  return scratch.data();
}

const Time* read_times(const Column& column, const std::string& name, std::optional<Duration>& unit,
                       std::vector<Time>& scratch, Problems& problems,
                       const TimeSpelling* spelling) {
  const auto* times = std::get_if<std::span<const Time>>(&column.cells);
  if (times != nullptr && std::ranges::count(*times, kNoTime) == 0) return times->data();

  scratch.resize(column.size());
  TimeReader read{unit, spelling};
  std::visit(
      [&](auto cells) {
        for (std::size_t i = 0; i < cells.size(); ++i) {
          read.row = i;
          const auto time = column.kind(i) == CellKind::Null ? kNoTime : read(cells[i]);
          scratch[i] = time.value_or(kNoTime);
          if (scratch[i] != kNoTime) continue;
          if (time) read.objection = "is a missing time, or one outside 1678 to 2261";
          if (read.objection.empty()) read.objection = not_a_time(unit, spelling != nullptr);
          report(problems, column, name, i, std::exchange(read.objection, {}));
        }
      },
      column.cells);
  return scratch.data();
}

}  // namespace detail
}  // namespace stillwell
