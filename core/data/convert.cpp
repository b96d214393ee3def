#include "core/data/convert.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <type_traits>
#include <utility>

#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

using namespace std::chrono_literals;

std::optional<double> to_number(double x) { return x; }
std::optional<double> to_number(std::int64_t x) { return static_cast<double>(x); }
std::optional<double> to_number(Flag flag) { return as_number(flag); }
std::optional<double> to_number(Time /*time*/) { return std::nullopt; }
std::optional<double> to_number(std::string_view text) {
  const std::optional<double> number = parse_number(text);
  return number || !is_gap_placeholder(text) ? number : kMissing;
}

constexpr double kLargestExact = 0x1p53;

bool is_rounded(std::int64_t integer, double number) {
  return number >= 0x1p63 || static_cast<std::int64_t>(number) != integer;
}
bool is_rounded(std::string_view text, double number) { return is_rounded_integer(text, number); }
template <class T>
bool is_rounded(T /*cell*/, double /*number*/) {
  return false;
}

/// The unit, if any, in which `count` since 1970 is a time in this century.
std::optional<Duration> epoch_unit(double count) {
  for (const Duration unit : {Duration{1s}, Duration{1ms}, Duration{1us}, 1ns}) {
    const double nanoseconds = count * static_cast<double>(unit.count());
    if (nanoseconds > 0 && nanoseconds < 0x1p63 &&
        is_of_this_century(Time{Duration{static_cast<std::int64_t>(nanoseconds)}})) {
      return unit;
    }
  }
  return std::nullopt;
}

Duration likely_unit(double since_epoch) {
  Duration unit = 1s;
  for (const double limit : {1e11, 1e14, 1e17}) {
    if (std::abs(since_epoch) >= limit) unit /= 1000;
  }
  return unit;
}

/// Parses cells as times, and infers the unit from the first number that determines one.
class TimeReader {
 public:
  TimeReader(TimeScale& scale, const TimeTextParser* spelling)
      : scale_(&scale), spelling_(spelling) {}

  std::size_t row = 0;
  /// Why the last cell was rejected, if a specific reason is known.
  mutable std::string objection;

  /// Returns `kNoTime` if the cell is missing, and `nullopt` if it is not a time.
  std::optional<Time> operator()(Time time) const { return time; }
  std::optional<Time> operator()(Flag /*flag*/) const { return std::nullopt; }

  std::optional<Time> operator()(std::int64_t count) const {
    if (spelling_ != nullptr && spelling_->reads_integers()) return (*this)(std::to_string(count));
    const auto as_number = [&] { return static_cast<double>(count); };
    const std::optional<Duration> unit = scale_->unit ? scale_->unit : epoch_unit(as_number());
    if (!unit) {
      objection =
          "is an integer whose size does not show its unit. Give time_unit: s, ms, us or ns";
      return std::nullopt;
    }
    if (!scale_->unit && spelling_ != nullptr) {  // Rejects date-like 2026010123.
      (void)spelling_->read(std::to_string(count), row, false, objection);
      if (!objection.empty()) return std::nullopt;
    }
    std::int64_t nanoseconds = 0;
    const bool overflows = __builtin_mul_overflow(count, unit->count(), &nanoseconds);
    return accept_unit(*unit, overflows ? std::nullopt : std::optional{Duration{nanoseconds}},
                       as_number);
  }

  // Converts through the shortest text, so that 0.1 in a frame is the same time as 0.1 in a file.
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

  /// The time of a cell that its source has parsed, if that leaves no doubt, or else `kNoTime`.
  [[nodiscard]] Time known(const Column& column, std::string_view text) const {
    constexpr std::size_t kLongestExact = 16;
    if (column.parsed_times != nullptr && column.parsed_times[row] != kNoTime) {
      return column.parsed_times[row];
    }
    if (column.parsed_numbers == nullptr || text.size() > kLongestExact) return kNoTime;
    const double count = column.parsed_numbers[row];
    return count > 0 && count == static_cast<double>(static_cast<std::int64_t>(count))
               ? known(column, static_cast<std::int64_t>(count))
               : kNoTime;
  }
  [[nodiscard]] Time known(const Column& /*column*/, std::int64_t count) const {
    std::int64_t nanoseconds = 0;
    if (!takes_counts_ || !scale_->is_epoch || !scale_->unit ||
        __builtin_mul_overflow(count, scale_->unit->count(), &nanoseconds)) {
      return kNoTime;
    }
    const Time time{Duration{nanoseconds}};
    return is_of_this_century(time) ? time : kNoTime;
  }
  template <class T>
  [[nodiscard]] Time known(const Column& /*column*/, T /*cell*/) const {
    return kNoTime;
  }

 private:
  /// Whether the text is digits around one comma that cannot be a thousands separator.
  static bool has_decimal_comma(std::string_view text) {
    const std::size_t comma = text.find_first_not_of("0123456789");
    return comma < text.size() && text[comma] == ',' &&
           comma == text.find_last_not_of("0123456789") &&
           (comma > 3 || text.size() - comma != 4 || text.front() == '0');
  }

