// Runs each seed's scenario twice: once unbroken, and once through mishaps. The two must end with
// the same output, rejects and states.
//
//     stillwell_simulator FIRST_SEED COUNT [PLANT]
//
// With a planted fault, it succeeds only if some seed fails.

#include <algorithm>
#include <fstream>
#include <sstream>

#include <fmt/format.h>

#include "simulator/ends.hpp"
#include "simulator/scenario.hpp"
#include "state/store/rocks/store.hpp"
#include "stillwell/io/files.hpp"
#include "stillwell/io/sql.hpp"
#include "temp_folder.hpp"

namespace stillwell::simulator {
namespace {

using Ends = Scenario::Ends;

constexpr std::array<std::string_view, 4> kPlants{"no-output-sync", "no-folder-sync", "no-log-sync",
                                                  "store-before-sink"};

std::string contents(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream{path}.rdbuf();
  return text.str();
}

/// One run of a scenario, over as many lives of its process as that takes.
class Play {
 public:
  Play(const Scenario& scenario, const fs::path& root, bool is_rough, std::string_view plant)
      : scenario_(&scenario),
        root_(root),
        is_rough_(is_rough),
        plant_(plant),
        dice_(scenario.seed + (is_rough ? 1 : 2)),
        queue_(root / "queue", dice_.below(2) == 0) {
    for (const auto& entry : fs::directory_iterator{root}) fs::remove_all(entry);
    std::ofstream{root / "in.csv"} << scenario.csv();
    fs::create_directory(root / "out");
  }

  /// All that must not depend on mishaps.
  std::string outcome(std::string& story) {
    if (is_rough_) {
      live_through_mishaps(story);
    } else {
      live();
    }
    std::string all;
    for (const char* name : {"rows.csv", "second.csv", "rejects.csv"}) {
      all += contents(root_ / "out" / name);
    }
    for (const std::string& batch : queue_.batches) all += batch;
    for (const auto& [identity, text] : answers_) all += text + '\n';
    const Pipeline pipeline{scenario_->job, store()};
    for (const std::string& key : scenario_->live_keys(contents(root_ / "out" / "rejects.csv"))) {
      all += fmt::format("{}: {}\n", key, pipeline.state({&key, 1}).json());
    }
    const Stats stats = pipeline.stats();
    return all + fmt::format("{} rows, {} held, {} timers\n", stats.rows_before, stats.rows_held,
                             stats.timers);
  }

 private:
  /// What the receiver knows an answer by: an id and 0, or an offset and a place in the results.
  using Identity = std::pair<std::size_t, std::size_t>;

  void live_through_mishaps(std::string& story) {
    Disk disk{root_, scenario_->seed, [&](const fs::path& path) {
                return (plant_ == kPlants[0] && path.filename() == "rows.csv") ||
                       (plant_ == kPlants[1] && path.filename() == "out") ||
                       (plant_ == kPlants[2] && path.extension() == ".log");
              }};
    for (std::int64_t mishaps = 1 + dice_.below(8);; --mishaps) {
      // Half come soon, and so in the recovery from the last.
      const std::int64_t steps = dice_.below(2) == 0 ? 12 : 50;
      if (mishaps > 0) disk.plan_mishap(steps * (scenario_->uses_rocksdb ? 3 : 1));
      try {
        live();
        break;
      } catch (const Error&) {
        story = disk.story();
        if (!disk.has_struck()) throw;
      }
      disk.restart();
    }
    story = disk.story();
    disk.restart();
    disk.cut_power();  // What was said to be done must stay done.
  }

  std::shared_ptr<Store> store() {
    if (!is_rough_ || !scenario_->uses_rocksdb) {
      return std::make_shared<DistantStore>(*memory_, root_ / "store");
    }
    const StoreOptions options{.fold_after_records = dice_.below(3) == 0 ? 30U : 30'000U};
    return detail::rocks::open_store_on(rocksdb_files(), root_ / "new/store", options);
  }

  void live() {
    Job job = scenario_->job;
    job.set("workers", is_rough_ ? 1 + dice_.below(2) : 1);
    if (is_rough_ && dice_.below(3) == 0) job.memory_limit = 1 + dice_.below(3000);
    Pipeline pipeline{job, store(), rejects_sink(root_ / "out/rejects.csv")};
    if (scenario_->ends == Ends::Offsets) deliver(pipeline, pipeline.pending(), Batch{});
    for (const auto& [row, statement] : scenario_->edits) {
      if (taken(pipeline) > row) continue;
      feed(pipeline, row);
      sql(pipeline, statement);
    }
    feed(pipeline, scenario_->rows.size());
  }

  static std::size_t taken(const Pipeline& pipeline) {
    return pipeline.stats().rows_before + pipeline.stats().rows_in;
  }

  void feed(Pipeline& pipeline, std::size_t end) {
    if (scenario_->ends >= Ends::Ids) {
      while (acknowledged_ < end) send_frame(pipeline, end);
      return;
    }
    const auto file = file_source(root_ / "in.csv");
    const auto sink =
        scenario_->ends == Ends::Files ? file_sink(root_ / "out/rows.csv") : outbox_sink(queue_);
    Slicer source{*file, end - taken(pipeline), pipeline, is_rough_ ? &dice_ : nullptr};
    PacedSink paced{*sink, source, plant_ == kPlants[3]};
    const RunOptions options{.commit_interval = std::chrono::hours{1},
                             .keep_open = end < scenario_->rows.size()};
    if (scenario_->job.destinations.empty()) {
      pipeline.run(source, paced, options);
      return;
    }
    const auto second = file_sink(root_ / "out/second.csv");
    pipeline.run(source, std::array<Sink*, 2>{&paced, second.get()}, options);
  }

  static std::size_t offset_of(const Pipeline& pipeline) {
    const Value offset = pipeline.offsets()["in"];
    return offset.is_null() ? 0 : static_cast<std::size_t>(offset.as_integer());
  }

  /// A sender with ids goes on from what was acknowledged, or before it. One with offsets asks.
  void send_frame(Pipeline& pipeline, std::size_t end) {
    const bool has_ids = scenario_->ends == Ends::Ids;
    std::size_t first = offset_of(pipeline);
    if (has_ids) {
      const auto again =
          static_cast<std::size_t>(is_rough_ && dice_.below(3) == 0 ? dice_.below(8) : 0);
      first = acknowledged_ - std::min(acknowledged_, again);
    }
    const std::size_t last =
        is_rough_ ? std::min(end, first + static_cast<std::size_t>(1 + dice_.below(12))) : end;
    std::array<std::vector<std::string_view>, Scenario::kColumns.size()> cells;
    Batch frame;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      for (std::size_t row = first; row < last; ++row) cells[i].push_back(scenario_->rows[row][i]);
      frame.add(Scenario::kColumns[i], cells[i]);
    }
    if (has_ids) {
      answer(pipeline.process(frame, {.ids = frame.read(0, 0, frame.rows())}), frame, first);
    } else {
      deliver(pipeline, pipeline.process(frame, {.offsets = {{"in", last}}}), frame);
    }
    acknowledged_ = std::max(acknowledged_, last);
  }

