#include "stillwell/core/time.hpp"

#include <rapidcheck.h>

#include "support.hpp"

namespace stillwell {
namespace {

using detail::parse_multiple;

using namespace std::chrono_literals;

TEST(Time, IsoFormsMeanTheSameInstant) {
  const Time billion{1'000'000'000s};  // By definition, 2001-09-09T01:46:40Z.
  for (const char* text :
       {"2001-09-09T01:46:40Z", "2001-09-09 01:46:40", "2001-09-09T03:46:40+02:00",
        "2001-09-08T20:16:40.000-0530", "2001-09-09 01:46:40 UTC"}) {
    EXPECT_EQ(parse_time(text), billion) << text;
  }
  EXPECT_EQ(parse_time("1970-01-02"), Time{24h});
  EXPECT_EQ(parse_time("1969-12-31T23:59:59.999999999Z"), Time{-1ns});
}

TEST(Time, ImpossibleTimesAreRefused) {
  for (const char* text : {"", "2023-02-29", "2024-13-01", "2024-01-01T24:00", "2024-01-01T10",
                           "03/04/2026", "2024-01-01x", "1600-01-01", "2263-01-01", "2024-1-1"}) {
    EXPECT_FALSE(parse_time(text)) << text;
  }
}

TEST(Time, EveryTimeAndDurationReadsBack) {
  EXPECT_TRUE(rc::check([] {
    const Duration count{*rc::gen::resize(100, rc::gen::arbitrary<std::int64_t>())};
    RC_PRE(Time{count} != kNoTime);
    RC_ASSERT(parse_time(format_time(Time{count})) == Time{count});
    RC_ASSERT(parse_duration(format_duration(abs(count))) == abs(count));
  }));
}

TEST(Time, DurationsAndMultiplesAreExact) {
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("0.1 s"), 100ms);
  EXPECT_EQ(parse_multiple("1700000000.123456789", 1s), 1'700'000'000'123'456'789ns);
  EXPECT_EQ(parse_multiple("-1.5e3", 1ms), -1500ms);
  for (const char* text :
       {"5", "m", "5x", "-5s", "1.2.3s", "300000d", "99999999999999999999999w"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

}  // namespace
}  // namespace stillwell
