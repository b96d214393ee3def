// Decides what happens to each stored table when the job changes. migration.cpp applies the plan.

#include "state/evolve/job_upgrade.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include <fmt/format.h>

#include "state/evolve/job_description.hpp"
#include "state/evolve/migration.hpp"
#include "state/evolve/state_compatibility.hpp"
#include "state/job/plan.hpp"
#include "state/job/settings.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

using Names = std::vector<std::string>;

bool has(const Names& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

/// The `--reset` flag for a stage, quoted for a shell.
std::string reset_flag(const std::string& stage) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (std::ranges::all_of(stage, is_plain)) return "--reset " + stage;
  std::string flag = "--reset='";
  for (const char c : stage) flag += c == '\'' ? R"('\'')" : std::string{c};
  return flag + '\'';
}

constexpr std::string_view kDrainFirst =
    "Drain first: run the earlier job without --keep-open, or call its drain().";

/// The windows that a row passes before `stage`, or before it leaves if there is no such stage.
Names windows_before(const Value& job, std::string_view stage) {
  Names windows;
  for (const auto& [name, described] : job["stages"].as_object()) {
    if (name == stage) break;
    if (describes_window(described)) windows.push_back(name);
  }
  return windows;
}

JobUpgrade fresh_start(const Job& job) {
  JobUpgrade upgrade;
  for (std::uint32_t i = 0; i < job.stages.size(); ++i) {
    upgrade.tables.push_back(kFirstStageTable + (2 * i));
  }
  upgrade.job = describe_job(job, upgrade.tables);
  upgrade.job.set("next_table", upgrade.tables.back() + 2);
  return upgrade;
}

class UpgradePlanner {
 public:
  UpgradePlanner(const Snapshot& stored, Value before, const Job& job, const JobChange& change)
      : job_(&job),
        change_(&change),
        before_(std::move(before)),
        result_(fresh_start(job)),
        next_table_(static_cast<std::uint32_t>(before_["next_table"].as_integer())),
        migration_(stored, before_) {}

  JobUpgrade decide(const std::string& store) {
    plan_settings();
    for (std::size_t i = 0; i < job_->stages.size(); ++i) {
      result_.tables[i] = assign_table(job_->stages[i]);
    }
    for (const std::string& name : stored_stage_names(before_)) {
      if (result_.job["stages"][name].is_null()) remove(name);
    }
    result_.job = describe_job(*job_, result_.tables);
    result_.job.set("next_table", next_table_);
    check_held_rows();
    check_moved_windows();
    if (!errors_.empty()) {
      if (differences().empty()) {
        throw UsageError(fmt::format("{} cannot be reset. {}", store, fmt::join(errors_, "\n")));
      }
      throw UsageError(fmt::format(
          "{} was written by another job. The differences:\n  {}\n{}\nNothing was changed. In "
          "Python, these are evolve=True and reset=[...]",
          store, fmt::join(differences(), "\n  "), fmt::join(errors_, "\n")));
    }
    if (!change_->reset.empty()) result_.job.set("reset", Value::strings(change_->reset));
    Names done = differences();
    for (const std::string& name : reset_) done.push_back("reset " + quote(name));
    result_.migration =
        migration_.changes(result_.job, *job_, fmt::format("{}", fmt::join(done, "; ")));
    return std::move(result_);
  }

 private:
  [[nodiscard]] Names differences() const {
    const auto shown = [](const Value& job) {
      Value plain = comparable(job).without({"order"});
      Value stages;
      for (const auto& [name, stage] : plain["stages"].as_object()) {
        stages.set(name, stage.without({"table", "derived", "outputs", "timed", "looks_ahead"}));
      }
      plain.set("stages", stages);
      return plain;
    };
    Names lines = stillwell::detail::differences(shown(before_), shown(result_.job));
    if (lines.empty() && stored_stage_names(before_) != stored_stage_names(result_.job)) {
      lines.push_back(fmt::format("the order of the stages: {} -> {}",
                                  Value::strings(stored_stage_names(before_)).json(),
                                  Value::strings(stored_stage_names(result_.job)).json()));
    }
    return lines;
  }

