#include "stillwell/core/key_index.hpp"

#include <limits>
#include <map>
#include <random>

#include <rapidcheck.h>

#include "support.hpp"

namespace stillwell {
namespace {

using detail::KeyIndex;

template <class Key>
void intern_all(KeyIndex& index, const std::vector<Key>& keys, std::vector<detail::Slot>& slots) {
  if (!index.find(keys, slots.data())) index.intern_absent(keys, slots.data());
}

TEST(KeyIndex, AgreesWithAMapOfTexts) {
  EXPECT_TRUE(rc::check([] {
    // Few letters, so that keys often differ only in length, a zero byte, a sign or a leading 0.
    const auto key =
        rc::gen::container<std::string>(rc::gen::element('0', '7', '-', 'a', '\0', '\xff'));
    const auto keys = *rc::gen::container<std::vector<std::string>>(rc::gen::resize(24, key));
    const std::vector<std::string_view> views(keys.begin(), keys.end());
    KeyIndex index;
    std::vector<detail::Slot> slots(keys.size());
    intern_all(index, views, slots);

    std::map<std::string, detail::Slot> expected;
    KeyIndex::Digits digits{};
    for (std::size_t i = 0; i < keys.size(); ++i) {
      RC_ASSERT(slots[i] == expected.emplace(keys[i], expected.size()).first->second);
      RC_ASSERT(std::string{index.text(slots[i], digits)} == keys[i]);
      RC_ASSERT(index.find(keys[i]) == slots[i]);
    }
  }));
}

TEST(KeyIndex, IntegersAndTheirTextsShareSlotsAsTheTableGrows) {
  using Limits = std::numeric_limits<std::int64_t>;
  std::vector<std::int64_t> integers{Limits::min(), Limits::max(), 0};
  for (std::int64_t i = 1; i < 400'000; ++i) integers.push_back((i % 2 == 0 ? i : -i) * 1'000'003);
  std::vector<std::string> texts;
  texts.reserve(2 * integers.size());
  for (const std::int64_t key : integers) texts.push_back(std::to_string(key));
  for (const std::int64_t key : integers) {
    texts.push_back("a rather long key " + std::to_string(key));
  }
  const std::vector<std::string_view> views(texts.begin(), texts.end());

  KeyIndex index;
  std::vector<detail::Slot> slots(texts.size());
  intern_all(index, integers, slots);
  for (int pass = 0; pass < 2; ++pass) {
    intern_all(index, views, slots);
    for (std::size_t i = 0; i < slots.size(); ++i) ASSERT_EQ(slots[i], i);
  }
  EXPECT_FALSE(index.find("9223372036854775808"));
  EXPECT_FALSE(index.find("-0"));
}

// Among this many keys, some texts and large integers have the hash of a small integer.
TEST(KeyIndex, SmallIntegersStayApartFromKeysWithTheSameHash) {
  constexpr std::int64_t kEach = 400'000;
  std::vector<std::string> texts;
  texts.reserve(3 * kEach);
  for (std::int64_t i = 0; i < kEach; ++i) {
    texts.push_back(std::to_string(i));
    texts.push_back(std::to_string(i + (std::int64_t{1} << 32)));
    texts.push_back("k" + std::to_string(i));
  }
  const std::vector<std::string_view> views(texts.begin(), texts.end());
  KeyIndex index;
  std::vector<detail::Slot> slots(texts.size());
  for (int pass = 0; pass < 2; ++pass) {
    intern_all(index, views, slots);
    for (std::size_t i = 0; i < slots.size(); ++i) ASSERT_EQ(slots[i], i);
  }
}

TEST(KeyIndex, ErasedKeysAreGoneAndTheirSlotsAreUsedAgain) {
  std::mt19937 random{1};
  KeyIndex index;
  std::map<std::string, detail::Slot> expected;
  KeyIndex::Digits digits{};
  const auto key_of = [](std::size_t n) {
    return std::string(n % 3 * 12, 'k') + std::to_string(n);
  };
  for (int step = 0; step < 400'000; ++step) {
    const std::string key = key_of(random() % 60'000);
    if (const auto known = expected.extract(key)) {
      ASSERT_EQ(index.find(key), known.mapped());
      index.erase(known.mapped());
    } else {
      ASSERT_FALSE(index.find(key));
      expected[key] = index.intern(key);
    }
  }
  EXPECT_EQ(index.keys(), expected.size());
  EXPECT_LT(index.size(), 35'000);
  for (const auto& [key, slot] : expected) ASSERT_EQ(index.text(slot, digits), key);
}

}  // namespace
}  // namespace stillwell
