#include "state/kinds/window_grid.hpp"

#include "state/job/time_parser.hpp"
#include "support.hpp"

namespace stillwell {
namespace {

using ::testing::ElementsAre;

/// A grid with its time zone. Times are in UTC, to the minute.
class ZonedGrid {
 public:
  ZonedGrid(const std::string& zone, std::string_view every, std::string_view size = {})
      : parser_("", zone, ""),
        grid_(detail::Period::parse("every", every),
              detail::Period::parse("size", size.empty() ? every : size), parser_.zone()) {}

  std::vector<std::string> at(const std::string& time) {
    std::vector<std::string> windows;
    for (const auto& [start, end] : grid_.covering(parse_time(time + ":00Z").value_or(Time{}))) {
      windows.push_back(format_time(start).substr(0, 16) + ' ' + format_time(end).substr(0, 16));
    }
    return windows;
  }

 private:
  detail::TimeParser parser_;
  detail::WindowGrid grid_;
};

TEST(WindowGrid, IsAlignedTo1970AndToTheCalendar) {
  const auto at = [](std::string_view every, const std::string& time) {
    return ZonedGrid{"", every}.at(time);
  };
  EXPECT_THAT(at("7m", "1970-01-01T00:07"), ElementsAre("1970-01-01T00:07 1970-01-01T00:14"));
  EXPECT_THAT(at("7m", "1969-12-31T23:59"), ElementsAre("1969-12-31T23:53 1970-01-01T00:00"));
  EXPECT_THAT(at("1w", "2024-01-07T23:59"), ElementsAre("2024-01-01T00:00 2024-01-08T00:00"));
  EXPECT_THAT(at("1mo", "2024-02-29T12:00"), ElementsAre("2024-02-01T00:00 2024-03-01T00:00"));
  EXPECT_THAT(at("1q", "1969-11-15T00:00"), ElementsAre("1969-10-01T00:00 1970-01-01T00:00"));
}

TEST(WindowGrid, HoppingWindowsOverlapAndExcludeTheirEnds) {
  ZonedGrid grid{"", "10m", "25m"};
  EXPECT_THAT(grid.at("2024-01-01T00:24"),
              ElementsAre("2024-01-01T00:00 2024-01-01T00:25", "2024-01-01T00:10 2024-01-01T00:35",
                          "2024-01-01T00:20 2024-01-01T00:45"));
  EXPECT_THAT(grid.at("2024-01-01T00:25"), ElementsAre("2024-01-01T00:10 2024-01-01T00:35",
                                                       "2024-01-01T00:20 2024-01-01T00:45"));
  EXPECT_EQ(grid.at("2024-01-01T00:24").size(), 3U);
}

TEST(WindowGrid, ARepeatedHourHasItsOwnWindow) {
  ZonedGrid hours{"America/New_York", "1h"};
  EXPECT_THAT(hours.at("2023-11-05T05:30"), ElementsAre("2023-11-05T05:00 2023-11-05T06:00"));
  EXPECT_THAT(hours.at("2023-11-05T06:30"), ElementsAre("2023-11-05T06:00 2023-11-05T07:00"));
}

// In 2018, the clocks went from 00:00 back to 23:00 on 18 February, and on to 01:00 on 4 November.
TEST(WindowGrid, DaysFollowClockChangesAtMidnight) {
  ZonedGrid days{"America/Sao_Paulo", "1d"};
  EXPECT_THAT(days.at("2018-02-18T02:30"), ElementsAre("2018-02-17T02:00 2018-02-18T03:00"));
  EXPECT_THAT(days.at("2018-11-04T02:59"), ElementsAre("2018-11-03T03:00 2018-11-04T03:00"));
  EXPECT_THAT(days.at("2018-11-04T03:00"), ElementsAre("2018-11-04T03:00 2018-11-05T02:00"));
}

// In 2023, the clocks went from 02:00 back to 01:30 on 2 April, and on to 02:30 on 1 October.
TEST(WindowGrid, FollowsClockChangesOfHalfAnHour) {
  ZonedGrid hours{"Australia/Lord_Howe", "1h"};
  EXPECT_THAT(hours.at("2023-04-01T15:15"), ElementsAre("2023-04-01T14:00 2023-04-01T15:30"));
  EXPECT_THAT(hours.at("2023-09-30T15:29"), ElementsAre("2023-09-30T14:30 2023-09-30T15:30"));
  EXPECT_THAT(hours.at("2023-09-30T15:30"), ElementsAre("2023-09-30T15:30 2023-09-30T16:00"));
  ZonedGrid days{"Australia/Lord_Howe", "1d"};
  EXPECT_THAT(days.at("2023-10-01T00:00"), ElementsAre("2023-09-30T13:30 2023-10-01T13:00"));
}

TEST(WindowGrid, TumblingWindowsCoverAYearWithNoGapOrOverlap) {
  const Time first{std::chrono::sys_days{std::chrono::year{2018} / 1 / 1}};
  for (const char* zone : {"America/Sao_Paulo", "Australia/Lord_Howe", "Europe/London"}) {
    const detail::TimeParser parser{"", zone, ""};
    for (const char* every : {"45m", "2h", "24h", "1d", "1w", "1mo"}) {
      const auto period = detail::Period::parse("every", every);
      // A new grid has no earlier result to return.
      const auto window_at = [&](Time time) -> detail::WindowGrid::Bounds {
        return detail::WindowGrid{period, period, parser.zone()}.covering(time).front();
      };
      for (Time time = window_at(first).start; time < first + std::chrono::days{365};) {
        const auto [start, end] = window_at(time);
        ASSERT_TRUE(start == time && end > time && window_at(end - Duration{1}).start == time)
            << zone << ", " << every << ", " << format_time(time);
        time = end;
      }
    }
  }
}

}  // namespace
}  // namespace stillwell
