#include "state/keyed/stream_clock.hpp"

#include "support.hpp"

namespace stillwell {
namespace {

Time at_minute(std::int64_t minute) { return Time{std::chrono::minutes{minute}}; }

constexpr std::int64_t kMinutesInFiftyYears = std::int64_t{50} * 365 * 24 * 60;

/// A clock after keys 1 and 2 have each reported at minutes 0 to 60.
detail::StreamClock clock_after_an_hour() {
  detail::StreamClock clock;
  for (std::int64_t minute = 0; minute <= 60; ++minute) {
    for (const auto key : {1U, 2U}) clock.observe(key, at_minute(minute));
  }
  return clock;
}

TEST(StreamClock, MovesToTheTimeThatTwoKeysHaveReachedAndNeverBack) {
  detail::StreamClock clock;
  clock.observe(1, at_minute(10));
  EXPECT_EQ(clock.now, kNoTime);
  clock.observe(2, at_minute(7));
  EXPECT_EQ(clock.now, at_minute(7));
  clock.observe(2, at_minute(12));
  EXPECT_EQ(clock.now, at_minute(10));
  clock.observe(3, at_minute(5));
  clock.advance_to(at_minute(6));
  EXPECT_EQ(clock.now, at_minute(10));
  clock.advance_to(at_minute(20));
  EXPECT_EQ(clock.now, at_minute(20));
}

TEST(StreamClock, IgnoresOneKeysWrongDatesHoweverMany) {
  detail::StreamClock clock = clock_after_an_hour();
  for (std::int64_t i = 0; i < 1000; ++i) clock.observe(3, at_minute(kMinutesInFiftyYears + i));
  EXPECT_EQ(clock.now, at_minute(60));
  for (std::int64_t minute = 61; minute < 100; ++minute) {
    for (const auto key : {1U, 2U}) clock.observe(key, at_minute(minute));
    clock.observe(3, at_minute(kMinutesInFiftyYears + 1000 + minute));
    EXPECT_EQ(clock.now, at_minute(minute));
  }
}

TEST(StreamClock, AnOldWrongDateDoesNotConfirmAnotherKeys) {
  detail::StreamClock clock = clock_after_an_hour();
  clock.observe(3, at_minute(kMinutesInFiftyYears));
  for (std::int64_t minute = 61; minute <= 120; ++minute) {
    for (const auto key : {1U, 2U}) clock.observe(key, at_minute(minute));
  }
  clock.observe(4, at_minute(kMinutesInFiftyYears));
  EXPECT_EQ(clock.now, at_minute(120));
}

TEST(StreamClock, FollowsTheOrdinaryStepsOfTheLastKeyButNotItsJump) {
  detail::StreamClock clock = clock_after_an_hour();
  for (std::int64_t minute = 61; minute <= 70; ++minute) clock.observe(1, at_minute(minute));
  EXPECT_EQ(clock.now, at_minute(70));
  for (std::int64_t minute = 1000; minute < 1010; ++minute) clock.observe(1, at_minute(minute));
  EXPECT_EQ(clock.now, at_minute(70));
}

TEST(StreamClock, GoesOnFromItsEvidenceAsIfUnbroken) {
  Dice dice{1};
  detail::StreamClock unbroken;
  detail::StreamClock restored;
  for (std::int64_t row = 0; row < 2000; ++row) {
    detail::StreamClock next;
    next.now = restored.now;
    next.restore(restored.evidence());
    restored = next;
    const auto key = static_cast<std::uint32_t>(dice.below(row % 200 < 100 ? 4 : 1));
    const Time time = at_minute(row + (dice.below(50) == 0 ? 500 : 0));
    unbroken.observe(key, time);
    restored.observe(key, time);
    ASSERT_EQ(restored.now, unbroken.now) << "row " << row;
  }
  EXPECT_THAT([&] { restored.restore(Value::list({1, 2})); }, throws<StoreError>("damaged"));
}

}  // namespace
}  // namespace stillwell