  [[nodiscard]] bool has_changed(std::string_view setting) const {
    return before_[setting] != result_.job[setting];
  }
  /// Adding a time column to a job that had none does not affect stored data.
  [[nodiscard]] bool has_other_time() const {
    return has_changed("time") && !before_["time"].is_null();
  }

  void plan_settings() {
    const bool resets_time = has_changed("key") || has_other_time();
    Names changed;
    for (const Setting& setting : settings()) {
      if (setting.has(Setting::NeedsEvolve) && has_changed(setting.name))
        changed.emplace_back(setting.name);
    }
    if (has_other_time()) changed.emplace_back("time");
    if (!changed.empty() && !change_->evolve && !has_changed("key") && migration_.has_keys()) {
      errors_.push_back(fmt::format("To keep the states under the new {}, add --evolve.",
                                    fmt::join(changed, " and ")));
    }
    if (resets_time) migration_.clear_clock();
    if (!resets_time && has_changed("ttl") && before_["ttl"].is_null()) migration_.start_expiry();
    if (has_changed("key")) migration_.drop_job_keys();
    if (has_other_time() || (!changed.empty() && !Plan{*job_}.tracks_key_times)) {
      migration_.drop(kKeyTimesTable);
    }
    if (stores_deadlines(before_) && (has_other_time() || !stores_deadlines(result_.job))) {
      migration_.drop(kDeadlinesTable);
    }
    plan_ordering(resets_time);
  }

  /// Drops the tables that put rows in order, if the new settings cannot use them.
  void plan_ordering(bool resets_time) {
    if (!before_["timezone"].is_null() && (resets_time || has_changed("timezone"))) {
      migration_.drop(kIntervalsTable);
    }
    for (const auto& [setting, table] :
         {std::pair{"max_delay", kReorderTable}, {"max_ahead", kSuspectsTable}}) {
      if (before_[setting].is_null() || (!resets_time && !result_.job[setting].is_null())) continue;
      require_drained(table, fmt::format("by {}", setting));
      migration_.drop(table);
    }
  }

  void require_drained(std::uint32_t table, const std::string& place) {
    if (const std::uint64_t rows = migration_.buffered(table); rows > 0) {
      errors_.push_back(
          fmt::format("It holds {} {}. {}", counted(rows, "row"), place, kDrainFirst));
    }
  }

  void drop(const std::string& name) {
    const Value& stage = before_["stages"][name];
    if (!stores_timers(stage)) require_drained(table_of(stage) + 1, "in stage " + quote(name));
    const std::uint64_t open =
        describes_window(stage) ? migration_.buffered(table_of(stage) + 1) : 0;
    if (open > 0) {
      errors_.push_back(fmt::format("Stage {} has open windows for {}, which would be lost. {}",
                                    quote(name), counted(open, "key"), kDrainFirst));
    }
    if (has(change_->reset, name)) reset_.push_back(name);
    migration_.drop_stage(name);
    // The remaining stages' states then determine which rows are late.
    if (stage["timed"].as_bool() && !job_->max_delay && !job_->max_ahead &&
        !job_->reject_duplicates && !job_->ttl) {
      migration_.drop(kKeyTimesTable);
    }
  }

  [[nodiscard]] bool is_empty(const Value& stage) const {
    return !migration_.has_entries(table_of(stage)) &&
           migration_.buffered(table_of(stage) + 1) == 0;
  }

  /// Whether a stage's states are dropped without `--reset` when they cannot be kept. A lookup is
  /// loaded again, and a window must be drained first, so neither loses anything.
  static bool is_disposable(const Value& stage) {
    return describes_lookup(stage) || describes_window(stage);
  }

