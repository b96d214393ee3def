// One suite for every store.

#include <atomic>
#include <future>
#include <random>
#include <set>

#include "support.hpp"
#include "tests/state/store/store_support.hpp"

namespace stillwell {
namespace {

enum class Kind : std::uint8_t { Memory, Rocks, RocksFoldingOften, Postgres };

/// The first of some tables that may have any bytes, because no store knows what they are for.
constexpr std::uint32_t kTable = 10;
constexpr detail::Bucket kOne{kTable};

/// tests/python/state/test_postgres.py starts a server, and runs the suite with its URL.
const char* database() { return ::secure_getenv("STILLWELL_TEST_DATABASE"); }

class AnyStore : public ::testing::TestWithParam<Kind> {
 protected:
  AnyStore() { reopen(); }

  void reopen() {
    if (GetParam() == Kind::Memory) {
      if (!store) store = memory_store();
      return;
    }
    store.reset();
    if (GetParam() == Kind::Postgres) {
      store = open_store(std::string{database()} +
                         "?schema=" + std::filesystem::path{folder.path()}.filename().string());
      return;
    }
    store = open_store(folder.path(), GetParam() == Kind::Rocks
                                          ? StoreOptions{}
                                          : StoreOptions{.fold_after_records = 12});
  }

  TempFolder folder;
  std::shared_ptr<Store> store;
};

TEST_P(AnyStore, StartsEmpty) {
  EXPECT_EQ(store->snapshot()->commit(), 0);
  EXPECT_EQ(scan(*store->snapshot(), kOne), Entries{});
}

TEST_P(AnyStore, ASnapshotDoesNotChange) {
  put(*store, kOne, {{"a", "1"}});
  const auto before = store->snapshot();
  for (int i = 0; i < 30; ++i) put(*store, kOne, {{"a", "2"}, {"b", "3"}});
  EXPECT_EQ(before->commit(), 1);
  EXPECT_EQ(scan(*before, kOne), (Entries{{"a", "1"}}));
  EXPECT_EQ(get(*store->snapshot(), kOne, {{"a", ""}}), (Entries{{"a", "2"}}));
  store.reset();
  EXPECT_EQ(get(*before, kOne, {{"a", ""}, {"b", ""}}), (Entries{{"a", "1"}}));
}

TEST_P(AnyStore, AKeyThatIsWantedTwiceIsFoundTwice) {
  for (int i = 0; i < 30; ++i) put(*store, kOne, {{std::to_string(i), "x"}});
  const std::vector<detail::EntryKey> wanted{
      {kOne, "1"}, {kOne, "29"}, {kOne, "1"}, {{kTable + 1}, "1"}, {kOne, "29"}};
  std::vector<std::size_t> found;
  store->snapshot()->get(wanted, [&](std::size_t i, auto) { found.push_back(i); });
  EXPECT_THAT(found, ::testing::UnorderedElementsAre(0, 1, 2, 4));
}

// There are enough keys for some to share a fingerprint, and enough records for several runs.
TEST_P(AnyStore, FindsEachOfManyKeysInOneBucket) {
  Entries expected;
  for (const int count : {14'000, 300, 200, 100}) {
    Entries entries = numbered(count, std::string(1000, 'x') + std::to_string(count));
    put(*store, kOne, entries);
    entries.merge(expected);
    expected = entries;
    ASSERT_TRUE(get(*store->snapshot(), kOne, numbered(20'000, "")) == expected);
  }
}

TEST_P(AnyStore, GetsBesideCommitsSeeWholeCommits) {
  constexpr std::uint64_t kKeys = 40;
  constexpr std::uint32_t kBuckets = 3;
  // Commit n sets key n % kKeys to n in every bucket, and erases the key half way round from it.
  const auto expected_at = [](std::uint64_t commit) {
    Entries entries;
    for (std::uint64_t n = commit; n > 0 && commit - n < kKeys / 2; --n) {
      entries[std::to_string(n % kKeys)] = std::to_string(n);
    }
    return entries;
  };
  put(*store, {kTable + kBuckets}, {});
  reopen();
  std::atomic<bool> done = false;
  const auto read = [&] {
    std::unique_ptr<Snapshot> older = store->snapshot();
    for (std::uint32_t round = 0; round < 10 || !done; ++round) {
      std::unique_ptr<Snapshot> newer = store->snapshot();
      for (const Snapshot* snapshot : {newer.get(), older.get()}) {
        const Entries expected = expected_at(snapshot->commit() - 1);
        ASSERT_EQ(get(*snapshot, {kTable + (round % kBuckets)}, numbered(kKeys, "")), expected);
        ASSERT_EQ(scan(*snapshot, {kTable + (round % kBuckets)}), expected);
      }
      if (round % 16 == 0) older = std::move(newer);
    }
  };
  auto first = std::async(std::launch::async, read);
  auto second = std::async(std::launch::async, read);
  for (std::uint64_t n = 1; n <= 150; ++n) {
    std::vector<detail::Changes> commit;
    for (std::uint32_t table = 0; table < kBuckets; ++table) {
      commit.emplace_back(detail::Bucket{kTable + table})
          .put(std::to_string(n % kKeys), std::to_string(n));
      commit.back().erase(std::to_string((n + (kKeys / 2)) % kKeys));
    }
    EXPECT_NO_THROW(store->commit(commit));
  }
  done = true;
  first.get();
  second.get();
}

TEST_P(AnyStore, AgreesWithAMapThroughChangesAndRestarts) {
  using namespace std::string_literals;
  const std::vector<std::string> keys{"",    "a",   "ab",   "7",
                                      "007", "\0"s, "\xff", std::string(300, 'k')};
  std::map<detail::Bucket, Entries> expected{{kOne, {}}, {{kTable, 1}, {}}, {{kTable + 1, 0}, {}}};
  for (const detail::Bucket edge : {detail::Bucket{kTable, 255}, {kTable, 256}, {~0U, ~0U}}) {
    expected[edge] = {};
  }
  std::mt19937 random{1};
  for (std::uint64_t number = 1; number <= 120; ++number) {
    std::vector<detail::Changes> commit;
    for (auto& [bucket, entries] : expected) {
      if (random() % 3 == 0) continue;
      detail::Changes& changes = commit.emplace_back(bucket);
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
      std::vector<detail::EntryKey> wanted;
      wanted.reserve(keys.size());
      for (const std::string& key : keys) wanted.push_back({bucket, key});
      snapshot->get(wanted, [&](std::size_t i, auto value) { got.emplace(keys[i], value); });
      ASSERT_EQ(got, entries) << "commit " << number;
      ASSERT_EQ(scan(*snapshot, bucket), entries) << "commit " << number;
    }
  }
}

TEST_P(AnyStore, PagesThroughTheKeysOfAllShardsAsTheyComeAndGo) {
  std::set<std::string> expected;
  std::mt19937 random{1};
  for (int round = 0; round < 12; ++round) {
    std::vector<detail::Changes> commit;
    for (std::uint32_t shard = 0; shard < 3; ++shard) {
      detail::Changes& changes = commit.emplace_back(detail::Bucket{kTable, shard});
      for (std::uint32_t number = shard; number < 200; number += 3) {
        const std::string key = std::to_string(number);
        if (const auto choice = random() % 6; choice == 0) {
          changes.erase(key);
          expected.erase(key);
        } else if (choice == 1) {
          changes.put(*expected.insert(key).first, "x");
        }
      }
    }
    store->commit(commit);

    const auto snapshot = store->snapshot();
    detail::KeySearch search{.table = kTable, .prefix = {round % 2 == 0 ? "" : "1"}, .limit = 25};
    std::vector<std::string> found;
    for (auto page = snapshot->keys(search); !page.empty(); page = snapshot->keys(search)) {
      ASSERT_LE(page.size(), search.limit);
      found.insert(found.end(), page.begin(), page.end());
      search.after = page.back();
    }
    std::vector<std::string> wanted{expected.begin(), expected.end()};
    std::erase_if(wanted,
                  [&](const std::string& key) { return !key.starts_with(search.prefix[0]); });
    ASSERT_EQ(found, wanted) << "round " << round;
  }
}

TEST_P(AnyStore, RetainsAtLeastTheLatestCommitsThatFit) {
  constexpr int kCommits = 60;
  const std::string filler(10'000, 'x');
  for (int n = 1; n <= kCommits; ++n) {
    if (n % 25 == 0) reopen();
    store->prepare({std::chrono::hours{1}, 10 * filler.size()}, {});
    std::vector<detail::Changes> commit;
    detail::Changes& changes = commit.emplace_back(kOne);
    changes.put("filler", filler);
    if (n % 4 == 0) changes.put("a", std::to_string(n));
    if (n % 4 == 2) changes.erase("a");
    store->commit(commit);
  }
  store->finish();
  const std::vector<detail::Version> versions = store->snapshot()->history({kOne, "a"});
  ASSERT_GE(versions.size(), 5);
  EXPECT_LT(versions.size(), 15);
  std::uint64_t commit = kCommits - (2 * versions.size());
  for (const detail::Version& version : versions) {
    EXPECT_EQ(version.commit, commit += 2);
    EXPECT_EQ(version.value,
              commit % 4 == 0 ? std::optional{std::to_string(commit)} : std::nullopt);
  }
}

INSTANTIATE_TEST_SUITE_P(Postgres, AnyStore,
                         ::testing::ValuesIn(std::vector(database() != nullptr ? 1 : 0,
                                                         Kind::Postgres)));
INSTANTIATE_TEST_SUITE_P(Memory, AnyStore, ::testing::Values(Kind::Memory));
INSTANTIATE_TEST_SUITE_P(Rocks, AnyStore, ::testing::Values(Kind::Rocks));
INSTANTIATE_TEST_SUITE_P(RocksFoldingOften, AnyStore, ::testing::Values(Kind::RocksFoldingOften));

}  // namespace
}  // namespace stillwell
