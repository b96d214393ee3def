// Counts 200 messages by key, and kills itself after it has committed so many batches, before it
// writes the last of them out. Usage: dying_counter offsets|ids STORE FIRST BATCHES
//
// It prints `number,key,count` for each output. With ids, FIRST is where the broker starts.

#include <csignal>
#include <cstdint>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "stillwell/state/inlet.hpp"
#include "stillwell/state/map.hpp"

namespace stillwell {
namespace {

struct Seen {
  std::int64_t count = 0;
  STILLWELL_FIELDS(count)
};

struct Message {
  std::int64_t number = 0;
  std::string key;
  STILLWELL_FIELDS(number, key)
};

struct Counted {
  std::int64_t number = 0;
  std::string key;
  std::int64_t count = 0;
  STILLWELL_FIELDS(number, key, count)
};

void write_out(std::span<const Counted> rows) {
  for (const Counted& row : rows) {
    std::cout << row.number << ',' << row.key << ',' << row.count << '\n';
  }
  std::cout.flush();
}

void count(bool by_ids, const std::string& store, std::int64_t next, int batches) {
  constexpr std::int64_t kMessages = 200;
  const AnyOperator counter = stateful_map<Seen>([](Seen& seen, Row&) { return ++seen.count; });
  Pipeline pipeline{{.key = {"key"}, .stages = {{"count", counter, {}}}}, open_store(store)};
  Inlet<Message, Counted> inlet{pipeline};
  if (!by_ids) {
    write_out(inlet.pending());
    pipeline.confirm();
    next = pipeline.offsets().empty() ? 0 : pipeline.offsets().at("feed").as_integer();
  }
  while (next < kMessages) {
    std::vector<Counted> batch;
    for (const std::int64_t end = std::min(next + 7, kMessages); next < end; ++next) {
      const Message message{next, "k" + std::to_string(next % 3)};
      const auto rows = by_ids ? inlet.push_once(message, "id" + std::to_string(next))
                               : inlet.push(message, {{"feed", next + 1}});
      batch.insert(batch.end(), rows.begin(), rows.end());
    }
    pipeline.commit();
    if (--batches == 0) (void)std::raise(SIGKILL);
    write_out(batch);
    pipeline.confirm();
  }
}

}  // namespace
}  // namespace stillwell

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  stillwell::count(words.at(1) == "ids", words.at(2), std::stoll(words.at(3)),
                   std::stoi(words.at(4)));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
