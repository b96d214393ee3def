#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <future>
#include <sstream>
#include <thread>

#include <rocksdb/db.h>

#include "stillwell/core/error.hpp"
#include "support.hpp"
#include "tests/state/store/store_support.hpp"

namespace stillwell {
namespace {

namespace fs = std::filesystem;

class Rocks : public ::testing::Test {
 protected:
  void write_commits(int count) const {
    const auto store = open_store(folder.path());
    for (int i = 1; i <= count; ++i) {
      put(*store, {}, {{"key", std::string(100, 'x') + std::to_string(i)}});
    }
  }

  /// Every file's name and bytes.
  [[nodiscard]] Entries files() const {
    Entries all;
    for (const auto& entry : fs::directory_iterator{folder.path()}) {
      std::ostringstream bytes;
      bytes << std::ifstream{entry.path()}.rdbuf();
      all[entry.path()] = bytes.str();
    }
    return all;
  }

  /// A file that a fold deletes meanwhile counts as nothing.
  [[nodiscard]] std::uintmax_t size() const {
    std::uintmax_t bytes = 0;
    for (const auto& entry : fs::directory_iterator{folder.path()}) {
      std::error_code gone;
      if (const std::uintmax_t more = entry.file_size(gone); !gone) bytes += more;
    }
    return bytes;
  }

  [[nodiscard]] std::string log_file() const {
    for (const auto& [name, bytes] : files()) {
      if (name.ends_with(".log") && !bytes.empty()) return name;
    }
    throw std::runtime_error("the store has no log");
  }

  [[nodiscard]] std::string largest_file() const {
    const Entries all = files();
    const auto size_of = [](const auto& file) { return file.second.size(); };
    return std::ranges::max_element(all, {}, size_of)->first;
  }

  void replace(const std::string& file, const std::string& old_text,
               const std::string& new_text) const {
    std::string bytes = files().at(file);
    std::ofstream{file} << bytes.replace(bytes.find(old_text), old_text.size(), new_text);
  }

  void expect_refusal(const std::string& part) const {
    const Entries before = files();
    const auto open_and_read = [&] { scan(*open_store(folder.path())->snapshot(), {}); };
    EXPECT_THAT([&] { scan(*open_snapshot(folder.path()), {}); }, throws<StoreError>(part));
    EXPECT_THAT(open_and_read, throws<StoreError>(part));
    EXPECT_THAT(open_and_read, throws<StoreError>(folder.path()));
    EXPECT_TRUE(files() == before) << "the refused store was written to";
  }

