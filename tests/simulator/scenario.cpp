#include "simulator/scenario.hpp"

#include <fmt/format.h>

#include "dice.hpp"
#include "stillwell/core/erase.hpp"
#include "stillwell/operators/ema.hpp"
#include "stillwell/operators/rolling_mean.hpp"

namespace stillwell::simulator {

/// It takes some twenty times as long as a store in memory.
constexpr std::uint64_t kOneRocksdbIn = 10;

Scenario::Scenario(std::uint64_t its_seed)
    : seed(its_seed),
      ends(static_cast<Ends>(seed / kOneRocksdbIn % 4)),
      uses_rocksdb(seed % kOneRocksdbIn == 0) {
  using std::chrono::seconds;
  Dice dice{seed};
  job = {.key = {"key"}, .time = "t", .time_unit = seconds{1}};
  if (dice.below(2) == 0) job.max_delay = seconds{dice.below(8)};
  if (dice.below(3) == 0) job.ttl = seconds{4 + dice.below(20)};
  job.stages = {{"smooth", Ema{{.alpha = 0.25}}, {"x"}},
                {"mean", RollingMean{{.window = 3, .center = dice.below(2) == 0}}, {"smooth"}}};

  for (std::int64_t key = dice.below(8); key >= 0; --key) keys.push_back(fmt::format("k{}", key));
  std::int64_t now = 100;
  const auto add_row = [&](const std::string& key, std::int64_t time, const std::string& x) {
    rows.push_back({std::to_string(rows.size()), key, std::to_string(time), x});
  };
  for (std::int64_t left = 10 + dice.below(50); left > 0; --left) {
    now += dice.below(15) == 0 ? 15 : dice.below(3);
    const std::string x = dice.below(12) == 0 ? "bad" : std::to_string(dice.below(100));
    const std::string& key = dice.pick(keys);
    add_row(key, now - dice.below(6), x);
  }
  for (std::int64_t left = dice.below(3); left > 0; --left) {
    const char* const verb =
        dice.below(2) == 0 ? "UPDATE smooth SET value = 1000" : "DELETE FROM smooth";
    const std::string statement = fmt::format("{} WHERE key = '{}'", verb, dice.pick(keys));
    edits[static_cast<std::size_t>(1 + dice.below(std::ssize(rows)))] = statement;
  }
  // When an expired key's storage is freed is no part of the result, so every key ends alive.
  for (const std::string& key : keys) add_row(key, now + 1, "1");
}

std::string Scenario::csv() const {
  std::string text = fmt::format("{}\n", fmt::join(kColumns, ","));
  for (const auto& row : rows) text += fmt::format("{}\n", fmt::join(row, ","));
  return text;
}

}  // namespace stillwell::simulator