  void remove(const std::string& name) {
    const Value& stage = before_["stages"][name];
    if (!has(change_->reset, name) && !is_disposable(stage) && !is_empty(stage)) {
      errors_.push_back(
          fmt::format("Stage {} is gone. To drop its states, add {}. An export can rename it.",
                      quote(name), reset_flag(name)));
    }
    drop(name);
  }

  std::uint32_t new_table() { return std::exchange(next_table_, next_table_ + 2); }

  /// Returns the stage's table. A new layout gets a new table, so a table's history has one schema.
  std::uint32_t assign_table(const Stage& stage) {
    Value old = before_["stages"][stage.name];
    const Value& now = result_.job["stages"][stage.name];
    if (old.is_null()) return new_table();
    old.set("operator", stage.op.signature().with_raised_limits(old["operator"]));
    const StateCompatibility compatibility = assess(stage, old, now);
    const bool is_same = compatibility.verdict == StateCompatibility::Verdict::Freely &&
                         old.without({"table"}) == now.without({"table"});
    const bool was_reset = is_same && has(before_["reset"].as_strings(), stage.name);
    const bool resets = has(change_->reset, stage.name);
    if (resets && was_reset) {
      result_.notices.push_back(fmt::format(
          "stage {} was reset by the last run, and is not reset again. To empty it, use DELETE",
          quote(stage.name)));
    }
    if (is_same && (!resets || was_reset)) return table_of(old);
    const bool cannot_keep = compatibility.verdict == StateCompatibility::Verdict::Never;
    if (resets || (cannot_keep && is_disposable(old)) || is_empty(old)) {
      drop(stage.name);
      return new_table();
    }
    if (!stores_timers(old)) require_drained(table_of(old) + 1, "in stage " + quote(stage.name));
    if (!accepts(stage.name, compatibility) || describes_lookup(old)) return table_of(old);
    const bool moves = compatibility.convert || old["derived"] != now["derived"];
    const std::uint32_t table = moves ? new_table() : table_of(old);
    migration_.keep(stage, table_of(old), table, compatibility.convert);
    return table;
  }

  [[nodiscard]] StateCompatibility assess(const Stage& stage, const Value& old,
                                          const Value& now) const {
    using enum StateCompatibility::Verdict;
    if (has_changed("key") && old["by"].is_null()) return {Never, "its states are of another key"};
    const bool has_timers = stage.op.signature().has_timers;
    if (has_other_time() && (old["timed"].as_bool() || has_timers || derives_timers(old))) {
      return {Never, "its states are of another time column"};
    }
    if (has_changed("timezone") && derives_timers(old)) {
      return {Never, "its states are of another timezone"};
    }
    if (describes_map(old) && !has_timers && migration_.has_timers() &&
        migration_.buffered(table_of(old) + 1) > 0) {
      return {Never, "it has timers set, and no handler for them"};
    }
    return check_compatibility(old, now, stage.op);
  }

  bool accepts(const std::string& name, const StateCompatibility& compatibility) {
    if (compatibility.verdict == StateCompatibility::Verdict::Never) {
      errors_.push_back(fmt::format("Stage {} cannot keep its states: {}. To drop them, add {}.",
                                    quote(name), compatibility.reason, reset_flag(name)));
      return false;
    }
    if (compatibility.verdict == StateCompatibility::Verdict::OnRequest && !change_->evolve) {
      const std::string loss =
          compatibility.lost.empty()
              ? ""
              : fmt::format(" without {}", fmt::join(compatibility.lost, ", "));
      errors_.push_back(
          fmt::format("Stage {} has changed. To keep its states{}, add --evolve; to drop them, {}.",
                      quote(name), loss, reset_flag(name)));
      return false;
    }
    if (!compatibility.lost.empty()) {
      result_.notices.push_back(fmt::format("the states of stage {} have lost {}", quote(name),
                                            fmt::join(compatibility.lost, ", ")));
    }
    return true;
  }

