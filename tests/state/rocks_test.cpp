#include <atomic>
#include <fstream>
#include <future>
#include <sstream>

#include <rocksdb/db.h>

#include "state/store_support.hpp"
#include "stillwell/core/error.hpp"
#include "support.hpp"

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

  [[nodiscard]] std::string log_file() const {
    for (const auto& [name, bytes] : files()) {
      if (name.ends_with(".log") && !bytes.empty()) return name;
    }
    throw std::runtime_error("the store has no log");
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
  const auto store = open_store(folder.path(), {.fold_after_records = 10});
  put(*store, {}, {{"other", "1"}});
  EXPECT_EQ(store->folds(), 1);
  EXPECT_EQ(scan(*store->snapshot(), {}).size(), 2);
}

TEST_F(Rocks, AReaderBesideAFoldingWriterSeesWholeCommits) {
  const auto store = open_store(folder.path(), {.fold_after_records = 30});
  std::atomic<bool> done = false;
  const auto commit = [&](std::uint64_t number) {
    std::vector<Changes> changes;
    changes.emplace_back(Bucket{}).put("number", std::to_string(number));
    changes.emplace_back(Bucket{1}).put(std::to_string(number), "");
    store->commit(changes);
  };
  commit(1);
  auto writer = std::async(std::launch::async, [&] {
    for (std::uint64_t number = 2; !done; ++number) commit(number);
  });
  EXPECT_NO_THROW({
    for (int reads = 0; reads < 50 || store->folds() < 20; ++reads) {
      const auto snapshot = open_snapshot(folder.path());
      EXPECT_EQ(scan(*snapshot, {})["number"], std::to_string(snapshot->commit()));
      EXPECT_EQ(scan(*snapshot, {1}).size(), snapshot->commit());
    }
  });
  done = true;
  writer.get();
}

}  // namespace
}  // namespace stillwell
