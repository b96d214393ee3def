// One suite for every store.

#include <random>

#include "state/store_support.hpp"
#include "support.hpp"

namespace stillwell {
namespace {

enum class Kind : std::uint8_t { Memory, Rocks, RocksFoldingOften };

class AnyStore : public ::testing::TestWithParam<Kind> {
 protected:
  AnyStore() { reopen(); }

  void reopen() {
    if (GetParam() == Kind::Memory) {
      if (!store) store = memory_store();
      return;
    }
    store.reset();
    store = open_store(folder.path(), GetParam() == Kind::Rocks
                                          ? StoreOptions{}
                                          : StoreOptions{.fold_after_records = 12});
  }

  TempFolder folder;
  std::shared_ptr<Store> store;
};

TEST_P(AnyStore, StartsEmpty) {
  EXPECT_EQ(store->snapshot()->commit(), 0);
  EXPECT_EQ(scan(*store->snapshot(), {}), Entries{});
}

TEST_P(AnyStore, ASnapshotDoesNotChange) {
  put(*store, {}, {{"a", "1"}});
  const auto before = store->snapshot();
  for (int i = 0; i < 30; ++i) put(*store, {}, {{"a", "2"}, {"b", "3"}});
  EXPECT_EQ(before->commit(), 1);
  EXPECT_EQ(scan(*before, {}), (Entries{{"a", "1"}}));
}

TEST_P(AnyStore, AgreesWithAMapThroughChangesAndRestarts) {
  using namespace std::string_literals;
  const std::vector<std::string> keys{"",    "a",   "ab",   "7",
                                      "007", "\0"s, "\xff", std::string(300, 'k')};
  std::map<Bucket, Entries> expected{{{0, 0}, {}}, {{0, 1}, {}}, {{1, 0}, {}}, {{1, 0, 1}, {}}};
  std::mt19937 random{1};
  for (std::uint64_t number = 1; number <= 120; ++number) {
    std::vector<Changes> commit;
    for (auto& [bucket, entries] : expected) {
      if (random() % 3 == 0) continue;
      Changes& changes = commit.emplace_back(bucket);
      for (const std::string& key : keys) {
        if (const auto choice = random() % 8; choice == 0) {
          changes.erase(key);
          entries.erase(key);
        } else if (choice == 1) {
          changes.put(key,
                      entries[key] = std::string(random() % 3 * 100, static_cast<char>(number)));
        }
      }
    }
    store->commit(commit);
    if (random() % 10 == 0) reopen();

    const auto snapshot = store->snapshot();
    ASSERT_EQ(snapshot->commit(), number);
    for (const auto& [bucket, entries] : expected) {
      Entries got;
      std::vector<Lookup> wanted;
      wanted.reserve(keys.size());
      for (const std::string& key : keys) wanted.push_back({bucket, key});
      snapshot->get(wanted, [&](std::size_t i, auto value) { got.emplace(keys[i], value); });
      ASSERT_EQ(got, entries) << "commit " << number;
      ASSERT_EQ(scan(*snapshot, bucket), entries) << "commit " << number;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Memory, AnyStore, ::testing::Values(Kind::Memory));
INSTANTIATE_TEST_SUITE_P(Rocks, AnyStore, ::testing::Values(Kind::Rocks));
INSTANTIATE_TEST_SUITE_P(RocksFoldingOften, AnyStore, ::testing::Values(Kind::RocksFoldingOften));

}  // namespace
}  // namespace stillwell
