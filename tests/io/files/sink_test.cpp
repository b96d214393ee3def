// Text sinks write the same bytes however many threads format them.

#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include <sys/stat.h>

#include "stillwell/io/files.hpp"
#include "tests/io/files/samples.hpp"
#include "tests/io/files/thread_support.hpp"

namespace stillwell {
namespace {

/// Some are too small to be worth a task, and some make many tasks.
constexpr std::array<std::size_t, 9> kBatchSizes{3000, 1, 7, 2048, 40, 9000, 2, 600, 5};

std::string content(const std::string& path) {
  std::ostringstream all;
  all << std::ifstream{path, std::ios::binary}.rdbuf();
  return all.str();
}

/// Printing the difference of two long texts would take minutes.
::testing::AssertionResult are_equal(std::string_view got, std::string_view expected) {
  if (got == expected) return ::testing::AssertionSuccess();
  const auto at = static_cast<std::size_t>(std::ranges::mismatch(got, expected).in1 - got.begin());
  return ::testing::AssertionFailure() << "at byte " << at << ", got " << got.substr(at, 80)
                                       << "\nexpected " << expected.substr(at, 80);
}

/// A text, and how each format spells it.
struct Note {
  std::string text;
  std::string csv;
  std::string json;
};

Note note_of(std::size_t row) {
  if (row % 5 == 0) return {"a,\"b\"\n", "\"a,\"\"b\"\"\n\"", R"("a,\"b\"\n")"};
  const std::string text(row % 6000 == 4321 ? 600'000 : row % 30, 'x');
  return {text, text, '"' + text + '"'};
}

class TextSinks : public WithCrew {
 protected:
  void start(Sink& sink) {
    (void)sink.open(positions, {{"note"}, {"half"}, &threads});
    sink.mark(positions, false);
    sink.start();
    if (expected.empty() && sink.syntax() == "csv") expected = "note,half\n";
  }

  /// The cells last only for the call. Every other batch has raw rows in their place.
  void write(Sink& sink, std::size_t count) {
    const bool is_csv = sink.syntax() == "csv";
    is_raw_ = !is_raw_;
    std::vector<std::string> owned;
    std::vector<double> halves;
    for (std::size_t i = 0; i < count; ++i, ++row_) {
      const Note note = note_of(row_);
      const bool is_null = row_ % 7 == 0;
      const std::string half = is_null ? "" : std::to_string(row_) + ".5";
      const std::string opening = is_csv ? note.csv : R"({"note":)" + note.json;
      expected += opening;
      expected += is_csv ? ',' + half + '\n' : R"(,"half":)" + (is_null ? "null" : half) + "}\n";
      const std::string raw = is_csv ? opening : opening + '}';
      owned.push_back(is_raw_ ? raw : note.text);
      halves.push_back(is_null ? kMissing : static_cast<double>(row_) + 0.5);
    }
    const std::vector<std::string_view> texts{owned.begin(), owned.end()};
    const Column cells{std::span{texts}};
    const Column added{std::span<const double>{halves}};
    Output output{.rows = count, .added = {&added, 1}};
    if (is_raw_) {
      output.raw = texts;
    } else {
      output.cells = {&cells, 1};
    }
    sink.write(output);
    between_batches();
  }

  void write_batches(Sink& sink) {
    for (const std::size_t count : kBatchSizes) write(sink, count);
  }

  Positions positions;
  std::string expected;

 private:
  std::size_t row_ = 0;
  bool is_raw_ = false;
};

TEST_P(TextSinks, HaveEveryRowInOrderOnceFlushed) {
  for (const char* name : {"out.csv", "out.jsonl"}) {
    expected.clear();
    positions = {};
    const auto sink = file_sink(path(name));
    start(*sink);
    for (int round = 0; round < 2; ++round) {
      write_batches(*sink);
      sink->flush();
      ASSERT_TRUE(are_equal(content(path(name)), expected)) << name;
    }
  }
}

TEST_P(TextSinks, GoBackToTheirMarkAfterARunThatBrokeOff) {
  const auto sink = file_sink(path("out.csv"));
  start(*sink);
  write_batches(*sink);
  sink->mark(positions, false);
  const std::size_t marked = expected.size();
  std::jthread syncing{[&] { sink->sync(); }};
  write_batches(*sink);
  syncing.join();
  write(*sink, 9000);
  sink->close();

  expected.resize(marked);
  start(*sink);
  write_batches(*sink);
  sink->mark(positions, true);
  sink->close();
  EXPECT_TRUE(are_equal(content(path("out.csv")), expected));
}

TEST_P(TextSinks, WriteToAPipe) {
  ASSERT_EQ(mkfifo(path("out.csv").c_str(), 0600), 0);
  std::string got;
  std::jthread reader{[&] { got = content(path("out.csv")); }};
  const auto sink = file_sink(path("out.csv"));
  start(*sink);
  write_batches(*sink);
  sink->mark(positions, true);
  sink->close();
  reader.join();
  EXPECT_TRUE(are_equal(got, expected));
}

TEST_P(TextSinks, HoldOnlySoMuchWithoutAFlush) {
  const auto sink = file_sink(path("out.csv"));
  start(*sink);
  for (int batch = 0; batch < 50; ++batch) {
    write(*sink, 2000);
    ASSERT_LT(expected.size() - std::filesystem::file_size(path("out.csv")), std::size_t{5} << 20);
  }
  EXPECT_GT(expected.size(), std::size_t{10} << 20);
}

TEST_P(TextSinks, NeverMarkAfterAFailedWrite) {
  const auto sink = file_sink("/dev/full");
  start(*sink);
  const auto mark = [&] { sink->mark(positions, true); };
  const auto write_and_mark = [&] {
    write_batches(*sink);
    mark();
  };
  EXPECT_THAT(write_and_mark, throws<IoError>("/dev/full"));
  EXPECT_THAT(mark, throws<IoError>("/dev/full"));
}

INSTANTIATE_TEST_SUITE_P(Threads, TextSinks, crew_sizes(), name_of_sizes);

}  // namespace
}  // namespace stillwell
