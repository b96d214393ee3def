#include "state/job/time_parser.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "core/text/written_time.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

using std::chrono::seconds;

constexpr std::string_view kExcel = "excel";

cctz::time_zone find_zone(const std::string& name) {
  if (name.starts_with('+') || name.starts_with('-')) {
    const std::optional<Time> epoch = parse_time("1970-01-01T00:00" + name);
    if (epoch) return cctz::fixed_time_zone(-floor<seconds>(epoch->time_since_epoch()));
  }
  // cctz would treat any other string as a file path, or as the machine's local zone.
  const bool is_name = name != "localtime" && !name.starts_with('/') &&
                       name.find_first_of(std::string_view{".:\0", 3}) == std::string::npos;
  if (cctz::time_zone zone; is_name && cctz::load_time_zone(name, &zone)) return zone;
  throw UsageError(fmt::format(
      "timezone: {} is neither an offset such as +02:00 nor a zone in tzdata", quote(name)));
}

/// Translates a Python format for cctz, which renames some fields. Its %Y would consume 20260304.
std::string pattern_of(std::string_view format) {
  static const std::map<char, std::string> renamed{
      {'Y', "E4Y"}, {'F', "E4Y-%m-%d"}, {'f', "E*f"}, {'z', "Ez"}};
  std::string pattern;
  for (std::size_t i = 0; i < format.size(); ++i) {
    pattern += format[i];
    if (format[i] != '%') continue;
    const char field = ++i < format.size() ? format[i] : ' ';
    if (std::string_view{"YymdeHIMSfpbBhaAzFTD%"}.find(field) == std::string_view::npos) {
      throw UsageError("time_format: cannot read the field " + quote(format.substr(i - 1, 2)));
    }
    pattern += renamed.contains(field) ? renamed.at(field) : std::string{field};
  }
  if (pattern.find('%') != std::string::npos) return pattern;
  throw UsageError("time_format must have fields such as %Y, or be excel, not " + quote(format));
}

bool is_count(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return (c >= '0' && c <= '9') || c == '.'; }) &&
         std::ranges::count(text, '.') <= 1;
}

/// Returns an error message if a column's first number could be a date rather than an epoch count.
std::string date_ambiguity(std::string_view count) {
  const std::string_view whole = count.substr(0, count.find('.'));
  const double number = parse_number(count).value_or(0);
  std::string_view format;
  if (number >= 36'526 && number < 55'000) format = kExcel;  // The years 2000 to 2050.
  // Ten digits that start with 20 are either epoch seconds in the 2030s or a date with an hour.
  const bool has_hour = whole.size() == 10 && whole.starts_with("20") && whole.substr(8) < "24";
  if ((has_hour || whole.size() == 6 || whole.size() == 8 || whole.size() == 12 ||
       whole.size() == 14) &&
      (whole.starts_with("19") || whole.starts_with("20")) &&
      parse_time(fmt::format("{}-{}-{}", whole.substr(0, 4), whole.substr(4, 2),
                             whole.size() == 6 ? "01" : whole.substr(6, 2)))) {
    format = std::string_view{"%Y%m%d%H%M%S"}.substr(0, whole.size() - 2);
  } else if (count.size() == 6 && count >= "20" && count < "40" &&
             parse_time(fmt::format("20{}-{}-{}", count.substr(0, 2), count.substr(2, 2),
                                    count.substr(4)))) {
    format = "%y%m%d";
  }
  if (format.empty()) return {};
  return fmt::format(
      "could be a date or a count since 1970. For a date, give the time_format {}; for a count, "
      "give time_unit",
      format);
}

}  // namespace

class TimeParser::Spelling final : public TimeTextParser {
 public:
  Spelling(const TimeParser& time_parser, std::span<const Origin* const> origins,
           std::vector<RepeatedTime>* repeated)
      : time_parser_(&time_parser), origins_(origins), repeated_(repeated) {}