  static std::string row_text(const Results& results, std::size_t row, const Frame& frame) {
    std::string text;
    const auto add = [&](std::string_view column) {
      text += text_of(results.cell(row, column, frame)) + ',';
    };
    std::ranges::for_each(Scenario::kColumns, add);
    std::ranges::for_each(results.names, add);
    return text;
  }

  void remember(const Identity& identity, const std::string& text) {
    const std::string& known = answers_.try_emplace(identity, text).first->second;
    if (known == text) return;
    throw std::logic_error(fmt::format("an answer was {}, and then {}", known, text));
  }

  void answer(const Results& results, const Frame& frame, std::size_t first) {
    std::vector<std::string> texts(frame.rows());
    for (std::size_t row = 0; row < results.size(); ++row) {
      texts.at(results.aligned ? row : results.causes[row]) += row_text(results, row, frame);
    }
    for (std::size_t row = 0; row < texts.size(); ++row) {
      remember({first + row, 0}, fmt::format("{}: {}", first + row, texts[row]));
    }
  }

  /// Windows and alarms have no id. But each call's rows are confirmed before the next call, so the
  /// pending rows are those of the call with the committed offset, in the same order.
  void deliver(Pipeline& pipeline, const Results& results, const Frame& frame) {
    const std::size_t offset = offset_of(pipeline);
    for (std::size_t row = 0; row < results.size(); ++row) {
      const std::string text = row_text(results, row, frame);
      outside(root_ / "receiver", [&] { remember({offset, row}, text); });
    }
    pipeline.confirm(dice_.below(2) == 0);
  }

  const Scenario* scenario_;
  fs::path root_;
  bool is_rough_;
  std::string_view plant_;
  Dice dice_;

  // These are not the process's, and outlive it.
  std::shared_ptr<Store> memory_ = memory_store();
  Queue queue_;
  std::map<Identity, std::string> answers_;
  std::size_t acknowledged_ = 0;
};

/// An error here is no planted fault's doing, so it ends the program.
std::string unbroken_outcome(const Scenario& scenario, const fs::path& root) try {
  std::string story;
  return Play{scenario, root, false, {}}.outcome(story);
} catch (const std::exception& error) {
  throw std::runtime_error(fmt::format("seed {} fails with no mishap: {}\n{}", scenario.seed,
                                       error.what(), scenario.describe()));
}

/// Why the scenario fails, or nothing. It adds its number of mishaps.
std::string judge(const Scenario& scenario, const fs::path& root, std::string_view plant,
                  std::int64_t& mishaps) {
  const std::string expected = unbroken_outcome(scenario, root);
  std::string story;
  try {
    const std::string found = Play{scenario, root, true, plant}.outcome(story);
    mishaps += std::ranges::count(story, '\n');
    if (found == expected) return {};
    return fmt::format("{}it ended with\n{}in place of\n{}", story, found, expected);
  } catch (const std::exception& error) {
    return fmt::format("{}then, with nothing wrong: {}\n", story, error.what());
  }
}

int simulate(std::span<char* const> words) {
  const std::string_view plant = words.size() > 3 ? words[3] : "";
  if (words.size() < 3 || (!plant.empty() && std::ranges::count(kPlants, plant) == 0)) {
    throw UsageError(
        fmt::format("usage: {} FIRST_SEED COUNT [{}]", words[0], fmt::join(kPlants, "|")));
  }
  const std::uint64_t first = std::stoull(words[1]);
  const std::uint64_t count = std::stoull(words[2]);
  const TempFolder folder;
  std::int64_t mishaps = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const Scenario scenario{seed};
    const std::string failure = judge(scenario, fs::canonical(folder.path()), plant, mishaps);
    if (failure.empty()) continue;
    fmt::print("seed {} fails. To replay it: {} {} 1 {}\n{}{}", seed, words[0], seed, plant,
               scenario.describe(), failure);
    return plant.empty() ? 1 : 0;
  }
  fmt::print("{} seeds pass, through {} mishaps\n", count, mishaps);
  return plant.empty() ? 0 : 1;
}

}  // namespace
}  // namespace stillwell::simulator

int main(int argc, char** argv) try {
  return stillwell::simulator::simulate({argv, static_cast<std::size_t>(argc)});
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