  [[nodiscard]] std::optional<Time> read(std::string_view text) const {
    const std::optional<Time> time =
        spelling_ != nullptr ? spelling_->read(text, row, scale_->unit.has_value(), objection)
                             : parse_time(text);
    if (time || !objection.empty()) return time;
    if (is_missing_marker(text)) return kNoTime;
    const auto as_number = [&] { return parse_number(text).value_or(0); };
    const Duration unit = scale_->unit ? *scale_->unit : likely_unit(as_number());
    return accept_unit(unit, parse_multiple(trim(text), unit), as_number);
  }

  /// `since_epoch` is empty if the count is too large for the unit.
  [[nodiscard]] std::optional<Time> accept_unit(Duration unit, std::optional<Duration> since_epoch,
                                                const auto& as_number) const {
    if (since_epoch && is_of_this_century(Time{*since_epoch})) {
      scale_->is_epoch = true;
    } else if (scale_->is_epoch || !since_epoch) {
      if (const auto other = epoch_unit(as_number()); other && other != unit) {
        objection = "is a time of this century in " + time_unit_name(*other) +
                    ", but this column counts " + time_unit_name(unit) + " (see time_unit)";
        return std::nullopt;
      }
    }
    if (!since_epoch) return std::nullopt;
    scale_->unit = unit;
    return Time{*since_epoch};
  }

  TimeScale* scale_;
  const TimeTextParser* spelling_;
  bool takes_counts_ = spelling_ == nullptr || !spelling_->reads_integers();
  mutable Buffer digits_;
};

std::string not_a_time(const std::optional<Duration>& unit, bool takes_format) {
  const std::string number =
      unit ? "a number of " + time_unit_name(*unit) + " since 1970 (see time_unit)"
           : "a number since 1970";
  return "is not a time from 1678 to 2261: expected ISO 8601 or " + number +
         (takes_format ? ". For another form, give time_format" : "");
}

}  // namespace

bool is_of_this_century(Time time) {
  using std::chrono::sys_days;
  return time >= sys_days{2000y / 1 / 1} && time < sys_days{2100y / 1 / 1};
}

bool is_rounded_integer(std::string_view text, double number) {
  text = trim(text);
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  std::uint64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  return error == std::errc{} && end == text.data() + text.size() &&
         (std::abs(number) >= 0x1p64 || static_cast<std::uint64_t>(std::abs(number)) != size);
}

void report(Problems& problems, const Column& column, const std::string& name, std::size_t row,
            std::string reason) {
  Buffer value;
  column.append_text(value, row);
  problems.push_back({row, std::move(reason), name, std::string{value.view()}});
}

const double* read_numbers(const Column& column, const std::string& name,
                           std::vector<double>& scratch, Problems& problems, bool may_round) {
  if (const auto* numbers = std::get_if<std::span<const double>>(&column.cells)) {
    return numbers->data();
  }
  const double* const parsed = column.parsed_numbers;
  if (parsed != nullptr && std::none_of(parsed, parsed + column.size(), is_missing)) return parsed;
  scratch.resize(column.size());
  std::visit(
      [&](auto cells) {
        for (std::size_t i = 0; i < cells.size(); ++i) {
          if (parsed != nullptr && !is_missing(parsed[i])) {
            scratch[i] = parsed[i];
            continue;
          }
          const auto number = column.kind(i) == CellKind::Null ? kMissing : to_number(cells[i]);
          if (!number) report(problems, column, name, i, std::string{kNotANumber});
          scratch[i] = number.value_or(kMissing);
          if (std::abs(scratch[i]) >= kLargestExact && !may_round &&
              is_rounded(cells[i], scratch[i])) [[unlikely]] {
            report(problems, column, name, i, std::string{kRoundedInteger});
          }
        }
      },
      column.cells);
  return scratch.data();
}

const Scalar* read_scalars(const Column& column, std::vector<Scalar>& scratch, Buffer& digits) {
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
            const bool exact = std::abs(static_cast<double>(cells[i])) < kLargestExact;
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

const Time* read_times(const Column& column, const std::string& name, TimeScale& scale,
                       std::vector<Time>& scratch, Problems& problems,
                       const TimeTextParser* spelling) {
  const auto* times = std::get_if<std::span<const Time>>(&column.cells);
  if (times != nullptr && std::ranges::count(*times, kNoTime) == 0) return times->data();

  scratch.resize(column.size());
  TimeReader read{scale, spelling};
  std::visit(
      [&](auto cells) {
        for (std::size_t i = 0; i < cells.size(); ++i) {
          read.row = i;
          const bool is_null = column.kind(i) == CellKind::Null;
          scratch[i] = is_null ? kNoTime : read.known(column, cells[i]);
          if (scratch[i] != kNoTime) continue;
          const auto time = is_null ? kNoTime : read(cells[i]);
          scratch[i] = time.value_or(kNoTime);
          if (scratch[i] != kNoTime) continue;
          if (time) read.objection = "is a missing time, or one outside 1678 to 2261";
          if (read.objection.empty()) read.objection = not_a_time(scale.unit, spelling != nullptr);
          report(problems, column, name, i, std::exchange(read.objection, {}));
        }
      },
      column.cells);
  return scratch.data();
}

}  // namespace stillwell::detail
