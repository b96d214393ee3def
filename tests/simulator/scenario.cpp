#include "simulator/scenario.hpp"

#include <fmt/format.h>

#include "dice.hpp"
#include "simulator/extender.hpp"
#include "stillwell/core/erase.hpp"
#include "stillwell/operators/ema.hpp"
#include "stillwell/operators/rolling_mean.hpp"

namespace stillwell::simulator {

/// It takes some twenty times as long as a store in memory.
constexpr std::uint64_t kOneRocksdbIn = 10;
/// Seeds go in runs of this length, and every third run keeps the basic job.
constexpr std::uint64_t kSeedsInARun = 20;
/// With `ttl`, the site of each key's last row.
constexpr const char* kLastSite = "last";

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
    const char* const site = kSites.at(static_cast<std::size_t>(key.back()) % kSites.size());
    rows.push_back({std::to_string(rows.size()), key, site, std::to_string(time), x});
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
  if (seed / kSeedsInARun % 3 != 0) extend(*this, dice);
  for (const std::string& key : keys) {
    add_row(key, now + 1, "1");
    if (job.ttl) rows.back()[2] = kLastSite;
  }
}

// When an expired key's storage is freed is no part of the result. Each of the job's keys ends
// alive, with a row of its own, unless a stage with another key rejects that row as late. A site's
// last row may be held, skipped or rejected on its way.
std::vector<std::string> Scenario::live_keys(std::string_view rejects) const {
  std::vector<std::string> live = keys;
  std::erase_if(live, [&](const std::string& key) {
    return rejects.find(fmt::format("{},{},", key, kLastSite)) != std::string_view::npos ||
           rejects.find(fmt::format(R"({}"",""site"":""{})", key, kLastSite)) !=
               std::string_view::npos;
  });
  if (!job.ttl) live.insert(live.end(), kSites.begin(), kSites.end());
  return live;
}

std::string Scenario::csv() const {
  std::string text = fmt::format("{}\n", fmt::join(kColumns, ","));
  for (const auto& row : rows) text += fmt::format("{}\n", fmt::join(row, ","));
  return text;
}

std::string Scenario::describe() const {
  constexpr std::array kEnds{"files", "a publisher", "ids", "offsets"};
  std::string text =
      fmt::format("with {}: {}\n", kEnds.at(static_cast<std::size_t>(ends)), job.settings().json());
  for (const Stage& stage : job.stages) {
    text += fmt::format("  {} = {} on [{}]", stage.name, stage.op.signature().description.json(),
                        fmt::join(stage.inputs, ", "));
    if (stage.by) text += fmt::format(" by [{}]", fmt::join(*stage.by, ", "));
    text += stage.when.empty() ? "\n" : fmt::format(" when {}\n", stage.when);
  }
  for (const Destination& output : job.destinations) {
    text += fmt::format("  output [{}] where {}\n", fmt::join(output.columns, ", "),
                        output.where.empty() ? "true" : output.where);
  }
  for (const auto& [row, statement] : edits) {
    text += fmt::format("  after {} rows: {}\n", row, statement);
  }
  return text + csv();
}

}  // namespace stillwell::simulator