  std::optional<Time> read(std::string_view text, std::size_t row, bool has_unit,
                           std::string& objection) const override {
    row_ = row;
    if (time_parser_->has_format()) return by_format(trim(text), objection);
    if (const auto time = time_parser_->zone_ ? std::nullopt : parse_time(text)) return time;
    if (is_count(trim(text))) {
      if (!has_unit) objection = date_ambiguity(trim(text));
      return std::nullopt;
    }
    const std::optional<WrittenTime> written = read_written_time(text);
    if (!written) return std::nullopt;
    const DateOrder order =
        origins_.empty() ? DateOrder::Unknown : origins_[origins_.size() == 1 ? 0 : row]->dates;
    return resolve(*written, order, objection);
  }

  [[nodiscard]] bool reads_integers() const override { return time_parser_->has_format(); }

 private:
  std::optional<Time> by_format(std::string_view text, std::string& objection) const {
    if (is_missing_marker(text)) return std::nullopt;
    if (time_parser_->format_ == kExcel) {
      // Excel's day 25,569 is 1970-01-01. A day count in a double is precise only to milliseconds.
      constexpr std::chrono::days kEpoch{25'569};
      const auto span = parse_multiple(text, std::chrono::days{1});
      if (span && *span >= Duration{}) {
        const auto since = round<std::chrono::milliseconds>(*span - kEpoch);
        return in_zone(floor<seconds>(since), since - floor<seconds>(since), objection);
      }
    } else if (const auto shown = by_pattern(text)) {
      const auto [whole, fraction] = *shown;
      return time_parser_->pattern_has_zone_ ? in_range(whole, fraction, objection)
                                             : in_zone(whole, fraction, objection);
    }
    objection = "does not fit the time_format " + time_parser_->format_;
    return std::nullopt;
  }

  /// Parses twice, first as whole seconds, because nanoseconds would overflow for a distant year.
  [[nodiscard]] std::optional<std::pair<seconds, Duration>> by_pattern(
      std::string_view text) const {
    const std::string input{text};
    cctz::time_point<seconds> whole;
    if (!cctz::parse(time_parser_->pattern_, input, cctz::utc_time_zone(), &whole)) return {};
    Time exact{};
    if (!fits(whole.time_since_epoch())) return std::pair{whole.time_since_epoch(), Duration{}};
    (void)cctz::parse(time_parser_->pattern_, input, cctz::utc_time_zone(), &exact);
    return std::pair{whole.time_since_epoch(), exact - whole};
  }

  std::optional<Time> resolve(WrittenTime written, DateOrder order, std::string& objection) const {
    if (order == DateOrder::Unknown && written.is_ambiguous()) objection = kAmbiguousDate;
    if (order == DateOrder::Unknown) order = written.implied_order();
    if (written.needs_order && written.is_year_short && order != DateOrder::MonthFirst) {
      objection =
          "could have the day or the year first. Say which with time_format, such as %d/%m/%y";
    }
    if (!written.zone_name.empty()) {
      objection = fmt::format(
          "has the zone {}, which is no offset. Give timezone, and a time_format that has those "
          "letters",
          written.zone_name);
    }
    if (!objection.empty()) return std::nullopt;
    const bool swaps = written.needs_order && order == DateOrder::DayFirst;
    const std::chrono::year_month_day date = std::chrono::year{written.year} /
                                             (swaps ? written.second : written.first) /
                                             (swaps ? written.first : written.second);
    if (!date.ok()) {
      if (!written.needs_order) return std::nullopt;
      objection =
          fmt::format("is no date with the {} first (see time_format)", swaps ? "day" : "month");
      return std::nullopt;
    }
    const seconds whole =
        std::chrono::sys_days{date}.time_since_epoch() + floor<seconds>(written.of_day);
    const Duration fraction = written.of_day % seconds{1};
    return written.offset ? in_range(whole - *written.offset, fraction, objection)
                          : in_zone(whole, fraction, objection);
  }

  /// Converts a local time in the job's time zone to UTC.
  std::optional<Time> in_zone(seconds shown, Duration fraction, std::string& objection) const {
    if (!time_parser_->zone_ || !fits(shown)) return in_range(shown, fraction, objection);
    const auto found = time_parser_->zone_->lookup(cctz::civil_second{} + shown.count());
    const bool is_repeated = found.kind == cctz::time_zone::civil_lookup::REPEATED;
    if (found.kind == cctz::time_zone::civil_lookup::SKIPPED) {
      objection = "was skipped by the clocks of " + time_parser_->zone_->name();
    } else if (is_repeated && repeated_ != nullptr) {
      repeated_->push_back({row_, found.post - found.pre});
    } else if (is_repeated && time_parser_->ambiguous_.empty()) {
      objection = time_parser_->repeated_time_reason();
    }
    if (!objection.empty()) return std::nullopt;
    const auto whole = is_repeated && time_parser_->ambiguous_ == "later" ? found.post : found.pre;
    return in_range(whole.time_since_epoch(), fraction, objection);
  }

  static bool fits(seconds whole) {
    constexpr seconds kLimit = floor<seconds>(Duration::max());
    return whole > -kLimit && whole < kLimit;
  }

  static std::optional<Time> in_range(seconds whole, Duration fraction, std::string& objection) {
    if (fits(whole)) return Time{whole + fraction};
    objection = "is not a time from 1678 to 2261";
    return std::nullopt;
  }

  const TimeParser* time_parser_;
  std::span<const Origin* const> origins_;
  std::vector<RepeatedTime>* repeated_;
  mutable std::size_t row_ = 0;
};

TimeParser::TimeParser(std::string format, const std::string& timezone, std::string ambiguous_time)
    : format_(std::move(format)), ambiguous_(std::move(ambiguous_time)) {
  if (has_format() && format_ != kExcel) pattern_ = pattern_of(format_);
  pattern_has_zone_ = pattern_.find("%Ez") != std::string::npos;
  if (!timezone.empty()) zone_ = find_zone(timezone);
  if (!ambiguous_.empty() && ambiguous_ != "earlier" && ambiguous_ != "later") {
    throw UsageError("ambiguous_time must be earlier or later, not " + quote(ambiguous_));
  }
}

std::string TimeParser::repeated_time_reason() const {
  return fmt::format(
      "came twice in {}, and the key's earlier rows do not show which is meant. Say which with "
      "ambiguous_time: earlier or later",
      zone_.value_or(cctz::utc_time_zone()).name());
}

std::string TimeParser::write(Time time) const {
  const cctz::time_zone zone = zone_.value_or(cctz::utc_time_zone());
  if (!pattern_.empty()) {
    const std::string text = cctz::format(pattern_, time, zone);
    if (Time again; cctz::parse(pattern_, text, zone, &again) && again == time) return text;
  }
  const Duration ahead = offset(time);
  if (ahead == Duration{} || ahead % std::chrono::minutes{1} != Duration{})
    return format_time(time);
  return cctz::format("%E4Y-%m-%dT%H:%M:%E*S%Ez", time, zone);
}

Duration TimeParser::offset(Time time) const {
  return seconds{zone_ ? zone_->lookup(floor<seconds>(time)).offset : 0};
}

const Time* TimeParser::read(const Column& column, const std::string& name,
                             std::span<const Origin* const> origins, TimeScale& scale,
                             std::vector<Time>& scratch, Problems& problems,
                             std::vector<RepeatedTime>* repeated) const {
  const Spelling spelling{*this, origins, repeated};
  Column cells = column;
  if (has_format() || zone_) cells.parsed_times = nullptr;
  return read_times(cells, name, scale, scratch, problems, &spelling);
}

Column JoinedTimes::join(const Column& dates, const Column& times_of_day) {
  constexpr std::size_t kIsoDate = 10;
  const bool is_typed = std::holds_alternative<std::span<const Time>>(dates.cells);
  std::vector<std::size_t> ends;
  ends.reserve(dates.size());
  bytes_.clear();
  for (std::size_t row = 0; row < dates.size(); ++row) {
    const std::string date = text_of(dates.cell(row));
    const std::string time = text_of(times_of_day.cell(row));
    if (!is_missing_marker(date) && !is_missing_marker(time)) {
      bytes_.append(is_typed ? std::string_view{date}.substr(0, kIsoDate) : trim(date));
      bytes_.append(' ');
      bytes_.append(trim(time));
    }
    ends.push_back(bytes_.size());
  }
  texts_.clear();
  for (std::size_t start = 0; const std::size_t end : ends) {
    texts_.push_back(bytes_.view().substr(start, end - start));
    start = end;
  }
  return {std::span<const std::string_view>{texts_}};
}

}  // namespace stillwell::detail
