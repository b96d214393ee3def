#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <random>
#include <string>
#include <utility>
#include <vector>

// Awkward text with the columns `n` and `note`, made together with the rows that it must give.

namespace stillwell {

inline constexpr const char* kNeverClosed =
    "a quote is never closed. If quotes are plain text here, give --quoting none";

struct SampleRow {
  std::int64_t line = 0;
  std::string raw;
  /// Both are empty in a malformed row.
  std::string n{};
  std::string note{};
  std::string fault{};

  bool operator==(const SampleRow&) const = default;

  friend std::ostream& operator<<(std::ostream& out, const SampleRow& row) {
    return out << "line " << row.line << ": " << row.raw.substr(0, 80) << " -> " << row.n << " | "
               << row.note.substr(0, 80) << " | " << row.fault;
  }
};

struct Sample {
  /// Adds text that is no row.
  void skip(const std::string& more) {
    text += more;
    line += std::ranges::count(more, '\n');
  }
  void add(SampleRow row, const std::string& line_end = "\n") {
    row.line = line;
    skip(row.raw + line_end);
    rows.push_back(std::move(row));
    ends.push_back(text.size());
  }

  std::string text;
  std::int64_t line = 1;
  std::vector<SampleRow> rows;
  /// Where each row ends in the text.
  std::vector<std::size_t> ends;
};

inline std::string repeated(const std::string& text, std::size_t times) {
  std::string all;
  for (std::size_t i = 0; i < times; ++i) all += text;
  return all;
}

inline std::string in_quotes(const std::string& text) {
  std::string cell = "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

/// Its `n` counts from `first`, in steps of `step`.
inline Sample plain_csv(std::size_t rows, std::size_t first = 0, std::size_t step = 1) {
  Sample sample;
  sample.skip("n,note\n");
  for (std::size_t i = 0; i < rows; ++i) {
    const std::string n = std::to_string(first + (i * step));
    const std::string note = i % 3 == 0 ? "two\nlines" : "one line of some length";
    sample.add({.raw = n + ',' + in_quotes(note), .n = n, .note = note});
  }
  return sample;
}

/// Many of its quoted cells hold lines that look like rows, and some are longer than a batch. The
/// quoted name in its header says that such cells are meant.
inline Sample awkward_csv(std::size_t rows) {
  std::mt19937 random{1};
  Sample sample;
  sample.skip("\xEF\xBB\xBFn,\"note\"\r\n");
  for (std::size_t i = 0; i < rows; ++i) {
    const std::string n = std::to_string(i);
    const std::string line_end = random() % 4 == 0 ? "\r\n" : "\n";
    const auto add_quoted = [&](const std::string& note) {
      sample.add({.raw = n + ',' + in_quotes(note), .n = n, .note = note}, line_end);
    };
    const auto add_bare = [&](const std::string& note) {
      sample.add({.raw = (n + ',').append(note), .n = n, .note = note}, line_end);
    };
    const std::size_t kind = random() % 16;
    if (i % 5000 == 2500) {
      add_quoted(repeated("7,inside\n", 30'000));
    } else if (i % 5000 == 4000) {
      add_bare(std::string(150'000, 'x'));
    } else if (kind < 3) {
      add_quoted(repeated("1,\"not a row\"\n", random() % 8));
    } else if (kind == 3) {
      add_quoted("\n\n\r\n,");
    } else if (kind == 4) {
      add_bare("a 5\" nail");
    } else if (kind == 5) {
      sample.add({.raw = n + ",a,b", .fault = "expected 2 cells, as in the header, found 3"});
    } else if (kind == 6) {
      sample.add({.raw = n + ",\"stray", .fault = kNeverClosed});
      add_quoted("after a stray quote");
    } else {
      if (kind == 7) sample.skip("\n  \r\n");
      add_bare(std::string(random() % 20, 'y'));
    }
    if (i == rows / 2) sample.skip(std::string(120'000, '\n'));
  }
  return sample;
}

inline Sample awkward_jsonl(std::size_t rows) {
  std::mt19937 random{2};
  Sample sample;
  sample.skip("\xEF\xBB\xBF");
  for (std::size_t i = 0; i < rows; ++i) {
    const std::string n = std::to_string(i);
    const std::string start = R"({"n":)" + n;
    const std::size_t kind = i == 0 ? 0 : random() % 8;
    if (kind == 0) {
      sample.add({.raw = start + R"(,"note":"a\n\"b\""})", .n = n, .note = "a\n\"b\""}, "\r\n");
    } else if (kind == 1) {
      sample.add(
          {.raw = R"({"note":[1,{"a":2}],"n":)" + n + '}', .n = n, .note = R"([1,{"a":2}])"});
    } else if (kind == 2) {
      sample.add(
          {.raw = '[' + n + ']',
           .fault = "the line is not a JSON object. `jq -c '.[]'` makes JSON Lines of an array"});
    } else if (kind == 3) {
      sample.skip(" \n");
      sample.add({.raw = R"({"\u006e":)" + n + '}', .n = n});
    } else {
      const std::string note(random() % 1500 == 0 ? 300'000 : random() % 20, 'z');
      sample.add({.raw = (start + R"(,"note":")").append(note) + "\"}", .n = n, .note = note});
    }
  }
  return sample;
}

}  // namespace stillwell