  TempFolder folder;
};

TEST_F(Rocks, ASecondWriterIsRefused) {
  auto first = open_store(folder.path());
  EXPECT_THAT([&] { open_store(folder.path() + "/."); }, throws<StoreError>("is in use"));
  first.reset();
  EXPECT_NO_THROW(open_store(folder.path()));
}

TEST_F(Rocks, AFolderOfOtherFilesIsLeftAlone) {
  std::ofstream{folder.path() + "/notes.txt"} << "mine";
  EXPECT_THAT([&] { open_store(folder.path()); }, throws<StoreError>("is not a store"));
  EXPECT_EQ(files().size(), 1);
}

TEST_F(Rocks, ANewerFormatIsRefused) {
  write_commits(1);
  replace(folder.path() + "/STILLWELL", "format 1", "format 2");
  expect_refusal("has format 2");
}

TEST_F(Rocks, ADamagedMarkerIsRefused) {
  write_commits(3);
  replace(folder.path() + "/STILLWELL", "03\n", "01\n");
  expect_refusal("STILLWELL is damaged");
}

TEST_F(Rocks, ACutLogIsRefused) {
  write_commits(5);
  fs::resize_file(log_file(), fs::file_size(log_file()) - 10);
  expect_refusal("expected commit 5, found only 4");
}

TEST_F(Rocks, ADamagedLogIsRefused) {
  write_commits(5);
  replace(log_file(), "x2", "y2");
  expect_refusal("Corruption");
}

TEST_F(Rocks, ADamagedRecordIsRefusedByName) {
  write_commits(2);
  {
    std::vector<rocksdb::ColumnFamilyHandle*> families;
    rocksdb::DB* opened = nullptr;
    ASSERT_TRUE(
        rocksdb::DB::Open({}, folder.path(), {{"default", {}}, {"entries", {}}}, &families, &opened)
            .ok());
    const std::unique_ptr<rocksdb::DB> db{opened};
    std::string key(20, '\0');
    key[7] = 2;
    EXPECT_TRUE(db->Put({}, key, "not what was committed").ok());
    for (auto* family : families) EXPECT_TRUE(db->DestroyColumnFamilyHandle(family).ok());
  }
  expect_refusal("the record of commit 2 for table 0, shard 0: the bytes are damaged");
}

TEST_F(Rocks, DamageThatOnlyTheLastFoldMeetsIsReported) {
  const auto store = open_store(folder.path());
  put(*store, {}, {{"key", std::string(2'000'000, 'x')}});
  std::fstream{largest_file()}.seekp(1'000'000).put('y');
  EXPECT_THAT([&] { store->finish(); }, throws<StoreError>("checksum mismatch"));
  EXPECT_FALSE(fs::exists(fs::path{folder.path()} / "FOLD"));
}

TEST_F(Rocks, ShortRunsOnALargeStateLeaveABoundedNumberOfFiles) {
  put(*open_store(folder.path()), {}, numbered(70, std::string(1'000'000, 'x')));
  for (int run = 0; run < 90; ++run) put(*open_store(folder.path()), {.table = 1}, {{"key", "1"}});
  EXPECT_LT(std::distance(fs::directory_iterator{folder.path()}, {}), 80);
}

TEST_F(Rocks, FoldsBoundTheSizeOnDisk) {
  constexpr std::size_t kCommitBytes = 100'000;
  {
    const auto store = open_store(folder.path(), {.fold_after_bytes = 5 * kCommitBytes});
    for (int i = 0; i < 300; ++i) put(*store, {}, {{"key", std::string(kCommitBytes, 'x')}});
    EXPECT_GE(store->folds(), 59);
  }
  std::size_t size = 0;
  for (const auto& [name, bytes] : files()) size += bytes.size();
  EXPECT_LT(size, 30 * kCommitBytes);
}

TEST_F(Rocks, ABacklogLeftByDyingRunsIsFoldedBeforeMoreIsAdded) {
  write_commits(20);
  const auto store = open_store(folder.path(), {.fold_after_records = 5});
  put(*store, {}, {{"other", "1"}});
  EXPECT_EQ(store->folds(), 1);
  EXPECT_EQ(scan(*store->snapshot(), {}).size(), 2);
}

TEST_F(Rocks, FoldsBoundTheSizeOnDiskWhileTheNewestSnapshotIsKept) {
  constexpr std::size_t kCommitBytes = 100'000;
  const auto store = open_store(folder.path(), {.fold_after_bytes = 5 * kCommitBytes});
  std::unique_ptr<Snapshot> kept;
  for (int i = 0; i < 100; ++i) {
    put(*store, {}, {{"key", std::string(kCommitBytes, 'x')}});
    kept = store->snapshot();
  }
  EXPECT_LT(size(), 60 * kCommitBytes);
}

TEST_F(Rocks, TenTimesTheCommitsLeaveNoMoreOnDisk) {
  const auto size_after = [&](int commits) {
    fs::remove_all(folder.path());
    auto store = open_store(folder.path());
    for (int i = 0; i < commits; ++i) put(*store, {}, numbered(20'000, std::string(24, 'x')));
    store.reset();
    return size();
  };
  const std::uintmax_t few = size_after(4);
  EXPECT_LT(size_after(40), few + (few / 50));
}

TEST_F(Rocks, AStoreWithNothingToAddIsLeftAloneWhateverItsBacklog) {
  write_commits(20);
  const Entries before = files();
  EXPECT_EQ(scan(*open_store(folder.path(), {.fold_after_records = 2})->snapshot(), {}).size(), 1);
  EXPECT_TRUE(files() == before);
}

TEST_F(Rocks, LargeAndSmallCommitsAreReadInOrderBeforeAnyFold) {
  const auto store = open_store(folder.path());
  Entries expected;
  for (const char round : {'a', 'b', 'c', 'd', 'e'}) {
    const Entries entries = numbered(round % 2 == 0 ? 5000 : 10, std::string(1000, round));
    for (const auto& [key, value] : entries) expected[key] = value;
    put(*store, {}, entries);
    EXPECT_TRUE(scan(*open_snapshot(folder.path()), {}) == expected);
    EXPECT_TRUE(get(*store->snapshot(), {}, numbered(6000, "")) == expected);
  }
  EXPECT_EQ(store->folds(), 0);
}

TEST_F(Rocks, DamageInATableFileIsNeverReadAsAnAbsentKey) {
  const Entries entries = numbered(3000, std::string(24, 'x'));
  put(*open_store(folder.path()), {}, entries);
  const std::string name = largest_file();
  const std::string bytes = files().at(name);
  ASSERT_TRUE(name.ends_with(".sst"));
  int refused = 0;
  // The file ends with its filter and index, so the steps get shorter there.
  for (std::size_t back = 100; back < bytes.size(); back += 300 + (back / 4)) {
    std::string damaged = bytes;
    damaged[bytes.size() - back] ^= 0x55;
    std::ofstream{name} << damaged;
    try {
      EXPECT_TRUE(get(*open_snapshot(folder.path()), {}, entries) == entries) << back;
    } catch (const StoreError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 15);
}

TEST_F(Rocks, ALeftoverLinkToALiveTableIsNotWrittenThrough) {
  const Entries entries = numbered(3000, std::string(24, 'x'));
  put(*open_store(folder.path()), {}, entries);
  for (const char* name : {"/FOLD", "/COMMIT"}) {
    fs::create_hard_link(largest_file(), folder.path() + name);
  }
  put(*open_store(folder.path()), {1}, numbered(5000, std::string(1000, 'y')));
  EXPECT_TRUE(scan(*open_snapshot(folder.path()), {}) == entries);
}

/// Commit n adds the key n to one bucket, and overwrites another. Every fourth is a table file.
void commit_next(Store& store) {
  const std::uint64_t number = store.snapshot()->commit() + 1;
  std::vector<detail::Changes> changes;
  changes.emplace_back(detail::Bucket{}).put("number", std::to_string(number));
  changes.back().put("padding", std::string(number % 4 == 0 ? 2'200'000 : 1, 'x'));
  changes.emplace_back(detail::Bucket{1}).put(std::to_string(number), "");
  store.commit(changes);
}

bool is_whole(const Snapshot& snapshot) {
  return get(snapshot, {}, {{"number", ""}})["number"] == std::to_string(snapshot.commit()) &&
         scan(snapshot, {1}).size() == snapshot.commit();
}

/// Dies by SIGKILL so long after a fold has begun.
void commit_until_killed(const fs::path& folder, std::chrono::microseconds delay) {
  const auto store = open_store(folder, {.fold_after_records = 9});
  commit_next(*store);
  if (!is_whole(*store->snapshot())) return;
  std::thread{[=, &store] {
    while (!fs::exists(folder / "FOLD") && store->folds() < 3) std::this_thread::yield();
    std::this_thread::sleep_for(delay);
    (void)std::raise(SIGKILL);
  }}.detach();
  for (;;) commit_next(*store);
}

// Each child runs this test again from its start, and learns of the parent's folder by a variable.
TEST_F(Rocks, AKillDuringAFoldLeavesWholeCommits) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  constexpr const char* kVariable = "STILLWELL_TEST_STORE";
  // NOLINTBEGIN(concurrency-mt-unsafe)
  const char* const parents = std::getenv(kVariable);
  const std::string shared = parents != nullptr ? parents : folder.path();
  if (parents != nullptr) fs::remove(folder.path());
  setenv(kVariable, shared.c_str(), /*replace=*/1);
  for (int round = 0; round < 10; ++round) {
    EXPECT_EXIT(commit_until_killed(shared, std::chrono::microseconds{400 * round * round}),
                ::testing::KilledBySignal(SIGKILL), "");
  }
  unsetenv(kVariable);
  // NOLINTEND(concurrency-mt-unsafe)
  EXPECT_TRUE(is_whole(*open_snapshot(shared)));
}

TEST_F(Rocks, AReaderBesideAFoldingWriterSeesWholeCommits) {
  const auto store = open_store(folder.path(), {.fold_after_records = 15});
  std::atomic<bool> done = false;
  commit_next(*store);
  auto writer = std::async(std::launch::async, [&] {
    while (!done) commit_next(*store);
  });
  EXPECT_NO_THROW({
    for (int reads = 0; reads < 20 || store->folds() < 10; ++reads) {
      EXPECT_TRUE(is_whole(*open_snapshot(folder.path())));
    }
  });
  done = true;
  writer.get();
}

}  // namespace
}  // namespace stillwell
