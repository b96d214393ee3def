#include "stillwell/core/archive.hpp"

#include "stillwell/core/cereal.hpp"
#include "stillwell/core/schema.hpp"
#include "stillwell/core/stream.hpp"
#include "stillwell/operators/ema.hpp"
#include "stillwell/operators/mean.hpp"
#include "support.hpp"

namespace stillwell {
namespace {

using detail::append_length;
using detail::Buffer;
using detail::decode_fields;
using detail::decode_value;
using detail::encode_value;

using namespace std::string_literals;

struct Point {
  std::string label;
  bool seen = false;
  STILLWELL_FIELDS(label, seen)
};

struct Track {
  std::int64_t count = 0;
  Ring<double> recent;
  std::vector<Point> points;
  Time time = kNoTime;
  STILLWELL_FIELDS(count, recent, points, time)
};

TEST(Archive, ASchemaReadsAStateWithoutItsType) {
  Track track{.count = 3, .recent = {}, .points = {{"a", true}}};
  for (const double x : {1.0, 2.0, 3.0}) {
    if (track.recent.size() == 2) track.recent.pop_front();
    track.recent.push_back(x, 2);
  }
  detail::OutputArchive archive;
  archive(track);
  EXPECT_EQ(schema_of<Track>().json(),
            R"({"count": "int64", "recent": ["float64"], )"
            R"("points": [{"label": "text", "seen": "bool"}], "time": "time"})");
  EXPECT_EQ(decode_fields(schema_of<Track>(), archive.bytes.view()).json(),
            R"({"count": 3, "recent": [2.0, 3.0], )"
            R"("points": [{"label": "a", "seen": true}], "time": null})");
}

struct Containers {
  std::optional<std::int16_t> none, some;
  std::pair<bool, std::int8_t> pair;
  std::array<std::uint8_t, 2> array{};
  std::vector<bool> flags;
  std::map<std::string, std::int8_t> map;
  std::set<std::int8_t> set;
  std::list<Point> list;
  std::queue<std::int8_t> queue;
  STILLWELL_FIELDS(none, some, pair, array, flags, map, set, list, queue)
};

// The expected bytes follow docs/format.md.
TEST(Archive, StandardContainersHaveTheDocumentedBytes) {
  Containers given{{},         258,    {true, 3},     {4, 5}, {true, false},
                   {{"k", 6}}, {8, 7}, {{"p", true}}, {}};
  given.queue.push(9);
  const std::string bytes =
      "\1"
      "\0\2\1"
      "\1\3"
      "\4\5"
      "\2\1\0"
      "\1\1k\6"
      "\2\7\10"
      "\1\1p\1"
      "\1\11"s;
  detail::OutputArchive out;
  out(given);
  EXPECT_EQ(out.bytes.view(), bytes);

  detail::OutputArchive again;
  again(detail::InputArchive{bytes}.read<Containers>());
  EXPECT_EQ(again.bytes.view(), bytes);
}

TEST(Archive, AHugeLengthIsRefusedBeforeAnythingIsAllocated) {
  Buffer bytes;
  append_length(bytes, std::uint64_t{1} << 30);
  detail::InputArchive archive{bytes.view()};
  std::vector<double> numbers;
  EXPECT_THAT([&] { archive(numbers); }, throws<StoreError>("expected 1073741824 more, found 0"));
  EXPECT_EQ(numbers.capacity(), 0);
}

TEST(Archive, ValuesRoundTripAndEveryCutIsRefused) {
  const Value value = Value::object(
      {{"a\0b"s, Value::list({1, 2.5, "x", true, Value{}})}, {"when", Time{Duration{-5}}}});
  const std::string bytes = encode_value(value);
  EXPECT_EQ(decode_value(bytes), value);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(decode_value(bytes.substr(0, size)), StoreError);
  }
}

TEST(Archive, DeepNestingIsRefused) {
  Value value;
  for (int i = 0; i < 100; ++i) value = Value::list({value});
  EXPECT_THAT([&] { decode_value(encode_value(value)); }, throws<StoreError>("too deeply"));
}

TEST(SavedState, NamesWhatDiffersAndKeepsThePresentState) {
  Stream ema{Ema{{.alpha = 0.5}}};
  ema.update(4);
  const std::string other = Stream{Ema{{.alpha = 0.25}}}.save();
  EXPECT_THAT([&] { ema.restore(other); }, throws<StoreError>("alpha: 0.25 -> 0.5"));
  EXPECT_THAT([&] { ema.restore(Stream{Mean{}}.save()); }, throws<StoreError>("another operator"));
  std::string newer = ema.save();
  newer[4] = 2;
  EXPECT_THAT([&] { ema.restore(newer); }, throws<StoreError>("has format 2"));
  EXPECT_EQ(ema.state().value, 4);
}

}  // namespace
}  // namespace stillwell
