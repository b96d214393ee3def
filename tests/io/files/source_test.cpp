// Text sources give the same rows however many threads parse ahead.

#include <array>
#include <filesystem>
#include <fstream>
#include <limits>
#include <span>
#include <thread>

#include <sys/stat.h>

#include "state/job/read_context.hpp"
#include "stillwell/io/files.hpp"
#include "tests/io/files/samples.hpp"
#include "tests/io/files/thread_support.hpp"

namespace stillwell {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using SampleRows = std::vector<SampleRow>;

constexpr std::size_t kFileRows = 12'000;
constexpr std::size_t kAll = std::numeric_limits<std::size_t>::max();

void append(const std::string& path, std::string_view text) {
  std::ofstream{path, std::ios::binary | std::ios::app} << text;
}

void collect(const Rows& batch, SampleRows& all) {
  const std::size_t first = all.size();
  const auto cell = [&](std::size_t column, std::size_t row) {
    return text_of(batch.cells.read(column, row, 1).cell(0));
  };
  for (std::size_t row = 0; row < batch.cells.rows(); ++row) {
    all.push_back({batch.lines[row], std::string{batch.raw[row]}, cell(0, row), cell(1, row)});
  }
  for (const Problem& problem : batch.malformed) all.at(first + problem.row).fault = problem.reason;
}

::testing::AssertionResult are_equal(std::span<const SampleRow> got,
                                     std::span<const SampleRow> expected) {
  const auto [ours, theirs] = std::ranges::mismatch(got, expected);
  if (ours != got.end() && theirs != expected.end()) {
    return ::testing::AssertionFailure() << "got " << *ours << "\nexpected " << *theirs;
  }
  if (got.size() == expected.size()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "got " << got.size() << " rows of " << expected.size();
}

class TextSources : public WithCrew {
 protected:
  std::unique_ptr<Source> source_of(const std::string& name, std::string_view text) {
    append(path(name), text);
    return file_source(path(name));
  }

  void open(Source& source) {
    context.threads = &threads;
    (void)source.open(positions, context);
  }

  /// Reads to the end, or else marks the position after `most` rows.
  SampleRows read(Source& source, std::size_t most = kAll) {
    open(source);
    SampleRows all;
    for (const Rows* batch = source.read(); batch != nullptr; batch = source.read()) {
      const std::size_t before = all.size();
      between_batches();
      collect(*batch, all);
      if (all.size() < most) continue;
      source.mark(most - before, positions);
      all.resize(most);
      break;
    }
    source.close();
    return all;
  }

  /// The `backlog` of each batch that has rows.
  std::vector<bool> backlogs(Source& source) {
    open(source);
    std::vector<bool> all;
    for (const Rows* batch = source.read(); batch != nullptr; batch = source.read()) {
      if (batch->cells.rows() > 0) all.push_back(batch->backlog);
      between_batches();
    }
    return all;
  }

  static std::vector<std::pair<std::string, Sample>> samples() {
    return {{"in.csv", awkward_csv(kFileRows)}, {"in.jsonl", awkward_jsonl(kFileRows)}};
  }

  detail::ReadContext context = detail::ReadContext::reading({"n", "note"});
  Positions positions;
};

TEST_P(TextSources, ReadAwkwardFiles) {
  for (const auto& [name, sample] : samples()) {
    EXPECT_TRUE(are_equal(read(*source_of(name, sample.text)), sample.rows)) << name;
  }
}

TEST_P(TextSources, TakeALastRowWithoutItsLineEnd) {
  Sample sample = plain_csv(kFileRows);
  sample.add({.raw = "1,\"open", .fault = kNeverClosed});
  sample.add({.raw = "2,last", .n = "2", .note = "last"}, "");
  EXPECT_TRUE(are_equal(read(*source_of("in.csv", sample.text)), sample.rows));
}

TEST_P(TextSources, ResumeAfterAnyRowWithThePositionOfOneThread) {
  for (const auto& [name, sample] : samples()) {
    const auto source = source_of(name, sample.text);
    positions = {};
    std::span<const SampleRow> rest = sample.rows;
    for (const std::size_t count : {1U, 2047U, 2048U, 700U, 4100U}) {
      Positions alone = positions;
      const auto twin = file_source(path(name));
      (void)twin->open(alone, detail::ReadContext::reading(context.reads));
      std::size_t left = count;
      for (std::size_t size = 0; (size = twin->read()->cells.rows()) < left;) left -= size;
      twin->mark(left, alone);

      ASSERT_TRUE(are_equal(read(*source, count), rest.first(count))) << name;
      EXPECT_EQ(positions.all(), alone.all());
      rest = rest.subspan(count);
    }
    EXPECT_TRUE(are_equal(read(*source), rest)) << name;
  }
}

TEST_P(TextSources, ReadAPipe) {
  for (const auto& [name, sample] : samples()) {
    ASSERT_EQ(mkfifo(path(name).c_str(), 0600), 0);
    const std::jthread writer{[fifo = path(name), text = std::string_view{sample.text}] {
      std::ofstream out{fifo, std::ios::binary};
      constexpr std::size_t kPiece = 30'011;
      for (std::size_t at = 0; at < text.size(); at += kPiece) {
        out << text.substr(at, kPiece) << std::flush;
      }
    }};
    EXPECT_TRUE(are_equal(read(*file_source(path(name))), sample.rows)) << name;
  }
}

TEST_P(TextSources, FollowAFileThatGrowsInTheMiddleOfRows) {
  const Sample sample = plain_csv(kFileRows);
  const std::string_view text = sample.text;
  std::size_t length = sample.ends.front();
  append(path("in.csv"), text.substr(0, length));
  const auto source = file_source(path("in.csv"), {.follow = true});
  open(*source);
  SampleRows all;
  // Row 6000 is cut just after the line end in its quoted cell.
  for (const std::size_t end : {sample.ends[2999] - 1, sample.ends[6000] - 7, text.size()}) {
    append(path("in.csv"), text.substr(length, end - length));
    length = end;
    for (bool has_rows = true; has_rows; between_batches()) {
      const Rows& batch = *source->read();
      collect(batch, all);
      has_rows = batch.cells.rows() > 0;
      EXPECT_TRUE(has_rows || !batch.backlog);
    }
    const auto whole = std::ranges::upper_bound(sample.ends, length);
    ASSERT_TRUE(
        are_equal(all, {sample.rows.begin(), sample.rows.begin() + (whole - sample.ends.begin())}));
  }
}

TEST_P(TextSources, ReadAFolderInNameOrder) {
  std::filesystem::create_directory(path("in"));
  SampleRows expected;
  const std::array files{awkward_csv(5000), plain_csv(0), plain_csv(1), plain_csv(7000)};
  for (char name = 'a'; const Sample& sample : files) {
    append(path(std::string{"in/"} + name++ + ".csv"), sample.text);
    expected.insert(expected.end(), sample.rows.begin(), sample.rows.end());
  }
  EXPECT_TRUE(are_equal(read(*file_source(path("in"))), expected));

  const std::vector<bool> flags = backlogs(*file_source(path("in")));
  EXPECT_EQ(std::ranges::find(flags, false), flags.end() - 1);
}

TEST_P(TextSources, MergeByTimeAcrossRuns) {
  const std::array halves{plain_csv(kFileRows, 0, 2), plain_csv(kFileRows, 1, 2)};
  SampleRows expected;
  for (std::size_t i = 0; i < 2 * kFileRows; ++i) expected.push_back(halves[i % 2].rows[i / 2]);
  std::vector<std::unique_ptr<Source>> inputs;
  inputs.push_back(source_of("even.csv", halves[0].text));
  inputs.push_back(source_of("odd.csv", halves[1].text));
  const auto merged = merged_source(std::move(inputs));
  context.time = "n";
  context.time_unit = std::chrono::seconds{1};
  const std::vector<bool> flags = backlogs(*merged);
  EXPECT_TRUE(flags.front());
  EXPECT_FALSE(flags.back());

  EXPECT_TRUE(are_equal(read(*merged, 9001), std::span{expected}.first(9001)));
  EXPECT_TRUE(are_equal(read(*merged), std::span{expected}.subspan(9001)));
}

TEST_P(TextSources, WarnOfAFieldUntilARowWithItIsGiven) {
  append(path("in.jsonl"), repeated("{\"n\":1}\n", 1000));
  const auto source = file_source(path("in.jsonl"), {.keep_open = true});
  open(*source);
  append(path("in.jsonl"), repeated("{\"n\":1}\n", 4000) + "{\"note\":2}\n");
  ASSERT_LT(source->read()->cells.rows(), 5000);
  EXPECT_THAT(source->progress().warnings, ElementsAre(HasSubstr("no row had the field \"note\"")));
  while (source->read() != nullptr) between_batches();
  EXPECT_THAT(source->progress().warnings, IsEmpty());
}

TEST_P(TextSources, ReadOnlySoFarAhead) {
  constexpr std::size_t kRowBytes = 100;
  const std::string row = "1," + std::string(kRowBytes - 3, 'x') + '\n';
  const auto source = source_of("in.csv", "n,note\n" + repeated(row, 60'000));
  open(*source);
  std::size_t given = 0;
  std::size_t furthest = 0;
  for (const Rows* batch = source->read(); batch != nullptr; batch = source->read()) {
    given += batch->cells.rows() * kRowBytes;
    furthest = std::max<std::size_t>(furthest, source->progress().bytes_read - given);
    between_batches();
  }
  EXPECT_LT(furthest, std::size_t{5} << 19);
  if (GetParam().front() == 8) {
    EXPECT_GT(furthest, std::size_t{1} << 20);
  }
}

TEST_P(TextSources, MayOutliveTheirCrewOnceClosed) {
  const Sample sample = plain_csv(2 * kFileRows);
  const auto source = source_of("in.csv", sample.text);
  {
    detail::ThreadPool brief{GetParam().front()};
    context.threads = &brief;
    (void)source->open(positions, context);
    ASSERT_GT(source->read()->cells.rows(), 10);
    source->mark(10, positions);
    source->close();
  }
  EXPECT_TRUE(are_equal(read(*source), std::span{sample.rows}.subspan(10)));
}

INSTANTIATE_TEST_SUITE_P(Threads, TextSources, crew_sizes(), name_of_sizes);

/// Their files are large, so they run with fewer crews.
class SourcesAtTheRowLimit : public TextSources {};

TEST_P(SourcesAtTheRowLimit, GiveTheRowsBeforeOneThatIsTooLong) {
  const Sample sample = plain_csv(5000);
  const auto source =
      source_of("in.csv", sample.text + std::string(detail::kMaxRowBytes + 9, 'x') + ",\n");
  open(*source);
  SampleRows all;
  const auto read_on = [&] {
    for (const Rows* batch = source->read(); batch != nullptr; batch = source->read()) {
      collect(*batch, all);
      between_batches();
    }
  };
  EXPECT_THAT(read_on, throws<InputError>("line " + std::to_string(sample.line) +
                                          ": the row is longer than 16 MiB"));
  EXPECT_TRUE(are_equal(all, sample.rows));
}

TEST_P(SourcesAtTheRowLimit, GoOnAfterAQuoteThatNoRowCouldClose) {
  Sample sample = plain_csv(5000);
  sample.add({.raw = "1,\"open", .fault = kNeverClosed});
  const std::string note(4000, 'x');
  while (sample.text.size() < detail::kMaxRowBytes + (detail::kMaxRowBytes / 16)) {
    sample.add({.raw = "2," + note, .n = "2", .note = note});
  }
  sample.add({.raw = "3,end\"", .n = "3", .note = "end\""});
  EXPECT_TRUE(are_equal(read(*source_of("in.csv", sample.text)), sample.rows));
}

INSTANTIATE_TEST_SUITE_P(Threads, SourcesAtTheRowLimit, ::testing::Values(Sizes{1}, Sizes{3}),
                         name_of_sizes);

}  // namespace
}  // namespace stillwell
