#include "core/text/written_time.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

constexpr std::array<std::string_view, 12> kMonths{"january",   "february", "march",    "april",
                                                   "may",       "june",     "july",     "august",
                                                   "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays{"monday", "tuesday",  "wednesday", "thursday",
                                                    "friday", "saturday", "sunday"};

char fold_case(char c) { return static_cast<char>(c | 0x20); }

/// Parses a date and time. Each method consumes its part from the front of the remaining text.
class TimeScanner {
 public:
  explicit TimeScanner(std::string_view text) : rest_(trim(text)) {}

  std::optional<WrittenTime> scan() {
    if (name_among(kWeekdays) > 0) skip_separators();
    if (!(digits_ahead() == 0 ? date_from_month() : date_from_number())) return std::nullopt;
    if (!rest_.empty() && !has_clock_) {
      if (!skip('T') && !skip('t') && !skip(':') && !skip('_')) skip_separators();
      if (word("at")) skip_separators();
      if (!clock() || !zone()) return std::nullopt;
    }
    return rest_.empty() ? std::optional{found_} : std::nullopt;
  }

 private:
  bool skip(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }
  void skip_separators(std::string_view signs = " ,.") {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(signs), rest_.size()));
  }

  [[nodiscard]] std::size_t digits_ahead() const {
    const auto is_numeral = [](char c) { return c >= '0' && c <= '9'; };
    return static_cast<std::size_t>(std::ranges::find_if_not(rest_, is_numeral) - rest_.begin());
  }
  int take(std::size_t digits) {
    int value = 0;
    for (const char c : rest_.substr(0, digits)) value = (10 * value) + (c - '0');
    rest_.remove_prefix(digits);
    return value;
  }
  bool small_number(int& value) {
    const std::size_t digits = digits_ahead();
    if (digits == 0 || digits > 2) return false;
    value = take(digits);
    return true;
  }

  [[nodiscard]] std::string_view letters() const {
    const auto is_letter = [](char c) { return fold_case(c) >= 'a' && fold_case(c) <= 'z'; };
    return {rest_.begin(), std::ranges::find_if_not(rest_, is_letter)};
  }
  bool word(std::string_view wanted) {
    if (!std::ranges::equal(letters(), wanted, {}, fold_case)) return false;
    rest_.remove_prefix(wanted.size());
    return true;
  }
  /// Consumes a name or a prefix of three or more letters. Returns its 1-based index, or 0 if none.
  int name_among(std::span<const std::string_view> names) {
    const std::size_t length = letters().size();
    for (std::size_t i = 0; length >= 3 && i < names.size(); ++i) {
      if (word(names[i].substr(0, length))) return static_cast<int>(i) + 1;
    }
    return 0;
  }

  bool year() {
    const std::size_t digits = digits_ahead();
    if (digits != 2 && digits != 4) return false;
    found_.year = take(digits);
    found_.is_year_short = digits == 2;
    if (digits == 2) found_.year += found_.year < 69 ? 2000 : 1900;  // The POSIX pivot.
    return true;
  }

  bool day() {
    if (!small_number(found_.second)) return false;
    (void)(word("st") || word("nd") || word("rd") || word("th"));
    return true;
  }

  /// March 4, 2026; or Mar 4 10:15:00 UTC 2026.
  bool date_from_month() {
    found_.first = name_among(kMonths);
    skip_separators(" ./-");
    if (found_.first == 0 || !day()) return false;
    skip_separators(" ,/-");
    has_clock_ = rest_.substr(digits_ahead()).starts_with(':');
    if (has_clock_ && !(clock() && zone())) return false;
    skip_separators(" ");
    return year();
  }

  bool date_from_number() {
    if (digits_ahead() == 4 || digits_ahead() == 8) return date_from_year();
    if (!day()) return false;
    const char sign = rest_.empty() ? ' ' : rest_.front();
    skip_separators(" ./-");
    if (word("of")) skip_separators();
    found_.first = name_among(kMonths);
    if (found_.first > 0) {
      skip_separators(" ,./-");
      return year();
    }
    if (sign == ' ' || !small_number(found_.first) || !skip(sign)) return false;
    found_.needs_order = sign != '.';  // With dots the day comes first everywhere.
    if (found_.needs_order) std::swap(found_.first, found_.second);
    return year();
  }

  bool date_from_year() {
    found_.year = take(4);
    if (digits_ahead() == 4) {
      found_.first = take(2);
      found_.second = take(2);
      return true;
    }
    const char sign = rest_.empty() ? '\0' : rest_.front();
    if (!skip('-') && !skip('/') && !skip('.')) return false;
    found_.first = name_among(kMonths);
    const bool is_month = found_.first > 0 || (sign != '.' && rest_.size() == 2);
    if (found_.first == 0 && !small_number(found_.first)) return false;
    found_.second = 1;  // A month alone, as in 2025-01, is its first day.
    return (is_month && rest_.empty()) || (skip(sign) && small_number(found_.second));
  }

  bool two_digits(int& number) { return digits_ahead() == 2 && small_number(number); }

  bool clock() {
    int hour = 0;
    int minute = 0;
    int second = 0;
    bool has_second = digits_ahead() == 6;
    bool has_minute = has_second || digits_ahead() == 4;
    if (has_minute) {
      hour = take(2);
      minute = take(2);
      second = take(has_second ? 2 : 0);
    } else {
      if (!small_number(hour)) return false;
      has_minute = skip(':');
      if (has_minute && !two_digits(minute)) return false;
      has_second = has_minute && skip(':');
      if (has_second && !two_digits(second)) return false;
    }
    found_.of_day = std::chrono::seconds{(60 * minute) + second};
    if (has_second && !fraction()) return false;
    const std::optional<bool> is_afternoon = half_of_day();
    if (is_afternoon ? hour < 1 || hour > 12 : !has_minute) return false;
    if (is_afternoon) hour = (hour % 12) + (*is_afternoon ? 12 : 0);
    found_.of_day += std::chrono::hours{hour};
    return minute < 60 && second <= 60 && (hour < 24 || found_.of_day == std::chrono::hours{24});
  }

  bool fraction() {
    if (!skip('.') && !skip(',')) return true;
    const std::size_t digits = digits_ahead();
    const std::size_t kept = std::min<std::size_t>(digits, 9);
    Duration part{take(kept)};
    for (std::size_t i = kept; i < 9; ++i) part *= 10;
    rest_.remove_prefix(digits - kept);
    found_.of_day += part;
    return digits > 0;
  }

  std::optional<bool> half_of_day() {
    constexpr std::string_view kNarrowSpace = "\u202F";
    if (rest_.starts_with(kNarrowSpace)) rest_.remove_prefix(kNarrowSpace.size());
    skip_separators(" ");
    if (word("am")) return false;
    if (word("pm")) return true;
    if (!rest_.starts_with("a.m.") && !rest_.starts_with("p.m.")) return std::nullopt;
    return std::exchange(rest_, rest_.substr(4)).front() == 'p';
  }

  bool zone() {
    skip_separators(" ");
    if (word("z") || word("utc") || word("gmt")) found_.offset.emplace();
    const bool is_west = skip('-');
    if (is_west || skip('+')) {
      int hours = 0;
      int minutes = 0;
      if (digits_ahead() == 4) {
        hours = take(2);
        minutes = take(2);
      } else if (!small_number(hours) || (skip(':') && !small_number(minutes))) {
        return false;
      }
      if (hours > 23 || minutes > 59) return false;
      found_.offset.emplace((is_west ? -1 : 1) * ((60 * hours) + minutes));
    }
    // After an offset, a name adds nothing.
    skip_separators(" ");
    if (found_.offset && (rest_.starts_with('[') || rest_.starts_with('('))) rest_ = {};
    if (!found_.offset) found_.zone_name = letters();
    rest_.remove_prefix(letters().size());
    return true;
  }

  std::string_view rest_;
  WrittenTime found_;
  bool has_clock_ = false;
};

}  // namespace

std::optional<WrittenTime> read_written_time(std::string_view text) {
  return TimeScanner{text}.scan();
}

}  // namespace stillwell::detail
