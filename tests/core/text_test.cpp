#include "stillwell/core/text.hpp"

#include <bit>
#include <cstdlib>

#include <fmt/format.h>
#include <rapidcheck.h>

#include "stillwell/core/missing.hpp"
#include "stillwell/core/value.hpp"
#include "support.hpp"

namespace stillwell {
namespace {

using detail::format_number;
using detail::nearest;
using detail::parse_number;
using detail::unknown_name;

TEST(Text, NumbersAreWrittenSoThatTheyReadBackExactly) {
  EXPECT_TRUE(rc::check([] {
    const auto bits = *rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>());
    const auto x = std::bit_cast<double>(bits);
    RC_PRE(!is_missing(x));
    RC_ASSERT(std::strtod(format_number(x).c_str(), nullptr) == x);
    RC_ASSERT(parse_number(format_number(x)) == x);
  }));
  EXPECT_EQ(format_number(3), "3.0");
  EXPECT_EQ(format_number(1e15), "1000000000000000.0");
  EXPECT_EQ(format_number(1e16), "1e+16");
}

TEST(Text, PlainDecimalsAreRoundedAsStrtodRoundsThem) {
  EXPECT_TRUE(rc::check([] {
    const std::string digits = std::to_string(*rc::gen::arbitrary<std::uint64_t>() >> 12);
    for (std::size_t point = 0; point <= digits.size(); ++point) {
      const std::string text = "-" + digits.substr(0, point) + "." + digits.substr(point);
      RC_ASSERT(detail::parse_decimal(text) == std::strtod(text.c_str(), nullptr));
    }
  }));
  EXPECT_TRUE(std::signbit(detail::parse_decimal("-0")));
  for (const char* other : {"", "-", ".", "1.2.3", "1e3", "1,5", "1 ", "--1"}) {
    EXPECT_TRUE(is_missing(detail::parse_decimal(other))) << other;
  }
}

TEST(Text, NumbersHaveTheFewestDigitsAtEveryMagnitude) {
  EXPECT_TRUE(rc::check([] {
    const auto digits = *rc::gen::inRange<std::int64_t>(1, 100'000'000'000'000'000);
    for (int power = -25; power < 17; ++power) {
      const double x = -std::stod(fmt::format("{}e{}", digits, power));
      const std::string plain = fmt::format("{}", x);
      RC_ASSERT(format_number(x) ==
                (plain.find_first_of(".e") < plain.size() ? plain : plain + ".0"));
    }
  }));
  EXPECT_EQ(format_number(-0.0), "-0.0");
  EXPECT_EQ(format_number(1e-4), "0.0001");
}

TEST(Text, ACellIsANumberMissingOrRefused) {
  EXPECT_EQ(parse_number(" +1.5e2\t"), 150);
  EXPECT_EQ(parse_number("TRUE"), 1);
  for (const char* text : {"", " ", "NA", "n/a", "NaN", "null", "None", "inf", "1e999"}) {
    EXPECT_TRUE(is_missing(parse_number(text).value_or(0))) << text;
  }
  for (const char* text : {"1,5", "12abc", "+", "-", "+-1", "+NA", "0x10", "1 2"}) {
    EXPECT_FALSE(parse_number(text)) << text;
  }
}

TEST(Text, JsonStringsEscapeQuotesAndControls) {
  EXPECT_EQ(Value{"a\"\\\n\x01 é😀"}.json(), R"("a\"\\\n\u0001 é😀")");
}

TEST(Text, AMisspeltNameGetsTheNearest) {
  const std::vector<std::string> names{"temp", "time_hour", "humid"};
  EXPECT_EQ(nearest("tmep", names), "temp");
  EXPECT_EQ(nearest("TEMP", names), "temp");
  EXPECT_EQ(nearest("timehour", names), "time_hour");
  EXPECT_EQ(unknown_name("column", "wind", names),
            R"(unknown column "wind"; the choices are "temp", "time_hour", "humid")");
}

}  // namespace
}  // namespace stillwell
