#include "stillwell/io/export.hpp"

#include <array>
#include <bit>
#include <limits>
#include <map>
#include <optional>

#include "state/format/layout.hpp"
#include "stillwell/state/map.hpp"
#include "stillwell/state/pipeline.hpp"
#include "support.hpp"
#include "tests/state/store/store_support.hpp"

namespace stillwell {
namespace {

struct AllKinds {
  std::vector<double> doubles;
  std::vector<float> floats;
  std::pair<std::int8_t, std::uint8_t> bytes;
  std::pair<std::int16_t, std::uint16_t> shorts;
  std::pair<std::int32_t, std::uint32_t> words;
  std::pair<std::int64_t, std::uint64_t> longs;
  std::array<Time, 4> times{};
  Duration duration{};
  std::map<std::string, bool> texts;
  std::vector<std::optional<std::optional<Time>>> maybes;
  STILLWELL_FIELDS(doubles, floats, bytes, shorts, words, longs, times, duration, texts, maybes)
};

template <class Signed, class Unsigned>
void set_extremes(std::pair<Signed, Unsigned>& pair) {
  pair = {std::numeric_limits<Signed>::min(), std::numeric_limits<Unsigned>::max()};
}

AllKinds awkward(std::uint64_t seed) {
  AllKinds all;
  using Double = std::numeric_limits<double>;
  all.doubles = {-0.0, 1e16, 0x1p63, Double::denorm_min(), Double::max(), -Double::infinity()};
  all.doubles.push_back(std::bit_cast<double>(std::uint64_t{0x7FF8'0000'4E6F'6E65}));
  all.floats = {-0.0F, std::numeric_limits<float>::max(), std::numeric_limits<float>::quiet_NaN()};
  std::mt19937_64 random{seed};
  for (int i = 0; i < 200; ++i) {
    const std::uint64_t bits = random() | (i % 10 == 0 ? 0x7FF0'0000'7F80'0000U : 0U);  // NaNs
    all.doubles.push_back(std::bit_cast<double>(bits));
    all.floats.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    all.texts[std::to_string(i) + static_cast<char>(random()) + static_cast<char>(random())] = true;
  }
  set_extremes(all.bytes);
  set_extremes(all.shorts);
  set_extremes(all.words);
  set_extremes(all.longs);
  all.times = {kNoTime, kNoTime + Duration{1}, Time{Duration{-1}}, Time::max()};
  all.duration = Duration::min();
  all.maybes.resize(4);
  all.maybes[1].emplace();
  all.maybes[2].emplace(kNoTime);
  all.maybes[3].emplace(Time{});
  return all;
}

std::vector<Entries> states_in(const Store& store) {
  std::vector<Entries> shards;
  shards.reserve(kShards);
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    shards.push_back(scan(*store.snapshot(), {detail::kFirstStageTable, shard}));
  }
  return shards;
}

TEST(Export, KeepsEveryBitOfEveryTypeThroughASplitAndAJoin) {
  const auto fill = stateful_map<AllKinds>([](AllKinds& state, Row& row) {
    state = awkward(static_cast<std::uint64_t>(row[0]));
    return 0.0;
  });
  const Job job{.key = {"key"}, .stages = {{"fill \xff", fill, {"seed"}}}};
  const std::vector<std::string_view> keys{"a", "b", "\"c\"\n", "\xc3\x28", "é", "f", "g", "7"};
  const std::vector<double> seeds{1, 2, 3, 4, 5, 6, 7, 8};
  const auto original = memory_store();
  Pipeline{job, original}.process(Batch{}.add("key", keys).add("seed", seeds));

  const TempFolder folder;
  const std::string low = folder.path() + "/low.jsonl";
  const std::string high = folder.path() + "/high.jsonl";
  ASSERT_GT(export_state(*original->snapshot(), low, {parse_shards("0-255")}).keys, 0);
  ASSERT_GT(export_state(*original->snapshot(), high, {parse_shards("256-511")}).keys, 0);

  const auto copy = memory_store();
  import_state(*copy, high);
  EXPECT_NE(states_in(*copy), states_in(*original));
  {
    const Pipeline running{job, copy};
    EXPECT_THAT([&] { import_state(*copy, low); }, throws<StoreError>("in use"));
  }
  EXPECT_THAT([&] { import_state(*copy, high); }, throws<UsageError>("both have shards 256-511"));
  import_state(*copy, low);
  EXPECT_EQ(copy->snapshot()->commit(), 2);
  EXPECT_EQ(states_in(*copy), states_in(*original));
  EXPECT_EQ(scan(*copy->snapshot(), detail::kMetaBucket),
            scan(*original->snapshot(), detail::kMetaBucket));
}

}  // namespace
}  // namespace stillwell