  /// A held row has passed only the stages before its own, so reordering stages may need a drain.
  void check_held_rows() {
    std::map<std::string, std::size_t> places;
    for (const Stage& stage : job_->stages) places.emplace(stage.name, places.size());
    // The stages that both jobs have, in the old order, each with its new index.
    std::vector<std::pair<std::size_t, const Member*>> kept;
    for (const Member& stage : before_["stages"].as_object()) {
      const auto found = places.find(stage.name);
      if (found != places.end()) kept.emplace_back(found->second, &stage);
    }
    if (std::ranges::is_sorted(kept)) return;
    for (auto at = kept.begin(); at != kept.end(); ++at) {
      const auto& [name, stage] = *at->second;
      const auto is_earlier = [&](const auto& other) { return other.first < at->first; };
      if (stores_timers(stage) || has(reset_, name) ||
          (std::all_of(kept.begin(), at, is_earlier) && std::none_of(at, kept.end(), is_earlier))) {
        continue;
      }
      require_drained(table_of(stage) + 1,
                      fmt::format("in stage {}, which another stage has moved past", quote(name)));
    }
  }

  /// A window replaces its rows, so a row that waits after one cannot be converted to another's.
  void check_moved_windows() {
    for (const auto& [name, stage] : before_["stages"].as_object()) {
      if (stores_timers(stage) || result_.job["stages"][name].is_null() || has(reset_, name) ||
          windows_before(before_, name) == windows_before(result_.job, name)) {
        continue;
      }
      require_drained(table_of(stage) + 1,
                      fmt::format("in stage {}, which now follows other windows", quote(name)));
    }
    if (migration_.has_pending_rows() &&
        windows_before(before_, {}) != windows_before(result_.job, {})) {
      errors_.emplace_back(
          "It has pending rows, and the job now has other windows. Confirm those rows first, with "
          "the earlier job.");
    }
  }

  const Job* job_;
  const JobChange* change_;
  Value before_;
  JobUpgrade result_;
  std::uint32_t next_table_;
  Migration migration_;
  Names reset_;
  Names errors_;
};

void check_reset(const JobChange& change, const Job& job, const Value& before) {
  if (change.reset.empty()) return;
  Names known = before.is_null() ? Names{} : stored_stage_names(before);
  for (const Stage& stage : job.stages) {
    if (!has(known, stage.name)) known.push_back(stage.name);
  }
  for (const std::string& name : change.reset) {
    if (has(known, name) || has(before["reset"].as_strings(), name)) continue;
    throw UsageError("reset: " + unknown_name("stage", name, known));
  }
}

}  // namespace

JobUpgrade plan_upgrade(Store* store, const Job& job, const JobChange& change) {
  if (job.memory_limit && store == nullptr) {
    throw UsageError("memory_limit needs a store to keep the cold keys in: give --state (store=)");
  }
  std::unique_ptr<Snapshot> stored = store != nullptr ? store->snapshot() : nullptr;
  const Value before = stored ? read_meta(*stored, kJobEntry) : Value{};
  check_reset(change, job, before);
  JobUpgrade upgrade;
  if (before.is_null()) {
    upgrade = fresh_start(job);
    if (!change.reset.empty()) upgrade.job.set("reset", Value::strings(change.reset));
  } else {
    upgrade = UpgradePlanner{*stored, before, job, change}.decide(store->name());
    const std::string reason = reason_against_split(upgrade.job);
    if (!reason.empty() && !owned_shards(*stored).all()) {
      throw UsageError(
          fmt::format("{} has only some of the job's shards, but {}. Join the parts first",
                      store->name(), reason));
    }
  }
  stored.reset();
  if (store == nullptr) return upgrade;
  Operators operators;
  for (std::size_t i = 0; i < job.stages.size(); ++i) {
    operators.emplace(upgrade.tables[i], job.stages[i].op);
  }
  store->prepare(retention_of(upgrade.job), operators);
  return upgrade;
}

}  // namespace stillwell::detail
